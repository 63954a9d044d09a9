# Generated from the models in perdure.spec by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflows.perdure.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: perdure.dev
  scope: Namespaced
  names:
    kind: Workflow
    plural: workflows
    singular: workflow
    shortNames:
    - pwf
    categories:
    - perdure
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Steps
      type: integer
      jsonPath: .status.steps
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
    schema:
      openAPIV3Schema:
        type: object
        description: 'A definition of steps. It never runs by itself: a Run executes it.'
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What the Workflow is.
            type: object
            required:
            - steps
            properties:
              params:
                type: object
                description: What a Run may, or must, provide.
                additionalProperties:
                  type: object
                  properties:
                    type:
                      type: string
                      description: When absent, the type of `default`, or else string.
                      enum:
                      - string
                      - integer
                      - number
                      - boolean
                      - array
                      - object
                    default:
                      description: Without a default, the parameter is required.
                      x-kubernetes-preserve-unknown-fields: true
                    description:
                      type: string
                      description: What the parameter is for.
              defaults:
                type: object
                description: Settings for every step that runs in a worker.
                properties:
                  image:
                    type: string
                    description: Any image. By default Perdure's worker image, which has sh and Python.
                    minLength: 1
                  env:
                    type: object
                    description: 'Variables: a value, `{secretKeyRef: {name, key}}` or `{configMapKeyRef: {name, key}}`.'
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  timeout:
                    description: How long one attempt may run, from its start.
                    x-kubernetes-preserve-unknown-fields: true
                  retry:
                    type: object
                    description: How failures and lost workers are retried.
                    properties:
                      maxAttempts:
                        type: integer
                        description: 'The task is dead after this many failures. Default: 4.'
                        minimum: 1
                      delay:
                        description: 'The pause after the first failure. Default: 1s.'
                        x-kubernetes-preserve-unknown-fields: true
                      factor:
                        type: number
                        description: 'Multiplies the pause after each further failure. Default: 2.'
                        minimum: 1
                        maximum: 1000
                      maxDelay:
                        description: 'The longest pause. Default: 300s.'
                        x-kubernetes-preserve-unknown-fields: true
                      jitter:
                        type: number
                        description: Shortens each pause by a random share of up to this much.
                        minimum: 0
                        maximum: 1
                      maxLosses:
                        type: integer
                        description: 'How many lost workers the task survives. Losses are not failures. Default: 5.'
                        minimum: 0
                      failOn:
                        type: array
                        description: Exit codes that are never retried.
                        items:
                          type: integer
                  pod:
                    type: object
                    description: Settings of the attempt's Pod. Never interpolated.
                    properties:
                      startTimeout:
                        description: 'How long a Pod may be held up by a bad image or a missing volume, Secret or ConfigMap. Default: 300s.'
                        x-kubernetes-preserve-unknown-fields: true
                      resources:
                        type: object
                        description: Requests and limits of the step's container.
                        x-kubernetes-preserve-unknown-fields: true
                      nodeSelector:
                        type: object
                        description: Labels that the node must have.
                        additionalProperties:
                          type: string
                      affinity:
                        type: object
                        description: Node and Pod affinity.
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        type: array
                        description: Taints that the Pod tolerates.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      topologySpreadConstraints:
                        type: array
                        description: How Pods spread over nodes.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        type: string
                        description: The Pod's PriorityClass.
                        maxLength: 253
                      runtimeClassName:
                        type: string
                        description: The Pod's RuntimeClass.
                        maxLength: 253
                      volumes:
                        type: array
                        description: Volumes to mount.
                        items:
                          type: object
                          description: The kinds of volume that the `restricted` Pod Security level allows.
                          required: &id001
                          - name
                          properties:
                            name:
                              type: string
                              description: The name that `volumeMounts` use.
                              maxLength: 253
                            configMap:
                              type: object
                              description: A ConfigMap's keys, as files.
                              x-kubernetes-preserve-unknown-fields: true
                            secret:
                              type: object
                              description: A Secret's keys, as files.
                              x-kubernetes-preserve-unknown-fields: true
                            emptyDir:
                              type: object
                              description: Scratch space that ends with the attempt.
                              x-kubernetes-preserve-unknown-fields: true
                            persistentVolumeClaim:
                              type: object
                              description: An existing claim.
                              x-kubernetes-preserve-unknown-fields: true
                            ephemeral:
                              type: object
                              description: A claim that ends with the attempt.
                              x-kubernetes-preserve-unknown-fields: true
                            projected:
                              type: object
                              description: Several sources in one folder.
                              x-kubernetes-preserve-unknown-fields: true
                            downwardAPI:
                              type: object
                              description: The Pod's own fields, as files.
                              x-kubernetes-preserve-unknown-fields: true
                            csi:
                              type: object
                              description: A volume from a CSI driver.
                              x-kubernetes-preserve-unknown-fields: true
                      volumeMounts:
                        type: array
                        description: Where the volumes appear in the step's container.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      envFrom:
                        type: array
                        description: Whole Secrets or ConfigMaps as variables.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      imagePullSecrets:
                        type: array
                        description: Credentials for private registries.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      imagePullPolicy:
                        type: string
                        description: When to pull the step's image.
                        enum: &id002
                        - Always
                        - IfNotPresent
                        - Never
                      serviceAccountName:
                        type: string
                        description: Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted.
                        maxLength: 253
                      securityContext:
                        type: object
                        description: "Overrides, field by field, the Pod's default: user, group and `fsGroup` 65532."
                        x-kubernetes-preserve-unknown-fields: true
                      labels:
                        type: object
                        description: Extra labels.
                        additionalProperties:
                          type: string
                      annotations:
                        type: object
                        description: Extra annotations.
                        additionalProperties:
                          type: string
                      sidecars:
                        type: array
                        description: Containers that start before the step and stop after it.
                        items:
                          type: object
                          required: &id003
                          - name
                          - image
                          properties:
                            name:
                              type: string
                              description: The container's name.
                              maxLength: 253
                            image:
                              type: string
                              description: The container's image.
                            imagePullPolicy:
                              type: string
                              description: When to pull the image.
                              enum: &id004
                              - Always
                              - IfNotPresent
                              - Never
                            command:
                              type: array
                              description: Replaces the image's entrypoint.
                              items:
                                type: string
                            args:
                              type: array
                              description: Replaces the image's command.
                              items:
                                type: string
                            env:
                              type: array
                              description: Variables, as on any container.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            envFrom:
                              type: array
                              description: Whole Secrets or ConfigMaps as variables.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            resources:
                              type: object
                              description: Requests and limits.
                              x-kubernetes-preserve-unknown-fields: true
                            volumeMounts:
                              type: array
                              description: Where the Pod's volumes appear.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            startupProbe:
                              type: object
                              description: The step starts once this passes.
                              x-kubernetes-preserve-unknown-fields: true
              steps:
                type: array
                description: Each starts as soon as all it needs has finished.
                minItems: 1
                maxItems: 1000
                items:
                  type: object
                  required:
                  - name
                  properties:
                    image:
                      type: string
                      description: Any image. By default Perdure's worker image, which has sh and Python.
                      minLength: 1
                    env:
                      type: object
                      description: 'Variables: a value, `{secretKeyRef: {name, key}}` or `{configMapKeyRef: {name, key}}`.'
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      description: How long one attempt may run, from its start.
                      x-kubernetes-preserve-unknown-fields: true
                    retry:
                      type: object
                      description: How failures and lost workers are retried.
                      properties:
                        maxAttempts:
                          type: integer
                          description: 'The task is dead after this many failures. Default: 4.'
                          minimum: 1
                        delay:
                          description: 'The pause after the first failure. Default: 1s.'
                          x-kubernetes-preserve-unknown-fields: true
                        factor:
                          type: number
                          description: 'Multiplies the pause after each further failure. Default: 2.'
                          minimum: 1
                          maximum: 1000
                        maxDelay:
                          description: 'The longest pause. Default: 300s.'
                          x-kubernetes-preserve-unknown-fields: true
                        jitter:
                          type: number
                          description: Shortens each pause by a random share of up to this much.
                          minimum: 0
                          maximum: 1
                        maxLosses:
                          type: integer
                          description: 'How many lost workers the task survives. Losses are not failures. Default: 5.'
                          minimum: 0
                        failOn:
                          type: array
                          description: Exit codes that are never retried.
                          items:
                            type: integer
                    pod:
                      type: object
                      description: Settings of the attempt's Pod. Never interpolated.
                      properties:
                        startTimeout:
                          description: 'How long a Pod may be held up by a bad image or a missing volume, Secret or ConfigMap. Default: 300s.'
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          type: object
                          description: Requests and limits of the step's container.
                          x-kubernetes-preserve-unknown-fields: true
                        nodeSelector:
                          type: object
                          description: Labels that the node must have.
                          additionalProperties:
                            type: string
                        affinity:
                          type: object
                          description: Node and Pod affinity.
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          type: array
                          description: Taints that the Pod tolerates.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        topologySpreadConstraints:
                          type: array
                          description: How Pods spread over nodes.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        priorityClassName:
                          type: string
                          description: The Pod's PriorityClass.
                          maxLength: 253
                        runtimeClassName:
                          type: string
                          description: The Pod's RuntimeClass.
                          maxLength: 253
                        volumes:
                          type: array
                          description: Volumes to mount.
                          items:
                            type: object
                            description: The kinds of volume that the `restricted` Pod Security level allows.
                            required: *id001
                            properties:
                              name:
                                type: string
                                description: The name that `volumeMounts` use.
                                maxLength: 253
                              configMap:
                                type: object
                                description: A ConfigMap's keys, as files.
                                x-kubernetes-preserve-unknown-fields: true
                              secret:
                                type: object
                                description: A Secret's keys, as files.
                                x-kubernetes-preserve-unknown-fields: true
                              emptyDir:
                                type: object
                                description: Scratch space that ends with the attempt.
                                x-kubernetes-preserve-unknown-fields: true
                              persistentVolumeClaim:
                                type: object
                                description: An existing claim.
                                x-kubernetes-preserve-unknown-fields: true
                              ephemeral:
                                type: object
                                description: A claim that ends with the attempt.
                                x-kubernetes-preserve-unknown-fields: true
                              projected:
                                type: object
                                description: Several sources in one folder.
                                x-kubernetes-preserve-unknown-fields: true
                              downwardAPI:
                                type: object
                                description: The Pod's own fields, as files.
                                x-kubernetes-preserve-unknown-fields: true
                              csi:
                                type: object
                                description: A volume from a CSI driver.
                                x-kubernetes-preserve-unknown-fields: true
                        volumeMounts:
                          type: array
                          description: Where the volumes appear in the step's container.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        envFrom:
                          type: array
                          description: Whole Secrets or ConfigMaps as variables.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        imagePullSecrets:
                          type: array
                          description: Credentials for private registries.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        imagePullPolicy:
                          type: string
                          description: When to pull the step's image.
                          enum: *id002
                        serviceAccountName:
                          type: string
                          description: Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted.
                          maxLength: 253
                        securityContext:
                          type: object
                          description: "Overrides, field by field, the Pod's default: user, group and `fsGroup` 65532."
                          x-kubernetes-preserve-unknown-fields: true
                        labels:
                          type: object
                          description: Extra labels.
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          description: Extra annotations.
                          additionalProperties:
                            type: string
                        sidecars:
                          type: array
                          description: Containers that start before the step and stop after it.
                          items:
                            type: object
                            required: *id003
                            properties:
                              name:
                                type: string
                                description: The container's name.
                                maxLength: 253
                              image:
                                type: string
                                description: The container's image.
                              imagePullPolicy:
                                type: string
                                description: When to pull the image.
                                enum: *id004
                              command:
                                type: array
                                description: Replaces the image's entrypoint.
                                items:
                                  type: string
                              args:
                                type: array
                                description: Replaces the image's command.
                                items:
                                  type: string
                              env:
                                type: array
                                description: Variables, as on any container.
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              envFrom:
                                type: array
                                description: Whole Secrets or ConfigMaps as variables.
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              resources:
                                type: object
                                description: Requests and limits.
                                x-kubernetes-preserve-unknown-fields: true
                              volumeMounts:
                                type: array
                                description: Where the Pod's volumes appear.
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              startupProbe:
                                type: object
                                description: The step starts once this passes.
                                x-kubernetes-preserve-unknown-fields: true
                    name:
                      type: string
                      description: Unique within the workflow.
                      maxLength: 63
                    needs:
                      type: array
                      description: Steps that must finish first. Reading a step implies needing it.
                      items:
                        type: string
                    if:
                      description: Skips the step, and all that need it, when false.
                      x-kubernetes-preserve-unknown-fields: true
                    run:
                      type: object
                      description: Runs a script or a command.
                      properties:
                        script:
                          type: string
                          description: A script for POSIX sh with -e, or for the interpreter in its shebang. Never interpolated.
                        command:
                          type: array
                          description: A program and its fixed arguments, run with no shell. Never interpolated.
                          minItems: 1
                          items:
                            type: string
                        args:
                          type: array
                          description: Further arguments, which may hold expressions. A script sees them as $1…
                          items:
                            type: string
                        output:
                          type: string
                          description: Takes the output from standard output rather than from the file $PERDURE_OUTPUT.
                          enum:
                          - stdout
                    python:
                      type: object
                      description: Calls a Python function as `main(ctx, **input)`.
                      properties:
                        source:
                          type: string
                          description: A module that defines `main`. Never interpolated.
                        handler:
                          type: string
                          description: A function that the image can import, as `pkg.module:function`.
                    value:
                      description: Any JSON with expressions in it. The engine computes it, with no Pod.
                      x-kubernetes-preserve-unknown-fields: true
                    input:
                      description: JSON with expressions in it, given in the file $PERDURE_INPUT.
                      x-kubernetes-preserve-unknown-fields: true
                    sideEffects:
                      type: boolean
                      description: Marks a step that must not run twice unasked. It is retried only if it sets `retry` itself, and never after losing its worker.
              output:
                description: "The run's result: JSON with expressions in it."
                x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the operator has seen.
            default:
              observedGeneration: -1
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status describes.
              steps:
                type: integer
                description: How many steps a valid workflow has.
              conditions:
                type: array
                description: '`Ready`, and `Stalled` with every validation error.'
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  properties:
                    type:
                      type: string
                      description: What the condition is about.
                    status:
                      type: string
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                    reason:
                      type: string
                      description: Why, as one word.
                    message:
                      type: string
                      description: Why, as a sentence.
                    lastTransitionTime:
                      type: string
                      description: When `status` last changed.
                    observedGeneration:
                      type: integer
                      description: The generation that was judged.
