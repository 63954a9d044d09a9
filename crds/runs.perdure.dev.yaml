# Generated from the models in perdure.spec by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runs.perdure.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: perdure.dev
  scope: Namespaced
  names:
    kind: Run
    plural: runs
    singular: run
    shortNames:
    - prun
    categories:
    - perdure
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Workflow
      type: string
      jsonPath: .status.workflow
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Tasks
      type: string
      jsonPath: .status.progress
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Finished
      type: date
      jsonPath: .status.finishedAt
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
    selectableFields:
    - jsonPath: .status.phase
    - jsonPath: .status.workflow
    - jsonPath: .spec.workflow
    - jsonPath: .status.seq
    schema:
      openAPIV3Schema:
        type: object
        description: One execution of a workflow.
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
            description: What the Run is.
            type: object
            properties:
              workflow:
                type: string
                description: The Workflow to run, in this namespace. The Run waits for it, then keeps its own copy.
                maxLength: 253
              workflowSpec:
                type: object
                description: A definition in place, instead of `workflow`.
                required:
                - steps
                properties:
                  description:
                    type: string
                    description: What it does. A model that has it as a tool is told this.
                  params:
                    type: object
                    description: What a Run may, or must, provide.
                    additionalProperties:
                      type: object
                      properties:
                        type:
                          type: string
                          description: When absent, the type of `default` or of `enum`, or else string.
                          enum:
                          - string
                          - integer
                          - number
                          - boolean
                          - array
                          - object
                          - file
                        default:
                          description: Without a default, the parameter is required.
                          x-kubernetes-preserve-unknown-fields: true
                        description:
                          type: string
                          description: What the parameter is for.
                        enum:
                          type: array
                          description: The only values that it may have.
                          minItems: 1
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                        pattern:
                          type: string
                          description: A regular expression that the whole of a string must match.
                        minimum:
                          type: number
                          description: The least that a number may be.
                        maximum:
                          type: number
                          description: The most that a number may be.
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
                        description: 'Variables: a value, `{secretKeyRef: {name, key}}`, `{configMapKeyRef: {name, key}}`, `{fieldRef: {fieldPath}}` or `{resourceFieldRef: {resource, divisor}}`. `mask: true` or `false` beside a `secretKeyRef` says whether its value is confidential.'
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      timeout:
                        description: How long one attempt may run, from its start. 5m for `http` and `notify`, else none.
                        x-kubernetes-preserve-unknown-fields: true
                      gracePeriod:
                        description: 'How long an attempt that is being stopped has between SIGTERM and SIGKILL. Default: 10s.'
                        x-kubernetes-preserve-unknown-fields: true
                      retry:
                        type: object
                        description: How failures and lost workers are retried.
                        properties:
                          maxAttempts:
                            description: 'The task is dead after this many failures. With `within`, there is by default no such limit. Default: 4.'
                            x-kubernetes-int-or-string: true
                          within:
                            description: How long all attempts and pauses may take, from the first start.
                            x-kubernetes-preserve-unknown-fields: true
                          if:
                            description: Retries only if this is true. It may read `error`, with `reason`, `message`, `exitCode` and `response`.
                            x-kubernetes-preserve-unknown-fields: true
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
                            description: 'How many lost workers the task survives. Losses are not failures. Default: 5.'
                            x-kubernetes-int-or-string: true
                          failOn:
                            type: array
                            description: Exit codes that are never retried.
                            items:
                              type: integer
                      pod:
                        type: object
                        description: Settings of the attempt's Pod. Resources, scheduling, labels and annotations may be expressions.
                        properties:
                          startTimeout:
                            description: 'How long a Pod may be held up by its image, a sidecar, or an object that it names and lacks. If you set it, it also limits the wait for quota, for a node, and for a volume that is in use. Default: 300s.'
                            x-kubernetes-preserve-unknown-fields: true
                          startAhead:
                            type: boolean
                            description: 'Whether the Pod starts while the steps before it run. By default it does if none of them could change it: in the worker image or one named by digest, with no Secret, ConfigMap, volume or sidecar.'
                          resources:
                            type: object
                            description: Requests and limits of the step's container. By default the installation's.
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
                          schedulerName:
                            type: string
                            description: A scheduler other than the default.
                            maxLength: 253
                          resourceClaims:
                            type: array
                            description: Devices that `resources.claims` can name.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          hostAliases:
                            type: array
                            description: Entries for /etc/hosts.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          dnsPolicy:
                            type: string
                            description: Whose DNS it uses.
                            enum:
                            - ClusterFirst
                            - Default
                            - None
                          dnsConfig:
                            type: object
                            description: Further name servers, domains and options.
                            x-kubernetes-preserve-unknown-fields: true
                          volumes:
                            type: array
                            description: Volumes to mount.
                            items:
                              type: object
                              description: The kinds of volume that the `restricted` Pod Security level allows.
                              required:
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
                                workspace:
                                  type: object
                                  description: The run's workspace, to mount at a path of your own.
                                  properties:
                                    subPath:
                                      type: string
                                      description: A folder in the workspace, in place of the whole.
                                mask:
                                  type: boolean
                                  description: Whether all or none of its Secrets' values are confidential. By default each key decides.
                          volumeMounts:
                            type: array
                            description: Where the volumes appear in the step's container.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          envFrom:
                            type: array
                            description: Whole Secrets or ConfigMaps as variables. An entry with a `secretRef` may also have `mask`.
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
                            enum:
                            - Always
                            - IfNotPresent
                            - Never
                          serviceAccountName:
                            type: string
                            description: Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted.
                            maxLength: 253
                          securityContext:
                            type: object
                            description: "Overrides, field by field, the default: the image's user or else 65532, and `fsGroup` 65532."
                            properties:
                              runAsUser:
                                type: integer
                                description: The user. Root keeps the runtime's usual capabilities.
                                minimum: 0
                              runAsGroup:
                                type: integer
                                description: The group.
                                minimum: 0
                              runAsNonRoot:
                                type: boolean
                                description: Whether root is refused. It is, unless `runAsUser` is 0.
                              fsGroup:
                                type: integer
                                description: The group that owns the volumes.
                                minimum: 0
                              fsGroupChangePolicy:
                                type: string
                                description: When a volume's files are given to that group.
                                enum:
                                - Always
                                - OnRootMismatch
                              supplementalGroups:
                                type: array
                                description: Further groups.
                                items:
                                  type: integer
                              seccompProfile:
                                type: object
                                description: Which system calls are allowed.
                                required:
                                - type
                                properties:
                                  type:
                                    type: string
                                    description: The runtime's profile, or one on the node.
                                    enum:
                                    - RuntimeDefault
                                    - Localhost
                                  localhostProfile:
                                    type: string
                                    description: Which of the node's profiles.
                              appArmorProfile:
                                type: object
                                description: The AppArmor profile.
                                required:
                                - type
                                properties:
                                  type:
                                    type: string
                                    description: The runtime's profile, or one on the node.
                                    enum:
                                    - RuntimeDefault
                                    - Localhost
                                  localhostProfile:
                                    type: string
                                    description: Which of the node's profiles.
                              seLinuxOptions:
                                type: object
                                description: The SELinux label.
                                required:
                                - level
                                properties:
                                  level:
                                    type: string
                                    description: The SELinux level.
                          runAsImageUser:
                            type: boolean
                            description: Keeps the image's user even if that is root or a name, unless `securityContext` forbids it.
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
                          initContainers:
                            type: array
                            description: Containers that run to their end, in turn, before all else.
                            items:
                              type: object
                              required:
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
                                  enum:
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
                                securityContext:
                                  type: object
                                  description: Its own user, in place of the Pod's or its image's.
                                  properties:
                                    runAsUser:
                                      type: integer
                                      description: The user. Root keeps the runtime's usual capabilities.
                                      minimum: 0
                                    runAsGroup:
                                      type: integer
                                      description: The group.
                                      minimum: 0
                          sidecars:
                            type: array
                            description: Containers that start before the step and stop after it.
                            items:
                              type: object
                              required:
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
                                  enum:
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
                                securityContext:
                                  type: object
                                  description: Its own user, in place of the Pod's or its image's.
                                  properties:
                                    runAsUser:
                                      type: integer
                                      description: The user. Root keeps the runtime's usual capabilities.
                                      minimum: 0
                                    runAsGroup:
                                      type: integer
                                      description: The group.
                                      minimum: 0
                      pool:
                        type: string
                        description: The WorkerPool to run in, with no Pod to wait for. As a default it applies only to steps that run your code, as `run` and `python` do, and that have no `image`, `pod`, Secret or ConfigMap of their own.
                        maxLength: 63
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
                          description: 'Variables: a value, `{secretKeyRef: {name, key}}`, `{configMapKeyRef: {name, key}}`, `{fieldRef: {fieldPath}}` or `{resourceFieldRef: {resource, divisor}}`. `mask: true` or `false` beside a `secretKeyRef` says whether its value is confidential.'
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        timeout:
                          description: How long one attempt may run, from its start. 5m for `http` and `notify`, else none.
                          x-kubernetes-preserve-unknown-fields: true
                        gracePeriod:
                          description: 'How long an attempt that is being stopped has between SIGTERM and SIGKILL. Default: 10s.'
                          x-kubernetes-preserve-unknown-fields: true
                        retry:
                          type: object
                          description: How failures and lost workers are retried.
                          properties:
                            maxAttempts:
                              description: 'The task is dead after this many failures. With `within`, there is by default no such limit. Default: 4.'
                              x-kubernetes-int-or-string: true
                            within:
                              description: How long all attempts and pauses may take, from the first start.
                              x-kubernetes-preserve-unknown-fields: true
                            if:
                              description: Retries only if this is true. It may read `error`, with `reason`, `message`, `exitCode` and `response`.
                              x-kubernetes-preserve-unknown-fields: true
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
                              description: 'How many lost workers the task survives. Losses are not failures. Default: 5.'
                              x-kubernetes-int-or-string: true
                            failOn:
                              type: array
                              description: Exit codes that are never retried.
                              items:
                                type: integer
                        pod:
                          type: object
                          description: Settings of the attempt's Pod. Resources, scheduling, labels and annotations may be expressions.
                          properties:
                            startTimeout:
                              description: 'How long a Pod may be held up by its image, a sidecar, or an object that it names and lacks. If you set it, it also limits the wait for quota, for a node, and for a volume that is in use. Default: 300s.'
                              x-kubernetes-preserve-unknown-fields: true
                            startAhead:
                              type: boolean
                              description: 'Whether the Pod starts while the steps before it run. By default it does if none of them could change it: in the worker image or one named by digest, with no Secret, ConfigMap, volume or sidecar.'
                            resources:
                              type: object
                              description: Requests and limits of the step's container. By default the installation's.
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
                            schedulerName:
                              type: string
                              description: A scheduler other than the default.
                              maxLength: 253
                            resourceClaims:
                              type: array
                              description: Devices that `resources.claims` can name.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            hostAliases:
                              type: array
                              description: Entries for /etc/hosts.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            dnsPolicy:
                              type: string
                              description: Whose DNS it uses.
                              enum:
                              - ClusterFirst
                              - Default
                              - None
                            dnsConfig:
                              type: object
                              description: Further name servers, domains and options.
                              x-kubernetes-preserve-unknown-fields: true
                            volumes:
                              type: array
                              description: Volumes to mount.
                              items:
                                type: object
                                description: The kinds of volume that the `restricted` Pod Security level allows.
                                required:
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
                                  workspace:
                                    type: object
                                    description: The run's workspace, to mount at a path of your own.
                                    properties:
                                      subPath:
                                        type: string
                                        description: A folder in the workspace, in place of the whole.
                                  mask:
                                    type: boolean
                                    description: Whether all or none of its Secrets' values are confidential. By default each key decides.
                            volumeMounts:
                              type: array
                              description: Where the volumes appear in the step's container.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            envFrom:
                              type: array
                              description: Whole Secrets or ConfigMaps as variables. An entry with a `secretRef` may also have `mask`.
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
                              enum:
                              - Always
                              - IfNotPresent
                              - Never
                            serviceAccountName:
                              type: string
                              description: Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted.
                              maxLength: 253
                            securityContext:
                              type: object
                              description: "Overrides, field by field, the default: the image's user or else 65532, and `fsGroup` 65532."
                              properties:
                                runAsUser:
                                  type: integer
                                  description: The user. Root keeps the runtime's usual capabilities.
                                  minimum: 0
                                runAsGroup:
                                  type: integer
                                  description: The group.
                                  minimum: 0
                                runAsNonRoot:
                                  type: boolean
                                  description: Whether root is refused. It is, unless `runAsUser` is 0.
                                fsGroup:
                                  type: integer
                                  description: The group that owns the volumes.
                                  minimum: 0
                                fsGroupChangePolicy:
                                  type: string
                                  description: When a volume's files are given to that group.
                                  enum:
                                  - Always
                                  - OnRootMismatch
                                supplementalGroups:
                                  type: array
                                  description: Further groups.
                                  items:
                                    type: integer
                                seccompProfile:
                                  type: object
                                  description: Which system calls are allowed.
                                  required:
                                  - type
                                  properties:
                                    type:
                                      type: string
                                      description: The runtime's profile, or one on the node.
                                      enum:
                                      - RuntimeDefault
                                      - Localhost
                                    localhostProfile:
                                      type: string
                                      description: Which of the node's profiles.
                                appArmorProfile:
                                  type: object
                                  description: The AppArmor profile.
                                  required:
                                  - type
                                  properties:
                                    type:
                                      type: string
                                      description: The runtime's profile, or one on the node.
                                      enum:
                                      - RuntimeDefault
                                      - Localhost
                                    localhostProfile:
                                      type: string
                                      description: Which of the node's profiles.
                                seLinuxOptions:
                                  type: object
                                  description: The SELinux label.
                                  required:
                                  - level
                                  properties:
                                    level:
                                      type: string
                                      description: The SELinux level.
                            runAsImageUser:
                              type: boolean
                              description: Keeps the image's user even if that is root or a name, unless `securityContext` forbids it.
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
                            initContainers:
                              type: array
                              description: Containers that run to their end, in turn, before all else.
                              items:
                                type: object
                                required:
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
                                    enum:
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
                                  securityContext:
                                    type: object
                                    description: Its own user, in place of the Pod's or its image's.
                                    properties:
                                      runAsUser:
                                        type: integer
                                        description: The user. Root keeps the runtime's usual capabilities.
                                        minimum: 0
                                      runAsGroup:
                                        type: integer
                                        description: The group.
                                        minimum: 0
                            sidecars:
                              type: array
                              description: Containers that start before the step and stop after it.
                              items:
                                type: object
                                required:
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
                                    enum:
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
                                  securityContext:
                                    type: object
                                    description: Its own user, in place of the Pod's or its image's.
                                    properties:
                                      runAsUser:
                                        type: integer
                                        description: The user. Root keeps the runtime's usual capabilities.
                                        minimum: 0
                                      runAsGroup:
                                        type: integer
                                        description: The group.
                                        minimum: 0
                        pool:
                          type: string
                          description: The WorkerPool to run in, with no Pod to wait for. As a default it applies only to steps that run your code, as `run` and `python` do, and that have no `image`, `pod`, Secret or ConfigMap of their own.
                          maxLength: 63
                        concurrency:
                          type: object
                          description: Limits attempts across the runs of the namespace.
                          properties:
                            key:
                              type: string
                              description: Shared by the steps of the namespace, and may hold expressions. By default this step's own.
                              minLength: 1
                            limit:
                              type: integer
                              description: 'How many attempts with the key may be under way at once. Default: 1.'
                              minimum: 1
                              maximum: 10000
                        rateLimit:
                          type: object
                          description: Limits how often attempts start, across the namespace.
                          required:
                          - limit
                          properties:
                            key:
                              type: string
                              description: Shared by the steps of the namespace, and may hold expressions. By default this step's own.
                              minLength: 1
                            limit:
                              type: integer
                              description: How many attempts with the key may start in a period.
                              minimum: 1
                              maximum: 100000
                            per:
                              description: 'The period. The limit holds for every span of that length. Default: 1s.'
                              x-kubernetes-preserve-unknown-fields: true
                        input:
                          description: JSON with expressions in it, given in the file $PERDURE_INPUT.
                          x-kubernetes-preserve-unknown-fields: true
                        load:
                          type: object
                          description: 'Files to put in place before each attempt, by path: a file, a list or map of them, or `{text}`.'
                          x-kubernetes-preserve-unknown-fields: true
                        save:
                          type: object
                          description: 'What to store on success as `steps.NAME.files.KEY`: a path, or `{path, optional}`.'
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        sideEffects:
                          type: boolean
                          description: Marks a step that must not run twice unasked. It is retried only if it sets `retry.maxAttempts` itself, and never after losing its worker. By default true for `notify`, and for requests that change things.
                        name:
                          type: string
                          description: Unique among the steps that it can see.
                          maxLength: 63
                        needs:
                          type: array
                          description: Steps that must finish first, or STEP.CASE of a switch. Reading a step implies needing it.
                          items:
                            type: string
                        join:
                          type: string
                          description: '`all` skips the step if anything it needs was skipped, and `any` only if nothing succeeded. `noneFailed` runs it in spite of skips, and `always` however those have ended. Default: all.'
                          enum:
                          - all
                          - any
                          - noneFailed
                          - always
                        if:
                          description: Skips the step, and all that need it, when false.
                          x-kubernetes-preserve-unknown-fields: true
                        continueOnFailure:
                          type: boolean
                          description: Lets the run go on when this task is dead. Its output is null, and it keeps its dead letter.
                        run:
                          type: object
                          description: Runs a script or a command.
                          properties:
                            script:
                              type: string
                              description: A script for `command`, or else its shebang, or else `sh -e`. Never interpolated.
                            command:
                              type: array
                              description: A program and its fixed arguments, run with no shell. Never interpolated.
                              minItems: 1
                              items:
                                type: string
                            args:
                              type: array
                              description: Further arguments, which may hold expressions. A script sees them as $1… With neither `script` nor `command`, the image's ENTRYPOINT gets them in place of its CMD.
                              items:
                                type: string
                            workingDir:
                              type: string
                              description: The directory to start in, which is made if it is missing. It may hold expressions, and begin with $PERDURE_WORKSPACE. By default the image's.
                              minLength: 1
                            output:
                              description: '`stdout`, or a map of `stdout`, paths, `{path, default}` or `{value}`. Or else $PERDURE_OUTPUT.'
                              x-kubernetes-preserve-unknown-fields: true
                            format:
                              type: string
                              description: How the output is read. By default it is JSON if it parses and otherwise text, and a bare number such as `3.10`, which would be written back differently, stays text.
                              enum:
                              - text
                              - json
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
                            code:
                              description: 'A folder of modules, or one module, to import from: an expression that gives a file.'
                              x-kubernetes-preserve-unknown-fields: true
                        http:
                          type: object
                          description: Makes a request. The output is `{status, headers, body}`.
                          required:
                          - url
                          properties:
                            url:
                              type: string
                              description: An http or https URL. Expressions in its path or query are percent-encoded.
                              minLength: 1
                            method:
                              type: string
                              description: 'Any but GET, HEAD and OPTIONS makes the step side-effecting. Default: GET.'
                            query:
                              type: object
                              description: Added to the URL's query. A list repeats its name, and null omits it.
                              x-kubernetes-preserve-unknown-fields: true
                            headers:
                              type: object
                              description: Headers, whose values may hold expressions.
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                            json:
                              description: A body, sent as JSON.
                              x-kubernetes-preserve-unknown-fields: true
                            body:
                              type: string
                              description: A body, sent as text.
                            auth:
                              type: object
                              description: One credential from a Secret. It never follows a redirect elsewhere.
                              properties:
                                bearer:
                                  type: object
                                  description: 'Sent as `Authorization: Bearer …`.'
                                  required:
                                  - secretKeyRef
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      description: The Secret, and the key within it.
                                      required:
                                      - name
                                      - key
                                      properties:
                                        name:
                                          type: string
                                          description: The object, in the Run's namespace.
                                          maxLength: 253
                                        key:
                                          type: string
                                          description: The key within it.
                                        optional:
                                          type: boolean
                                          description: Leaves the variable unset when the object or key is missing.
                                basic:
                                  type: object
                                  description: 'Sent as `Authorization: Basic …`.'
                                  required:
                                  - password
                                  properties:
                                    username:
                                      type: string
                                      description: The user's name, which may hold expressions.
                                    usernameFrom:
                                      type: object
                                      description: The user's name, instead of `username`.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                    password:
                                      type: object
                                      description: The password.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                header:
                                  type: object
                                  description: Sent in a header of your choice.
                                  required:
                                  - name
                                  - value
                                  properties:
                                    name:
                                      type: string
                                      description: The header, such as X-Api-Key.
                                    value:
                                      type: object
                                      description: Its value.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                            expect:
                              type: array
                              description: The statuses that count as success. By default every 2xx.
                              items:
                                type: integer
                                minimum: 100
                                maximum: 599
                            format:
                              type: string
                              description: Leaves a response that is declared as JSON unparsed.
                              enum:
                              - text
                        notify:
                          type: object
                          description: Posts to a chat or a social network. The output is null.
                          required:
                          - urlFrom
                          - body
                          properties:
                            urlFrom:
                              type: object
                              description: The Apprise URL of one service, with its credentials.
                              required:
                              - secretKeyRef
                              properties:
                                secretKeyRef:
                                  type: object
                                  description: The Secret, and the key within it.
                                  required:
                                  - name
                                  - key
                                  properties:
                                    name:
                                      type: string
                                      description: The object, in the Run's namespace.
                                      maxLength: 253
                                    key:
                                      type: string
                                      description: The key within it.
                                    optional:
                                      type: boolean
                                      description: Leaves the variable unset when the object or key is missing.
                            title:
                              type: string
                              description: A title, where the service has them. It may hold expressions.
                            body:
                              type: string
                              description: Plain text, which may hold expressions.
                              minLength: 1
                        ai:
                          type: object
                          description: Asks a language model. The output is text, a value or a label.
                          required:
                          - endpoint
                          - model
                          - prompt
                          properties:
                            endpoint:
                              type: string
                              description: The base URL of an OpenAI-compatible API, with any query. Never interpolated.
                              minLength: 1
                            model:
                              type: string
                              description: The model's name, which may hold expressions.
                              minLength: 1
                            keyFrom:
                              type: object
                              description: The API key.
                              required:
                              - secretKeyRef
                              properties:
                                secretKeyRef:
                                  type: object
                                  description: The Secret, and the key within it.
                                  required:
                                  - name
                                  - key
                                  properties:
                                    name:
                                      type: string
                                      description: The object, in the Run's namespace.
                                      maxLength: 253
                                    key:
                                      type: string
                                      description: The key within it.
                                    optional:
                                      type: boolean
                                      description: Leaves the variable unset when the object or key is missing.
                            system:
                              type: string
                              description: Instructions, sent as the system message. It may hold expressions.
                            prompt:
                              type: string
                              description: The user's message, which may hold expressions.
                              minLength: 1
                            options:
                              type: object
                              description: More fields of the request, such as `temperature` or `max_tokens`.
                              x-kubernetes-preserve-unknown-fields: true
                            extract:
                              type: object
                              description: A JSON Schema. The output is a value that meets it.
                              x-kubernetes-preserve-unknown-fields: true
                            classify:
                              type: array
                              description: Labels. The output is one of them.
                              minItems: 2
                              items:
                                type: string
                            tools:
                              type: array
                              description: Workflows that the model may run before it answers.
                              minItems: 1
                              maxItems: 64
                              items:
                                type: string
                                maxLength: 253
                            maxTurns:
                              type: integer
                              description: 'With `tools`: how often the model may be asked. Default: 10.'
                              minimum: 1
                              maximum: 200
                        kubernetes:
                          type: object
                          description: Applies, creates, patches, deletes or gets an object, and waits for it.
                          required:
                          - action
                          - manifest
                          properties:
                            action:
                              type: string
                              description: What to do. Any but `get` makes the step side-effecting.
                              enum:
                              - apply
                              - create
                              - patch
                              - delete
                              - get
                            manifest:
                              description: One object, as a map that may hold expressions, or an expression that gives one. To `get` or `delete` it takes only `apiVersion`, `kind` and `metadata.name`.
                              x-kubernetes-preserve-unknown-fields: true
                            patchType:
                              type: string
                              description: How `patch` merges the manifest. By default `strategic`, or `merge` for a custom resource.
                              enum:
                              - strategic
                              - merge
                            operations:
                              description: 'For `patch`: a JSON Patch, as a list. The manifest then only names the object.'
                              x-kubernetes-preserve-unknown-fields: true
                            until:
                              type: string
                              description: An expression over `object`. The step waits until it is true.
                            failIf:
                              type: string
                              description: An expression over `object`. The step fails once it is true.
                        copy:
                          type: object
                          description: Fetches a file, which is its output, or puts one in a bucket of your own.
                          required:
                          - from
                          properties:
                            from:
                              description: 'Files, as `load` takes them, or a URL: s3://, gs://, az://, https:// or git+https://.'
                              x-kubernetes-preserve-unknown-fields: true
                            to:
                              type: string
                              description: A URL in a bucket. If it ends with /, a file keeps its name. Without it, the output is a file.
                            archive:
                              type: boolean
                              description: 'With `to`: writes one .tar.gz. Without: unpacks one.'
                            ref:
                              type: string
                              description: 'For git: a branch, a tag or a whole commit ID. By default HEAD.'
                            history:
                              type: boolean
                              description: 'For git: keeps `.git`, with every commit and tag.'
                            headers:
                              type: object
                              description: 'For a web server: headers, as in `http`.'
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                            auth:
                              type: object
                              description: 'For a web server or git: a credential from a Secret, as in `http`.'
                              properties:
                                bearer:
                                  type: object
                                  description: 'Sent as `Authorization: Bearer …`.'
                                  required:
                                  - secretKeyRef
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      description: The Secret, and the key within it.
                                      required:
                                      - name
                                      - key
                                      properties:
                                        name:
                                          type: string
                                          description: The object, in the Run's namespace.
                                          maxLength: 253
                                        key:
                                          type: string
                                          description: The key within it.
                                        optional:
                                          type: boolean
                                          description: Leaves the variable unset when the object or key is missing.
                                basic:
                                  type: object
                                  description: 'Sent as `Authorization: Basic …`.'
                                  required:
                                  - password
                                  properties:
                                    username:
                                      type: string
                                      description: The user's name, which may hold expressions.
                                    usernameFrom:
                                      type: object
                                      description: The user's name, instead of `username`.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                    password:
                                      type: object
                                      description: The password.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                header:
                                  type: object
                                  description: Sent in a header of your choice.
                                  required:
                                  - name
                                  - value
                                  properties:
                                    name:
                                      type: string
                                      description: The header, such as X-Api-Key.
                                    value:
                                      type: object
                                      description: Its value.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                        workflow:
                          type: object
                          description: Runs another Workflow as a child Run, and has its output.
                          required:
                          - name
                          properties:
                            name:
                              type: string
                              description: The Workflow, in the Run's namespace. Never interpolated.
                              maxLength: 253
                            params:
                              type: object
                              description: Values for its parameters, which may hold expressions.
                              x-kubernetes-preserve-unknown-fields: true
                        value:
                          description: Any JSON with expressions in it. The engine computes it, with no Pod.
                          x-kubernetes-preserve-unknown-fields: true
                        switch:
                          type: object
                          description: Takes one of several cases. The output is that case's name.
                          required:
                          - cases
                          properties:
                            cases:
                              type: array
                              description: Tried in order.
                              minItems: 1
                              items:
                                type: object
                                required:
                                - name
                                - if
                                properties:
                                  name:
                                    type: string
                                    description: 'Steps follow this case with `needs: [STEP.CASE]`.'
                                    maxLength: 63
                                  if:
                                    description: The first case for which this is true is taken.
                                    x-kubernetes-preserve-unknown-fields: true
                            default:
                              type: string
                              description: Names the case that is taken when no other is.
                              maxLength: 63
                        loop:
                          type: object
                          description: Repeats its steps. The output is a list, in the order of the items.
                          required:
                          - steps
                          properties:
                            over:
                              description: A list, or an expression that gives one. The body sees each as `item`.
                              x-kubernetes-preserve-unknown-fields: true
                            count:
                              description: A number of iterations, or an expression that gives one.
                              x-kubernetes-preserve-unknown-fields: true
                            steps:
                              type: array
                              description: "The body: steps with the same fields as the workflow's own. Loops nest four deep."
                              minItems: 1
                              items:
                                type: object
                                required:
                                - name
                                properties:
                                  image:
                                    type: string
                                    minLength: 1
                                  env:
                                    type: object
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                  timeout:
                                    x-kubernetes-preserve-unknown-fields: true
                                  gracePeriod:
                                    x-kubernetes-preserve-unknown-fields: true
                                  retry:
                                    type: object
                                    properties:
                                      maxAttempts:
                                        x-kubernetes-int-or-string: true
                                      within:
                                        x-kubernetes-preserve-unknown-fields: true
                                      if:
                                        x-kubernetes-preserve-unknown-fields: true
                                      delay:
                                        x-kubernetes-preserve-unknown-fields: true
                                      factor:
                                        type: number
                                        minimum: 1
                                        maximum: 1000
                                      maxDelay:
                                        x-kubernetes-preserve-unknown-fields: true
                                      jitter:
                                        type: number
                                        minimum: 0
                                        maximum: 1
                                      maxLosses:
                                        x-kubernetes-int-or-string: true
                                      failOn:
                                        type: array
                                        items:
                                          type: integer
                                  pod:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  pool:
                                    type: string
                                    maxLength: 63
                                  concurrency:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                        minLength: 1
                                      limit:
                                        type: integer
                                        minimum: 1
                                        maximum: 10000
                                  rateLimit:
                                    type: object
                                    required:
                                    - limit
                                    properties:
                                      key:
                                        type: string
                                        minLength: 1
                                      limit:
                                        type: integer
                                        minimum: 1
                                        maximum: 100000
                                      per:
                                        x-kubernetes-preserve-unknown-fields: true
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                  load:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  save:
                                    type: object
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                  sideEffects:
                                    type: boolean
                                  name:
                                    type: string
                                    maxLength: 63
                                  needs:
                                    type: array
                                    items:
                                      type: string
                                  join:
                                    type: string
                                    enum:
                                    - all
                                    - any
                                    - noneFailed
                                    - always
                                  if:
                                    x-kubernetes-preserve-unknown-fields: true
                                  continueOnFailure:
                                    type: boolean
                                  run:
                                    type: object
                                    properties:
                                      script:
                                        type: string
                                      command:
                                        type: array
                                        minItems: 1
                                        items:
                                          type: string
                                      args:
                                        type: array
                                        items:
                                          type: string
                                      workingDir:
                                        type: string
                                        minLength: 1
                                      output:
                                        x-kubernetes-preserve-unknown-fields: true
                                      format:
                                        type: string
                                        enum:
                                        - text
                                        - json
                                  python:
                                    type: object
                                    properties:
                                      source:
                                        type: string
                                      handler:
                                        type: string
                                      code:
                                        x-kubernetes-preserve-unknown-fields: true
                                  http:
                                    type: object
                                    required:
                                    - url
                                    properties:
                                      url:
                                        type: string
                                        minLength: 1
                                      method:
                                        type: string
                                      query:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      headers:
                                        type: object
                                        additionalProperties:
                                          x-kubernetes-preserve-unknown-fields: true
                                      json:
                                        x-kubernetes-preserve-unknown-fields: true
                                      body:
                                        type: string
                                      auth:
                                        type: object
                                        properties:
                                          bearer:
                                            type: object
                                            required:
                                            - secretKeyRef
                                            properties:
                                              secretKeyRef:
                                                type: object
                                                required:
                                                - name
                                                - key
                                                properties:
                                                  name:
                                                    type: string
                                                    maxLength: 253
                                                  key:
                                                    type: string
                                                  optional:
                                                    type: boolean
                                          basic:
                                            type: object
                                            required:
                                            - password
                                            properties:
                                              username:
                                                type: string
                                              usernameFrom:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                              password:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                          header:
                                            type: object
                                            required:
                                            - name
                                            - value
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                      expect:
                                        type: array
                                        items:
                                          type: integer
                                          minimum: 100
                                          maximum: 599
                                      format:
                                        type: string
                                        enum:
                                        - text
                                  notify:
                                    type: object
                                    required:
                                    - urlFrom
                                    - body
                                    properties:
                                      urlFrom:
                                        type: object
                                        required:
                                        - secretKeyRef
                                        properties:
                                          secretKeyRef:
                                            type: object
                                            required:
                                            - name
                                            - key
                                            properties:
                                              name:
                                                type: string
                                                maxLength: 253
                                              key:
                                                type: string
                                              optional:
                                                type: boolean
                                      title:
                                        type: string
                                      body:
                                        type: string
                                        minLength: 1
                                  ai:
                                    type: object
                                    required:
                                    - endpoint
                                    - model
                                    - prompt
                                    properties:
                                      endpoint:
                                        type: string
                                        minLength: 1
                                      model:
                                        type: string
                                        minLength: 1
                                      keyFrom:
                                        type: object
                                        required:
                                        - secretKeyRef
                                        properties:
                                          secretKeyRef:
                                            type: object
                                            required:
                                            - name
                                            - key
                                            properties:
                                              name:
                                                type: string
                                                maxLength: 253
                                              key:
                                                type: string
                                              optional:
                                                type: boolean
                                      system:
                                        type: string
                                      prompt:
                                        type: string
                                        minLength: 1
                                      options:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      extract:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      classify:
                                        type: array
                                        minItems: 2
                                        items:
                                          type: string
                                      tools:
                                        type: array
                                        minItems: 1
                                        maxItems: 64
                                        items:
                                          type: string
                                          maxLength: 253
                                      maxTurns:
                                        type: integer
                                        minimum: 1
                                        maximum: 200
                                  kubernetes:
                                    type: object
                                    required:
                                    - action
                                    - manifest
                                    properties:
                                      action:
                                        type: string
                                        enum:
                                        - apply
                                        - create
                                        - patch
                                        - delete
                                        - get
                                      manifest:
                                        x-kubernetes-preserve-unknown-fields: true
                                      patchType:
                                        type: string
                                        enum:
                                        - strategic
                                        - merge
                                      operations:
                                        x-kubernetes-preserve-unknown-fields: true
                                      until:
                                        type: string
                                      failIf:
                                        type: string
                                  copy:
                                    type: object
                                    required:
                                    - from
                                    properties:
                                      from:
                                        x-kubernetes-preserve-unknown-fields: true
                                      to:
                                        type: string
                                      archive:
                                        type: boolean
                                      ref:
                                        type: string
                                      history:
                                        type: boolean
                                      headers:
                                        type: object
                                        additionalProperties:
                                          x-kubernetes-preserve-unknown-fields: true
                                      auth:
                                        type: object
                                        properties:
                                          bearer:
                                            type: object
                                            required:
                                            - secretKeyRef
                                            properties:
                                              secretKeyRef:
                                                type: object
                                                required:
                                                - name
                                                - key
                                                properties:
                                                  name:
                                                    type: string
                                                    maxLength: 253
                                                  key:
                                                    type: string
                                                  optional:
                                                    type: boolean
                                          basic:
                                            type: object
                                            required:
                                            - password
                                            properties:
                                              username:
                                                type: string
                                              usernameFrom:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                              password:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                          header:
                                            type: object
                                            required:
                                            - name
                                            - value
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                  workflow:
                                    type: object
                                    required:
                                    - name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                      params:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                  value:
                                    x-kubernetes-preserve-unknown-fields: true
                                  switch:
                                    type: object
                                    required:
                                    - cases
                                    properties:
                                      cases:
                                        type: array
                                        minItems: 1
                                        items:
                                          type: object
                                          required:
                                          - name
                                          - if
                                          properties:
                                            name:
                                              type: string
                                              maxLength: 63
                                            if:
                                              x-kubernetes-preserve-unknown-fields: true
                                      default:
                                        type: string
                                        maxLength: 63
                                  loop:
                                    type: object
                                    required:
                                    - steps
                                    properties:
                                      over:
                                        x-kubernetes-preserve-unknown-fields: true
                                      count:
                                        x-kubernetes-preserve-unknown-fields: true
                                      steps:
                                        type: array
                                        minItems: 1
                                        items:
                                          type: object
                                          required:
                                          - name
                                          properties:
                                            image:
                                              type: string
                                              minLength: 1
                                            env:
                                              type: object
                                              additionalProperties:
                                                x-kubernetes-preserve-unknown-fields: true
                                            timeout:
                                              x-kubernetes-preserve-unknown-fields: true
                                            gracePeriod:
                                              x-kubernetes-preserve-unknown-fields: true
                                            retry:
                                              type: object
                                              properties:
                                                maxAttempts:
                                                  x-kubernetes-int-or-string: true
                                                within:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                if:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                delay:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                factor:
                                                  type: number
                                                  minimum: 1
                                                  maximum: 1000
                                                maxDelay:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                jitter:
                                                  type: number
                                                  minimum: 0
                                                  maximum: 1
                                                maxLosses:
                                                  x-kubernetes-int-or-string: true
                                                failOn:
                                                  type: array
                                                  items:
                                                    type: integer
                                            pod:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            pool:
                                              type: string
                                              maxLength: 63
                                            concurrency:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  minLength: 1
                                                limit:
                                                  type: integer
                                                  minimum: 1
                                                  maximum: 10000
                                            rateLimit:
                                              type: object
                                              required:
                                              - limit
                                              properties:
                                                key:
                                                  type: string
                                                  minLength: 1
                                                limit:
                                                  type: integer
                                                  minimum: 1
                                                  maximum: 100000
                                                per:
                                                  x-kubernetes-preserve-unknown-fields: true
                                            input:
                                              x-kubernetes-preserve-unknown-fields: true
                                            load:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            save:
                                              type: object
                                              additionalProperties:
                                                x-kubernetes-preserve-unknown-fields: true
                                            sideEffects:
                                              type: boolean
                                            name:
                                              type: string
                                              maxLength: 63
                                            needs:
                                              type: array
                                              items:
                                                type: string
                                            join:
                                              type: string
                                              enum:
                                              - all
                                              - any
                                              - noneFailed
                                              - always
                                            if:
                                              x-kubernetes-preserve-unknown-fields: true
                                            continueOnFailure:
                                              type: boolean
                                            run:
                                              type: object
                                              properties:
                                                script:
                                                  type: string
                                                command:
                                                  type: array
                                                  minItems: 1
                                                  items:
                                                    type: string
                                                args:
                                                  type: array
                                                  items:
                                                    type: string
                                                workingDir:
                                                  type: string
                                                  minLength: 1
                                                output:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                format:
                                                  type: string
                                                  enum:
                                                  - text
                                                  - json
                                            python:
                                              type: object
                                              properties:
                                                source:
                                                  type: string
                                                handler:
                                                  type: string
                                                code:
                                                  x-kubernetes-preserve-unknown-fields: true
                                            http:
                                              type: object
                                              required:
                                              - url
                                              properties:
                                                url:
                                                  type: string
                                                  minLength: 1
                                                method:
                                                  type: string
                                                query:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                headers:
                                                  type: object
                                                  additionalProperties:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                json:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                body:
                                                  type: string
                                                auth:
                                                  type: object
                                                  properties:
                                                    bearer:
                                                      type: object
                                                      required:
                                                      - secretKeyRef
                                                      properties:
                                                        secretKeyRef:
                                                          type: object
                                                          required:
                                                          - name
                                                          - key
                                                          properties:
                                                            name:
                                                              type: string
                                                              maxLength: 253
                                                            key:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                    basic:
                                                      type: object
                                                      required:
                                                      - password
                                                      properties:
                                                        username:
                                                          type: string
                                                        usernameFrom:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                        password:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                    header:
                                                      type: object
                                                      required:
                                                      - name
                                                      - value
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                expect:
                                                  type: array
                                                  items:
                                                    type: integer
                                                    minimum: 100
                                                    maximum: 599
                                                format:
                                                  type: string
                                                  enum:
                                                  - text
                                            notify:
                                              type: object
                                              required:
                                              - urlFrom
                                              - body
                                              properties:
                                                urlFrom:
                                                  type: object
                                                  required:
                                                  - secretKeyRef
                                                  properties:
                                                    secretKeyRef:
                                                      type: object
                                                      required:
                                                      - name
                                                      - key
                                                      properties:
                                                        name:
                                                          type: string
                                                          maxLength: 253
                                                        key:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                title:
                                                  type: string
                                                body:
                                                  type: string
                                                  minLength: 1
                                            ai:
                                              type: object
                                              required:
                                              - endpoint
                                              - model
                                              - prompt
                                              properties:
                                                endpoint:
                                                  type: string
                                                  minLength: 1
                                                model:
                                                  type: string
                                                  minLength: 1
                                                keyFrom:
                                                  type: object
                                                  required:
                                                  - secretKeyRef
                                                  properties:
                                                    secretKeyRef:
                                                      type: object
                                                      required:
                                                      - name
                                                      - key
                                                      properties:
                                                        name:
                                                          type: string
                                                          maxLength: 253
                                                        key:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                system:
                                                  type: string
                                                prompt:
                                                  type: string
                                                  minLength: 1
                                                options:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                extract:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                classify:
                                                  type: array
                                                  minItems: 2
                                                  items:
                                                    type: string
                                                tools:
                                                  type: array
                                                  minItems: 1
                                                  maxItems: 64
                                                  items:
                                                    type: string
                                                    maxLength: 253
                                                maxTurns:
                                                  type: integer
                                                  minimum: 1
                                                  maximum: 200
                                            kubernetes:
                                              type: object
                                              required:
                                              - action
                                              - manifest
                                              properties:
                                                action:
                                                  type: string
                                                  enum:
                                                  - apply
                                                  - create
                                                  - patch
                                                  - delete
                                                  - get
                                                manifest:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                patchType:
                                                  type: string
                                                  enum:
                                                  - strategic
                                                  - merge
                                                operations:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                until:
                                                  type: string
                                                failIf:
                                                  type: string
                                            copy:
                                              type: object
                                              required:
                                              - from
                                              properties:
                                                from:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                to:
                                                  type: string
                                                archive:
                                                  type: boolean
                                                ref:
                                                  type: string
                                                history:
                                                  type: boolean
                                                headers:
                                                  type: object
                                                  additionalProperties:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                auth:
                                                  type: object
                                                  properties:
                                                    bearer:
                                                      type: object
                                                      required:
                                                      - secretKeyRef
                                                      properties:
                                                        secretKeyRef:
                                                          type: object
                                                          required:
                                                          - name
                                                          - key
                                                          properties:
                                                            name:
                                                              type: string
                                                              maxLength: 253
                                                            key:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                    basic:
                                                      type: object
                                                      required:
                                                      - password
                                                      properties:
                                                        username:
                                                          type: string
                                                        usernameFrom:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                        password:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                    header:
                                                      type: object
                                                      required:
                                                      - name
                                                      - value
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                            workflow:
                                              type: object
                                              required:
                                              - name
                                              properties:
                                                name:
                                                  type: string
                                                  maxLength: 253
                                                params:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                            value:
                                              x-kubernetes-preserve-unknown-fields: true
                                            switch:
                                              type: object
                                              required:
                                              - cases
                                              properties:
                                                cases:
                                                  type: array
                                                  minItems: 1
                                                  items:
                                                    type: object
                                                    required:
                                                    - name
                                                    - if
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 63
                                                      if:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                default:
                                                  type: string
                                                  maxLength: 63
                                            loop:
                                              type: object
                                              required:
                                              - steps
                                              properties:
                                                over:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                count:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                steps:
                                                  type: array
                                                  minItems: 1
                                                  items:
                                                    type: object
                                                    required:
                                                    - name
                                                    properties:
                                                      image:
                                                        type: string
                                                        minLength: 1
                                                      env:
                                                        type: object
                                                        additionalProperties:
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      timeout:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      gracePeriod:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      retry:
                                                        type: object
                                                        properties:
                                                          maxAttempts:
                                                            x-kubernetes-int-or-string: true
                                                          within:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          if:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          delay:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          factor:
                                                            type: number
                                                            minimum: 1
                                                            maximum: 1000
                                                          maxDelay:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          jitter:
                                                            type: number
                                                            minimum: 0
                                                            maximum: 1
                                                          maxLosses:
                                                            x-kubernetes-int-or-string: true
                                                          failOn:
                                                            type: array
                                                            items:
                                                              type: integer
                                                      pod:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      pool:
                                                        type: string
                                                        maxLength: 63
                                                      concurrency:
                                                        type: object
                                                        properties:
                                                          key:
                                                            type: string
                                                            minLength: 1
                                                          limit:
                                                            type: integer
                                                            minimum: 1
                                                            maximum: 10000
                                                      rateLimit:
                                                        type: object
                                                        required:
                                                        - limit
                                                        properties:
                                                          key:
                                                            type: string
                                                            minLength: 1
                                                          limit:
                                                            type: integer
                                                            minimum: 1
                                                            maximum: 100000
                                                          per:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      input:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      load:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      save:
                                                        type: object
                                                        additionalProperties:
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      sideEffects:
                                                        type: boolean
                                                      name:
                                                        type: string
                                                        maxLength: 63
                                                      needs:
                                                        type: array
                                                        items:
                                                          type: string
                                                      join:
                                                        type: string
                                                        enum:
                                                        - all
                                                        - any
                                                        - noneFailed
                                                        - always
                                                      if:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      continueOnFailure:
                                                        type: boolean
                                                      run:
                                                        type: object
                                                        properties:
                                                          script:
                                                            type: string
                                                          command:
                                                            type: array
                                                            minItems: 1
                                                            items:
                                                              type: string
                                                          args:
                                                            type: array
                                                            items:
                                                              type: string
                                                          workingDir:
                                                            type: string
                                                            minLength: 1
                                                          output:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          format:
                                                            type: string
                                                            enum:
                                                            - text
                                                            - json
                                                      python:
                                                        type: object
                                                        properties:
                                                          source:
                                                            type: string
                                                          handler:
                                                            type: string
                                                          code:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      http:
                                                        type: object
                                                        required:
                                                        - url
                                                        properties:
                                                          url:
                                                            type: string
                                                            minLength: 1
                                                          method:
                                                            type: string
                                                          query:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          headers:
                                                            type: object
                                                            additionalProperties:
                                                              x-kubernetes-preserve-unknown-fields: true
                                                          json:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          body:
                                                            type: string
                                                          auth:
                                                            type: object
                                                            properties:
                                                              bearer:
                                                                type: object
                                                                required:
                                                                - secretKeyRef
                                                                properties:
                                                                  secretKeyRef:
                                                                    type: object
                                                                    required:
                                                                    - name
                                                                    - key
                                                                    properties:
                                                                      name:
                                                                        type: string
                                                                        maxLength: 253
                                                                      key:
                                                                        type: string
                                                                      optional:
                                                                        type: boolean
                                                              basic:
                                                                type: object
                                                                required:
                                                                - password
                                                                properties:
                                                                  username:
                                                                    type: string
                                                                  usernameFrom:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                                  password:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                              header:
                                                                type: object
                                                                required:
                                                                - name
                                                                - value
                                                                properties:
                                                                  name:
                                                                    type: string
                                                                  value:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                          expect:
                                                            type: array
                                                            items:
                                                              type: integer
                                                              minimum: 100
                                                              maximum: 599
                                                          format:
                                                            type: string
                                                            enum:
                                                            - text
                                                      notify:
                                                        type: object
                                                        required:
                                                        - urlFrom
                                                        - body
                                                        properties:
                                                          urlFrom:
                                                            type: object
                                                            required:
                                                            - secretKeyRef
                                                            properties:
                                                              secretKeyRef:
                                                                type: object
                                                                required:
                                                                - name
                                                                - key
                                                                properties:
                                                                  name:
                                                                    type: string
                                                                    maxLength: 253
                                                                  key:
                                                                    type: string
                                                                  optional:
                                                                    type: boolean
                                                          title:
                                                            type: string
                                                          body:
                                                            type: string
                                                            minLength: 1
                                                      ai:
                                                        type: object
                                                        required:
                                                        - endpoint
                                                        - model
                                                        - prompt
                                                        properties:
                                                          endpoint:
                                                            type: string
                                                            minLength: 1
                                                          model:
                                                            type: string
                                                            minLength: 1
                                                          keyFrom:
                                                            type: object
                                                            required:
                                                            - secretKeyRef
                                                            properties:
                                                              secretKeyRef:
                                                                type: object
                                                                required:
                                                                - name
                                                                - key
                                                                properties:
                                                                  name:
                                                                    type: string
                                                                    maxLength: 253
                                                                  key:
                                                                    type: string
                                                                  optional:
                                                                    type: boolean
                                                          system:
                                                            type: string
                                                          prompt:
                                                            type: string
                                                            minLength: 1
                                                          options:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          extract:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          classify:
                                                            type: array
                                                            minItems: 2
                                                            items:
                                                              type: string
                                                          tools:
                                                            type: array
                                                            minItems: 1
                                                            maxItems: 64
                                                            items:
                                                              type: string
                                                              maxLength: 253
                                                          maxTurns:
                                                            type: integer
                                                            minimum: 1
                                                            maximum: 200
                                                      kubernetes:
                                                        type: object
                                                        required:
                                                        - action
                                                        - manifest
                                                        properties:
                                                          action:
                                                            type: string
                                                            enum:
                                                            - apply
                                                            - create
                                                            - patch
                                                            - delete
                                                            - get
                                                          manifest:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          patchType:
                                                            type: string
                                                            enum:
                                                            - strategic
                                                            - merge
                                                          operations:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          until:
                                                            type: string
                                                          failIf:
                                                            type: string
                                                      copy:
                                                        type: object
                                                        required:
                                                        - from
                                                        properties:
                                                          from:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          to:
                                                            type: string
                                                          archive:
                                                            type: boolean
                                                          ref:
                                                            type: string
                                                          history:
                                                            type: boolean
                                                          headers:
                                                            type: object
                                                            additionalProperties:
                                                              x-kubernetes-preserve-unknown-fields: true
                                                          auth:
                                                            type: object
                                                            properties:
                                                              bearer:
                                                                type: object
                                                                required:
                                                                - secretKeyRef
                                                                properties:
                                                                  secretKeyRef:
                                                                    type: object
                                                                    required:
                                                                    - name
                                                                    - key
                                                                    properties:
                                                                      name:
                                                                        type: string
                                                                        maxLength: 253
                                                                      key:
                                                                        type: string
                                                                      optional:
                                                                        type: boolean
                                                              basic:
                                                                type: object
                                                                required:
                                                                - password
                                                                properties:
                                                                  username:
                                                                    type: string
                                                                  usernameFrom:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                                  password:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                              header:
                                                                type: object
                                                                required:
                                                                - name
                                                                - value
                                                                properties:
                                                                  name:
                                                                    type: string
                                                                  value:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                      workflow:
                                                        type: object
                                                        required:
                                                        - name
                                                        properties:
                                                          name:
                                                            type: string
                                                            maxLength: 253
                                                          params:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      value:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      switch:
                                                        type: object
                                                        required:
                                                        - cases
                                                        properties:
                                                          cases:
                                                            type: array
                                                            minItems: 1
                                                            items:
                                                              type: object
                                                              required:
                                                              - name
                                                              - if
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 63
                                                                if:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                          default:
                                                            type: string
                                                            maxLength: 63
                                                      loop:
                                                        type: object
                                                        required:
                                                        - steps
                                                        properties:
                                                          over:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          count:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          steps:
                                                            type: array
                                                            minItems: 1
                                                            items:
                                                              type: object
                                                              required:
                                                              - name
                                                              properties:
                                                                image:
                                                                  type: string
                                                                  minLength: 1
                                                                env:
                                                                  type: object
                                                                  additionalProperties:
                                                                    x-kubernetes-preserve-unknown-fields: true
                                                                timeout:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                gracePeriod:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                retry:
                                                                  type: object
                                                                  properties:
                                                                    maxAttempts:
                                                                      x-kubernetes-int-or-string: true
                                                                    within:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    if:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    delay:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    factor:
                                                                      type: number
                                                                      minimum: 1
                                                                      maximum: 1000
                                                                    maxDelay:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    jitter:
                                                                      type: number
                                                                      minimum: 0
                                                                      maximum: 1
                                                                    maxLosses:
                                                                      x-kubernetes-int-or-string: true
                                                                    failOn:
                                                                      type: array
                                                                      items:
                                                                        type: integer
                                                                pod:
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                pool:
                                                                  type: string
                                                                  maxLength: 63
                                                                concurrency:
                                                                  type: object
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                      minLength: 1
                                                                    limit:
                                                                      type: integer
                                                                      minimum: 1
                                                                      maximum: 10000
                                                                rateLimit:
                                                                  type: object
                                                                  required:
                                                                  - limit
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                      minLength: 1
                                                                    limit:
                                                                      type: integer
                                                                      minimum: 1
                                                                      maximum: 100000
                                                                    per:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                input:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                load:
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                save:
                                                                  type: object
                                                                  additionalProperties:
                                                                    x-kubernetes-preserve-unknown-fields: true
                                                                sideEffects:
                                                                  type: boolean
                                                                name:
                                                                  type: string
                                                                  maxLength: 63
                                                                needs:
                                                                  type: array
                                                                  items:
                                                                    type: string
                                                                join:
                                                                  type: string
                                                                  enum:
                                                                  - all
                                                                  - any
                                                                  - noneFailed
                                                                  - always
                                                                if:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                continueOnFailure:
                                                                  type: boolean
                                                                run:
                                                                  type: object
                                                                  properties:
                                                                    script:
                                                                      type: string
                                                                    command:
                                                                      type: array
                                                                      minItems: 1
                                                                      items:
                                                                        type: string
                                                                    args:
                                                                      type: array
                                                                      items:
                                                                        type: string
                                                                    workingDir:
                                                                      type: string
                                                                      minLength: 1
                                                                    output:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    format:
                                                                      type: string
                                                                      enum:
                                                                      - text
                                                                      - json
                                                                python:
                                                                  type: object
                                                                  properties:
                                                                    source:
                                                                      type: string
                                                                    handler:
                                                                      type: string
                                                                    code:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                http:
                                                                  type: object
                                                                  required:
                                                                  - url
                                                                  properties:
                                                                    url:
                                                                      type: string
                                                                      minLength: 1
                                                                    method:
                                                                      type: string
                                                                    query:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    headers:
                                                                      type: object
                                                                      additionalProperties:
                                                                        x-kubernetes-preserve-unknown-fields: true
                                                                    json:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    body:
                                                                      type: string
                                                                    auth:
                                                                      type: object
                                                                      properties:
                                                                        bearer:
                                                                          type: object
                                                                          required:
                                                                          - secretKeyRef
                                                                          properties:
                                                                            secretKeyRef:
                                                                              type: object
                                                                              required:
                                                                              - name
                                                                              - key
                                                                              properties:
                                                                                name:
                                                                                  type: string
                                                                                  maxLength: 253
                                                                                key:
                                                                                  type: string
                                                                                optional:
                                                                                  type: boolean
                                                                        basic:
                                                                          type: object
                                                                          required:
                                                                          - password
                                                                          properties:
                                                                            username:
                                                                              type: string
                                                                            usernameFrom:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                            password:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                        header:
                                                                          type: object
                                                                          required:
                                                                          - name
                                                                          - value
                                                                          properties:
                                                                            name:
                                                                              type: string
                                                                            value:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                    expect:
                                                                      type: array
                                                                      items:
                                                                        type: integer
                                                                        minimum: 100
                                                                        maximum: 599
                                                                    format:
                                                                      type: string
                                                                      enum:
                                                                      - text
                                                                notify:
                                                                  type: object
                                                                  required:
                                                                  - urlFrom
                                                                  - body
                                                                  properties:
                                                                    urlFrom:
                                                                      type: object
                                                                      required:
                                                                      - secretKeyRef
                                                                      properties:
                                                                        secretKeyRef:
                                                                          type: object
                                                                          required:
                                                                          - name
                                                                          - key
                                                                          properties:
                                                                            name:
                                                                              type: string
                                                                              maxLength: 253
                                                                            key:
                                                                              type: string
                                                                            optional:
                                                                              type: boolean
                                                                    title:
                                                                      type: string
                                                                    body:
                                                                      type: string
                                                                      minLength: 1
                                                                ai:
                                                                  type: object
                                                                  required:
                                                                  - endpoint
                                                                  - model
                                                                  - prompt
                                                                  properties:
                                                                    endpoint:
                                                                      type: string
                                                                      minLength: 1
                                                                    model:
                                                                      type: string
                                                                      minLength: 1
                                                                    keyFrom:
                                                                      type: object
                                                                      required:
                                                                      - secretKeyRef
                                                                      properties:
                                                                        secretKeyRef:
                                                                          type: object
                                                                          required:
                                                                          - name
                                                                          - key
                                                                          properties:
                                                                            name:
                                                                              type: string
                                                                              maxLength: 253
                                                                            key:
                                                                              type: string
                                                                            optional:
                                                                              type: boolean
                                                                    system:
                                                                      type: string
                                                                    prompt:
                                                                      type: string
                                                                      minLength: 1
                                                                    options:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    extract:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    classify:
                                                                      type: array
                                                                      minItems: 2
                                                                      items:
                                                                        type: string
                                                                    tools:
                                                                      type: array
                                                                      minItems: 1
                                                                      maxItems: 64
                                                                      items:
                                                                        type: string
                                                                        maxLength: 253
                                                                    maxTurns:
                                                                      type: integer
                                                                      minimum: 1
                                                                      maximum: 200
                                                                kubernetes:
                                                                  type: object
                                                                  required:
                                                                  - action
                                                                  - manifest
                                                                  properties:
                                                                    action:
                                                                      type: string
                                                                      enum:
                                                                      - apply
                                                                      - create
                                                                      - patch
                                                                      - delete
                                                                      - get
                                                                    manifest:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    patchType:
                                                                      type: string
                                                                      enum:
                                                                      - strategic
                                                                      - merge
                                                                    operations:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    until:
                                                                      type: string
                                                                    failIf:
                                                                      type: string
                                                                copy:
                                                                  type: object
                                                                  required:
                                                                  - from
                                                                  properties:
                                                                    from:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    to:
                                                                      type: string
                                                                    archive:
                                                                      type: boolean
                                                                    ref:
                                                                      type: string
                                                                    history:
                                                                      type: boolean
                                                                    headers:
                                                                      type: object
                                                                      additionalProperties:
                                                                        x-kubernetes-preserve-unknown-fields: true
                                                                    auth:
                                                                      type: object
                                                                      properties:
                                                                        bearer:
                                                                          type: object
                                                                          required:
                                                                          - secretKeyRef
                                                                          properties:
                                                                            secretKeyRef:
                                                                              type: object
                                                                              required:
                                                                              - name
                                                                              - key
                                                                              properties:
                                                                                name:
                                                                                  type: string
                                                                                  maxLength: 253
                                                                                key:
                                                                                  type: string
                                                                                optional:
                                                                                  type: boolean
                                                                        basic:
                                                                          type: object
                                                                          required:
                                                                          - password
                                                                          properties:
                                                                            username:
                                                                              type: string
                                                                            usernameFrom:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                            password:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                        header:
                                                                          type: object
                                                                          required:
                                                                          - name
                                                                          - value
                                                                          properties:
                                                                            name:
                                                                              type: string
                                                                            value:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                workflow:
                                                                  type: object
                                                                  required:
                                                                  - name
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                      maxLength: 253
                                                                    params:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                value:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                switch:
                                                                  type: object
                                                                  required:
                                                                  - cases
                                                                  properties:
                                                                    cases:
                                                                      type: array
                                                                      minItems: 1
                                                                      items:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - if
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 63
                                                                          if:
                                                                            x-kubernetes-preserve-unknown-fields: true
                                                                    default:
                                                                      type: string
                                                                      maxLength: 63
                                                                uses:
                                                                  type: object
                                                                  required:
                                                                  - name
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                      maxLength: 253
                                                                    cluster:
                                                                      type: boolean
                                                                    params:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                wait:
                                                                  type: object
                                                                  properties:
                                                                    for:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    until:
                                                                      type: string
                                                                    signal:
                                                                      type: string
                                                                    approvers:
                                                                      type: object
                                                                      properties:
                                                                        users:
                                                                          type: array
                                                                          items:
                                                                            type: string
                                                                        groups:
                                                                          type: array
                                                                          items:
                                                                            type: string
                                                                fail:
                                                                  type: string
                                                                  minLength: 1
                                                                cache:
                                                                  type: object
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                      minLength: 1
                                                                    ttl:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                parallelism:
                                                                  x-kubernetes-int-or-string: true
                                                                undo:
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                          parallelism:
                                                            x-kubernetes-int-or-string: true
                                                          until:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          maxFailures:
                                                            type: integer
                                                            minimum: 0
                                                            maximum: 100000
                                                          failFast:
                                                            type: boolean
                                                          output:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      uses:
                                                        type: object
                                                        required:
                                                        - name
                                                        properties:
                                                          name:
                                                            type: string
                                                            maxLength: 253
                                                          cluster:
                                                            type: boolean
                                                          params:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      wait:
                                                        type: object
                                                        properties:
                                                          for:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          until:
                                                            type: string
                                                          signal:
                                                            type: string
                                                          approvers:
                                                            type: object
                                                            properties:
                                                              users:
                                                                type: array
                                                                items:
                                                                  type: string
                                                              groups:
                                                                type: array
                                                                items:
                                                                  type: string
                                                      fail:
                                                        type: string
                                                        minLength: 1
                                                      cache:
                                                        type: object
                                                        properties:
                                                          key:
                                                            type: string
                                                            minLength: 1
                                                          ttl:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      parallelism:
                                                        x-kubernetes-int-or-string: true
                                                      undo:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                parallelism:
                                                  x-kubernetes-int-or-string: true
                                                until:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                maxFailures:
                                                  type: integer
                                                  minimum: 0
                                                  maximum: 100000
                                                failFast:
                                                  type: boolean
                                                output:
                                                  x-kubernetes-preserve-unknown-fields: true
                                            uses:
                                              type: object
                                              required:
                                              - name
                                              properties:
                                                name:
                                                  type: string
                                                  maxLength: 253
                                                cluster:
                                                  type: boolean
                                                params:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                            wait:
                                              type: object
                                              properties:
                                                for:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                until:
                                                  type: string
                                                signal:
                                                  type: string
                                                approvers:
                                                  type: object
                                                  properties:
                                                    users:
                                                      type: array
                                                      items:
                                                        type: string
                                                    groups:
                                                      type: array
                                                      items:
                                                        type: string
                                            fail:
                                              type: string
                                              minLength: 1
                                            cache:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  minLength: 1
                                                ttl:
                                                  x-kubernetes-preserve-unknown-fields: true
                                            parallelism:
                                              x-kubernetes-int-or-string: true
                                            undo:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                      parallelism:
                                        x-kubernetes-int-or-string: true
                                      until:
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxFailures:
                                        type: integer
                                        minimum: 0
                                        maximum: 100000
                                      failFast:
                                        type: boolean
                                      output:
                                        x-kubernetes-preserve-unknown-fields: true
                                  uses:
                                    type: object
                                    required:
                                    - name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                      cluster:
                                        type: boolean
                                      params:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                  wait:
                                    type: object
                                    properties:
                                      for:
                                        x-kubernetes-preserve-unknown-fields: true
                                      until:
                                        type: string
                                      signal:
                                        type: string
                                      approvers:
                                        type: object
                                        properties:
                                          users:
                                            type: array
                                            items:
                                              type: string
                                          groups:
                                            type: array
                                            items:
                                              type: string
                                  fail:
                                    type: string
                                    minLength: 1
                                  cache:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                        minLength: 1
                                      ttl:
                                        x-kubernetes-preserve-unknown-fields: true
                                  parallelism:
                                    x-kubernetes-int-or-string: true
                                  undo:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                            parallelism:
                              description: 'How many iterations may be under way at once. Default: 1.'
                              x-kubernetes-int-or-string: true
                            until:
                              description: Checked after each iteration. When true, no other begins.
                              x-kubernetes-preserve-unknown-fields: true
                            maxFailures:
                              type: integer
                              description: How many iterations may fail. The output of each is null.
                              minimum: 0
                              maximum: 100000
                            failFast:
                              type: boolean
                              description: With false, every iteration runs to its end before the loop fails.
                            output:
                              description: The output of one iteration. By default that of the body's last step.
                              x-kubernetes-preserve-unknown-fields: true
                        uses:
                          type: object
                          description: Inlines the steps of another Workflow in this run, as a group, and has its output.
                          required:
                          - name
                          properties:
                            name:
                              type: string
                              description: The Workflow, in the Run's namespace. Never interpolated.
                              maxLength: 253
                            cluster:
                              type: boolean
                              description: Whether `name` is that of a ClusterWorkflow instead.
                            params:
                              type: object
                              description: Values for its parameters, which may hold expressions.
                              x-kubernetes-preserve-unknown-fields: true
                        wait:
                          type: object
                          description: Waits, with no Pod, for whichever comes first. The output is the signal's payload, or null.
                          properties:
                            for:
                              description: A duration, or an expression that gives one.
                              x-kubernetes-preserve-unknown-fields: true
                            until:
                              type: string
                              description: A time such as `2030-01-31T09:00:00Z`, which may hold expressions.
                            signal:
                              type: string
                              description: The name of a signal, which may hold expressions.
                            approvers:
                              type: object
                              description: Only their signal counts, through the API and while the wait is open. Never the submitter's.
                              properties:
                                users:
                                  type: array
                                  description: Names as Kubernetes knows them. `kubectl auth whoami` shows yours.
                                  items:
                                    type: string
                                groups:
                                  type: array
                                  description: Groups, any member of which may approve.
                                  items:
                                    type: string
                        fail:
                          type: string
                          description: Ends the run as FAILED with this reason, which may hold expressions. No dead letter.
                          minLength: 1
                        cache:
                          type: object
                          description: Reuses the output of an earlier success of this same step.
                          properties:
                            key:
                              type: string
                              description: All that the output depends on, in place of what its expressions came to.
                              minLength: 1
                            ttl:
                              description: How long an output is reused. By default while it is stored.
                              x-kubernetes-preserve-unknown-fields: true
                        parallelism:
                          description: 'Beside `uses`: how many tasks of the group may have or await a worker at once.'
                          x-kubernetes-int-or-string: true
                        undo:
                          type: object
                          description: Reverses this step if the run fails, times out or is cancelled.
                          properties:
                            image:
                              type: string
                              description: Any image. By default Perdure's worker image, which has sh and Python.
                              minLength: 1
                            env:
                              type: object
                              description: 'Variables: a value, `{secretKeyRef: {name, key}}`, `{configMapKeyRef: {name, key}}`, `{fieldRef: {fieldPath}}` or `{resourceFieldRef: {resource, divisor}}`. `mask: true` or `false` beside a `secretKeyRef` says whether its value is confidential.'
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                            timeout:
                              description: How long one attempt may run, from its start. 5m for `http` and `notify`, else none.
                              x-kubernetes-preserve-unknown-fields: true
                            gracePeriod:
                              description: 'How long an attempt that is being stopped has between SIGTERM and SIGKILL. Default: 10s.'
                              x-kubernetes-preserve-unknown-fields: true
                            retry:
                              type: object
                              description: How failures and lost workers are retried.
                              properties:
                                maxAttempts:
                                  description: 'The task is dead after this many failures. With `within`, there is by default no such limit. Default: 4.'
                                  x-kubernetes-int-or-string: true
                                within:
                                  description: How long all attempts and pauses may take, from the first start.
                                  x-kubernetes-preserve-unknown-fields: true
                                if:
                                  description: Retries only if this is true. It may read `error`, with `reason`, `message`, `exitCode` and `response`.
                                  x-kubernetes-preserve-unknown-fields: true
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
                                  description: 'How many lost workers the task survives. Losses are not failures. Default: 5.'
                                  x-kubernetes-int-or-string: true
                                failOn:
                                  type: array
                                  description: Exit codes that are never retried.
                                  items:
                                    type: integer
                            pod:
                              type: object
                              description: Settings of the attempt's Pod. Resources, scheduling, labels and annotations may be expressions.
                              properties:
                                startTimeout:
                                  description: 'How long a Pod may be held up by its image, a sidecar, or an object that it names and lacks. If you set it, it also limits the wait for quota, for a node, and for a volume that is in use. Default: 300s.'
                                  x-kubernetes-preserve-unknown-fields: true
                                startAhead:
                                  type: boolean
                                  description: 'Whether the Pod starts while the steps before it run. By default it does if none of them could change it: in the worker image or one named by digest, with no Secret, ConfigMap, volume or sidecar.'
                                resources:
                                  type: object
                                  description: Requests and limits of the step's container. By default the installation's.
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
                                schedulerName:
                                  type: string
                                  description: A scheduler other than the default.
                                  maxLength: 253
                                resourceClaims:
                                  type: array
                                  description: Devices that `resources.claims` can name.
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                hostAliases:
                                  type: array
                                  description: Entries for /etc/hosts.
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                dnsPolicy:
                                  type: string
                                  description: Whose DNS it uses.
                                  enum:
                                  - ClusterFirst
                                  - Default
                                  - None
                                dnsConfig:
                                  type: object
                                  description: Further name servers, domains and options.
                                  x-kubernetes-preserve-unknown-fields: true
                                volumes:
                                  type: array
                                  description: Volumes to mount.
                                  items:
                                    type: object
                                    description: The kinds of volume that the `restricted` Pod Security level allows.
                                    required:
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
                                      workspace:
                                        type: object
                                        description: The run's workspace, to mount at a path of your own.
                                        properties:
                                          subPath:
                                            type: string
                                            description: A folder in the workspace, in place of the whole.
                                      mask:
                                        type: boolean
                                        description: Whether all or none of its Secrets' values are confidential. By default each key decides.
                                volumeMounts:
                                  type: array
                                  description: Where the volumes appear in the step's container.
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                envFrom:
                                  type: array
                                  description: Whole Secrets or ConfigMaps as variables. An entry with a `secretRef` may also have `mask`.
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
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                                serviceAccountName:
                                  type: string
                                  description: Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted.
                                  maxLength: 253
                                securityContext:
                                  type: object
                                  description: "Overrides, field by field, the default: the image's user or else 65532, and `fsGroup` 65532."
                                  properties:
                                    runAsUser:
                                      type: integer
                                      description: The user. Root keeps the runtime's usual capabilities.
                                      minimum: 0
                                    runAsGroup:
                                      type: integer
                                      description: The group.
                                      minimum: 0
                                    runAsNonRoot:
                                      type: boolean
                                      description: Whether root is refused. It is, unless `runAsUser` is 0.
                                    fsGroup:
                                      type: integer
                                      description: The group that owns the volumes.
                                      minimum: 0
                                    fsGroupChangePolicy:
                                      type: string
                                      description: When a volume's files are given to that group.
                                      enum:
                                      - Always
                                      - OnRootMismatch
                                    supplementalGroups:
                                      type: array
                                      description: Further groups.
                                      items:
                                        type: integer
                                    seccompProfile:
                                      type: object
                                      description: Which system calls are allowed.
                                      required:
                                      - type
                                      properties:
                                        type:
                                          type: string
                                          description: The runtime's profile, or one on the node.
                                          enum:
                                          - RuntimeDefault
                                          - Localhost
                                        localhostProfile:
                                          type: string
                                          description: Which of the node's profiles.
                                    appArmorProfile:
                                      type: object
                                      description: The AppArmor profile.
                                      required:
                                      - type
                                      properties:
                                        type:
                                          type: string
                                          description: The runtime's profile, or one on the node.
                                          enum:
                                          - RuntimeDefault
                                          - Localhost
                                        localhostProfile:
                                          type: string
                                          description: Which of the node's profiles.
                                    seLinuxOptions:
                                      type: object
                                      description: The SELinux label.
                                      required:
                                      - level
                                      properties:
                                        level:
                                          type: string
                                          description: The SELinux level.
                                runAsImageUser:
                                  type: boolean
                                  description: Keeps the image's user even if that is root or a name, unless `securityContext` forbids it.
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
                                initContainers:
                                  type: array
                                  description: Containers that run to their end, in turn, before all else.
                                  items:
                                    type: object
                                    required:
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
                                        enum:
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
                                      securityContext:
                                        type: object
                                        description: Its own user, in place of the Pod's or its image's.
                                        properties:
                                          runAsUser:
                                            type: integer
                                            description: The user. Root keeps the runtime's usual capabilities.
                                            minimum: 0
                                          runAsGroup:
                                            type: integer
                                            description: The group.
                                            minimum: 0
                                sidecars:
                                  type: array
                                  description: Containers that start before the step and stop after it.
                                  items:
                                    type: object
                                    required:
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
                                        enum:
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
                                      securityContext:
                                        type: object
                                        description: Its own user, in place of the Pod's or its image's.
                                        properties:
                                          runAsUser:
                                            type: integer
                                            description: The user. Root keeps the runtime's usual capabilities.
                                            minimum: 0
                                          runAsGroup:
                                            type: integer
                                            description: The group.
                                            minimum: 0
                            pool:
                              type: string
                              description: The WorkerPool to run in, with no Pod to wait for. As a default it applies only to steps that run your code, as `run` and `python` do, and that have no `image`, `pod`, Secret or ConfigMap of their own.
                              maxLength: 63
                            concurrency:
                              type: object
                              description: Limits attempts across the runs of the namespace.
                              properties:
                                key:
                                  type: string
                                  description: Shared by the steps of the namespace, and may hold expressions. By default this step's own.
                                  minLength: 1
                                limit:
                                  type: integer
                                  description: 'How many attempts with the key may be under way at once. Default: 1.'
                                  minimum: 1
                                  maximum: 10000
                            rateLimit:
                              type: object
                              description: Limits how often attempts start, across the namespace.
                              required:
                              - limit
                              properties:
                                key:
                                  type: string
                                  description: Shared by the steps of the namespace, and may hold expressions. By default this step's own.
                                  minLength: 1
                                limit:
                                  type: integer
                                  description: How many attempts with the key may start in a period.
                                  minimum: 1
                                  maximum: 100000
                                per:
                                  description: 'The period. The limit holds for every span of that length. Default: 1s.'
                                  x-kubernetes-preserve-unknown-fields: true
                            input:
                              description: JSON with expressions in it, given in the file $PERDURE_INPUT.
                              x-kubernetes-preserve-unknown-fields: true
                            load:
                              type: object
                              description: 'Files to put in place before each attempt, by path: a file, a list or map of them, or `{text}`.'
                              x-kubernetes-preserve-unknown-fields: true
                            save:
                              type: object
                              description: 'What to store on success as `steps.NAME.files.KEY`: a path, or `{path, optional}`.'
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                            sideEffects:
                              type: boolean
                              description: Marks a step that must not run twice unasked. It is retried only if it sets `retry.maxAttempts` itself, and never after losing its worker. By default true for `notify`, and for requests that change things.
                            run:
                              type: object
                              description: Runs a script or a command.
                              properties:
                                script:
                                  type: string
                                  description: A script for `command`, or else its shebang, or else `sh -e`. Never interpolated.
                                command:
                                  type: array
                                  description: A program and its fixed arguments, run with no shell. Never interpolated.
                                  minItems: 1
                                  items:
                                    type: string
                                args:
                                  type: array
                                  description: Further arguments, which may hold expressions. A script sees them as $1… With neither `script` nor `command`, the image's ENTRYPOINT gets them in place of its CMD.
                                  items:
                                    type: string
                                workingDir:
                                  type: string
                                  description: The directory to start in, which is made if it is missing. It may hold expressions, and begin with $PERDURE_WORKSPACE. By default the image's.
                                  minLength: 1
                                output:
                                  description: '`stdout`, or a map of `stdout`, paths, `{path, default}` or `{value}`. Or else $PERDURE_OUTPUT.'
                                  x-kubernetes-preserve-unknown-fields: true
                                format:
                                  type: string
                                  description: How the output is read. By default it is JSON if it parses and otherwise text, and a bare number such as `3.10`, which would be written back differently, stays text.
                                  enum:
                                  - text
                                  - json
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
                                code:
                                  description: 'A folder of modules, or one module, to import from: an expression that gives a file.'
                                  x-kubernetes-preserve-unknown-fields: true
                            http:
                              type: object
                              description: Makes a request. The output is `{status, headers, body}`.
                              required:
                              - url
                              properties:
                                url:
                                  type: string
                                  description: An http or https URL. Expressions in its path or query are percent-encoded.
                                  minLength: 1
                                method:
                                  type: string
                                  description: 'Any but GET, HEAD and OPTIONS makes the step side-effecting. Default: GET.'
                                query:
                                  type: object
                                  description: Added to the URL's query. A list repeats its name, and null omits it.
                                  x-kubernetes-preserve-unknown-fields: true
                                headers:
                                  type: object
                                  description: Headers, whose values may hold expressions.
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                json:
                                  description: A body, sent as JSON.
                                  x-kubernetes-preserve-unknown-fields: true
                                body:
                                  type: string
                                  description: A body, sent as text.
                                auth:
                                  type: object
                                  description: One credential from a Secret. It never follows a redirect elsewhere.
                                  properties:
                                    bearer:
                                      type: object
                                      description: 'Sent as `Authorization: Bearer …`.'
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                    basic:
                                      type: object
                                      description: 'Sent as `Authorization: Basic …`.'
                                      required:
                                      - password
                                      properties:
                                        username:
                                          type: string
                                          description: The user's name, which may hold expressions.
                                        usernameFrom:
                                          type: object
                                          description: The user's name, instead of `username`.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                        password:
                                          type: object
                                          description: The password.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                    header:
                                      type: object
                                      description: Sent in a header of your choice.
                                      required:
                                      - name
                                      - value
                                      properties:
                                        name:
                                          type: string
                                          description: The header, such as X-Api-Key.
                                        value:
                                          type: object
                                          description: Its value.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                expect:
                                  type: array
                                  description: The statuses that count as success. By default every 2xx.
                                  items:
                                    type: integer
                                    minimum: 100
                                    maximum: 599
                                format:
                                  type: string
                                  description: Leaves a response that is declared as JSON unparsed.
                                  enum:
                                  - text
                            notify:
                              type: object
                              description: Posts to a chat or a social network. The output is null.
                              required:
                              - urlFrom
                              - body
                              properties:
                                urlFrom:
                                  type: object
                                  description: The Apprise URL of one service, with its credentials.
                                  required:
                                  - secretKeyRef
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      description: The Secret, and the key within it.
                                      required:
                                      - name
                                      - key
                                      properties:
                                        name:
                                          type: string
                                          description: The object, in the Run's namespace.
                                          maxLength: 253
                                        key:
                                          type: string
                                          description: The key within it.
                                        optional:
                                          type: boolean
                                          description: Leaves the variable unset when the object or key is missing.
                                title:
                                  type: string
                                  description: A title, where the service has them. It may hold expressions.
                                body:
                                  type: string
                                  description: Plain text, which may hold expressions.
                                  minLength: 1
                            ai:
                              type: object
                              description: Asks a language model. The output is text, a value or a label.
                              required:
                              - endpoint
                              - model
                              - prompt
                              properties:
                                endpoint:
                                  type: string
                                  description: The base URL of an OpenAI-compatible API, with any query. Never interpolated.
                                  minLength: 1
                                model:
                                  type: string
                                  description: The model's name, which may hold expressions.
                                  minLength: 1
                                keyFrom:
                                  type: object
                                  description: The API key.
                                  required:
                                  - secretKeyRef
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      description: The Secret, and the key within it.
                                      required:
                                      - name
                                      - key
                                      properties:
                                        name:
                                          type: string
                                          description: The object, in the Run's namespace.
                                          maxLength: 253
                                        key:
                                          type: string
                                          description: The key within it.
                                        optional:
                                          type: boolean
                                          description: Leaves the variable unset when the object or key is missing.
                                system:
                                  type: string
                                  description: Instructions, sent as the system message. It may hold expressions.
                                prompt:
                                  type: string
                                  description: The user's message, which may hold expressions.
                                  minLength: 1
                                options:
                                  type: object
                                  description: More fields of the request, such as `temperature` or `max_tokens`.
                                  x-kubernetes-preserve-unknown-fields: true
                                extract:
                                  type: object
                                  description: A JSON Schema. The output is a value that meets it.
                                  x-kubernetes-preserve-unknown-fields: true
                                classify:
                                  type: array
                                  description: Labels. The output is one of them.
                                  minItems: 2
                                  items:
                                    type: string
                                tools:
                                  type: array
                                  description: Workflows that the model may run before it answers.
                                  minItems: 1
                                  maxItems: 64
                                  items:
                                    type: string
                                    maxLength: 253
                                maxTurns:
                                  type: integer
                                  description: 'With `tools`: how often the model may be asked. Default: 10.'
                                  minimum: 1
                                  maximum: 200
                            kubernetes:
                              type: object
                              description: Applies, creates, patches, deletes or gets an object, and waits for it.
                              required:
                              - action
                              - manifest
                              properties:
                                action:
                                  type: string
                                  description: What to do. Any but `get` makes the step side-effecting.
                                  enum:
                                  - apply
                                  - create
                                  - patch
                                  - delete
                                  - get
                                manifest:
                                  description: One object, as a map that may hold expressions, or an expression that gives one. To `get` or `delete` it takes only `apiVersion`, `kind` and `metadata.name`.
                                  x-kubernetes-preserve-unknown-fields: true
                                patchType:
                                  type: string
                                  description: How `patch` merges the manifest. By default `strategic`, or `merge` for a custom resource.
                                  enum:
                                  - strategic
                                  - merge
                                operations:
                                  description: 'For `patch`: a JSON Patch, as a list. The manifest then only names the object.'
                                  x-kubernetes-preserve-unknown-fields: true
                                until:
                                  type: string
                                  description: An expression over `object`. The step waits until it is true.
                                failIf:
                                  type: string
                                  description: An expression over `object`. The step fails once it is true.
                            copy:
                              type: object
                              description: Fetches a file, which is its output, or puts one in a bucket of your own.
                              required:
                              - from
                              properties:
                                from:
                                  description: 'Files, as `load` takes them, or a URL: s3://, gs://, az://, https:// or git+https://.'
                                  x-kubernetes-preserve-unknown-fields: true
                                to:
                                  type: string
                                  description: A URL in a bucket. If it ends with /, a file keeps its name. Without it, the output is a file.
                                archive:
                                  type: boolean
                                  description: 'With `to`: writes one .tar.gz. Without: unpacks one.'
                                ref:
                                  type: string
                                  description: 'For git: a branch, a tag or a whole commit ID. By default HEAD.'
                                history:
                                  type: boolean
                                  description: 'For git: keeps `.git`, with every commit and tag.'
                                headers:
                                  type: object
                                  description: 'For a web server: headers, as in `http`.'
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                auth:
                                  type: object
                                  description: 'For a web server or git: a credential from a Secret, as in `http`.'
                                  properties:
                                    bearer:
                                      type: object
                                      description: 'Sent as `Authorization: Bearer …`.'
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                    basic:
                                      type: object
                                      description: 'Sent as `Authorization: Basic …`.'
                                      required:
                                      - password
                                      properties:
                                        username:
                                          type: string
                                          description: The user's name, which may hold expressions.
                                        usernameFrom:
                                          type: object
                                          description: The user's name, instead of `username`.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                        password:
                                          type: object
                                          description: The password.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                    header:
                                      type: object
                                      description: Sent in a header of your choice.
                                      required:
                                      - name
                                      - value
                                      properties:
                                        name:
                                          type: string
                                          description: The header, such as X-Api-Key.
                                        value:
                                          type: object
                                          description: Its value.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                            workflow:
                              type: object
                              description: Runs another Workflow as a child Run, and has its output.
                              required:
                              - name
                              properties:
                                name:
                                  type: string
                                  description: The Workflow, in the Run's namespace. Never interpolated.
                                  maxLength: 253
                                params:
                                  type: object
                                  description: Values for its parameters, which may hold expressions.
                                  x-kubernetes-preserve-unknown-fields: true
                            if:
                              description: 'Skips the undo when false. `{if: false}` alone says that none is needed.'
                              x-kubernetes-preserve-unknown-fields: true
                            evenIfFailed:
                              type: boolean
                              description: Also undoes a task that started and did not succeed. Its output is then null.
                  finally:
                    type: array
                    description: Steps that run after the others, also on failure, timeout or cancellation.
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
                          description: 'Variables: a value, `{secretKeyRef: {name, key}}`, `{configMapKeyRef: {name, key}}`, `{fieldRef: {fieldPath}}` or `{resourceFieldRef: {resource, divisor}}`. `mask: true` or `false` beside a `secretKeyRef` says whether its value is confidential.'
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        timeout:
                          description: How long one attempt may run, from its start. 5m for `http` and `notify`, else none.
                          x-kubernetes-preserve-unknown-fields: true
                        gracePeriod:
                          description: 'How long an attempt that is being stopped has between SIGTERM and SIGKILL. Default: 10s.'
                          x-kubernetes-preserve-unknown-fields: true
                        retry:
                          type: object
                          description: How failures and lost workers are retried.
                          properties:
                            maxAttempts:
                              description: 'The task is dead after this many failures. With `within`, there is by default no such limit. Default: 4.'
                              x-kubernetes-int-or-string: true
                            within:
                              description: How long all attempts and pauses may take, from the first start.
                              x-kubernetes-preserve-unknown-fields: true
                            if:
                              description: Retries only if this is true. It may read `error`, with `reason`, `message`, `exitCode` and `response`.
                              x-kubernetes-preserve-unknown-fields: true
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
                              description: 'How many lost workers the task survives. Losses are not failures. Default: 5.'
                              x-kubernetes-int-or-string: true
                            failOn:
                              type: array
                              description: Exit codes that are never retried.
                              items:
                                type: integer
                        pod:
                          type: object
                          description: Settings of the attempt's Pod. Resources, scheduling, labels and annotations may be expressions.
                          properties:
                            startTimeout:
                              description: 'How long a Pod may be held up by its image, a sidecar, or an object that it names and lacks. If you set it, it also limits the wait for quota, for a node, and for a volume that is in use. Default: 300s.'
                              x-kubernetes-preserve-unknown-fields: true
                            startAhead:
                              type: boolean
                              description: 'Whether the Pod starts while the steps before it run. By default it does if none of them could change it: in the worker image or one named by digest, with no Secret, ConfigMap, volume or sidecar.'
                            resources:
                              type: object
                              description: Requests and limits of the step's container. By default the installation's.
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
                            schedulerName:
                              type: string
                              description: A scheduler other than the default.
                              maxLength: 253
                            resourceClaims:
                              type: array
                              description: Devices that `resources.claims` can name.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            hostAliases:
                              type: array
                              description: Entries for /etc/hosts.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            dnsPolicy:
                              type: string
                              description: Whose DNS it uses.
                              enum:
                              - ClusterFirst
                              - Default
                              - None
                            dnsConfig:
                              type: object
                              description: Further name servers, domains and options.
                              x-kubernetes-preserve-unknown-fields: true
                            volumes:
                              type: array
                              description: Volumes to mount.
                              items:
                                type: object
                                description: The kinds of volume that the `restricted` Pod Security level allows.
                                required:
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
                                  workspace:
                                    type: object
                                    description: The run's workspace, to mount at a path of your own.
                                    properties:
                                      subPath:
                                        type: string
                                        description: A folder in the workspace, in place of the whole.
                                  mask:
                                    type: boolean
                                    description: Whether all or none of its Secrets' values are confidential. By default each key decides.
                            volumeMounts:
                              type: array
                              description: Where the volumes appear in the step's container.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            envFrom:
                              type: array
                              description: Whole Secrets or ConfigMaps as variables. An entry with a `secretRef` may also have `mask`.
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
                              enum:
                              - Always
                              - IfNotPresent
                              - Never
                            serviceAccountName:
                              type: string
                              description: Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted.
                              maxLength: 253
                            securityContext:
                              type: object
                              description: "Overrides, field by field, the default: the image's user or else 65532, and `fsGroup` 65532."
                              properties:
                                runAsUser:
                                  type: integer
                                  description: The user. Root keeps the runtime's usual capabilities.
                                  minimum: 0
                                runAsGroup:
                                  type: integer
                                  description: The group.
                                  minimum: 0
                                runAsNonRoot:
                                  type: boolean
                                  description: Whether root is refused. It is, unless `runAsUser` is 0.
                                fsGroup:
                                  type: integer
                                  description: The group that owns the volumes.
                                  minimum: 0
                                fsGroupChangePolicy:
                                  type: string
                                  description: When a volume's files are given to that group.
                                  enum:
                                  - Always
                                  - OnRootMismatch
                                supplementalGroups:
                                  type: array
                                  description: Further groups.
                                  items:
                                    type: integer
                                seccompProfile:
                                  type: object
                                  description: Which system calls are allowed.
                                  required:
                                  - type
                                  properties:
                                    type:
                                      type: string
                                      description: The runtime's profile, or one on the node.
                                      enum:
                                      - RuntimeDefault
                                      - Localhost
                                    localhostProfile:
                                      type: string
                                      description: Which of the node's profiles.
                                appArmorProfile:
                                  type: object
                                  description: The AppArmor profile.
                                  required:
                                  - type
                                  properties:
                                    type:
                                      type: string
                                      description: The runtime's profile, or one on the node.
                                      enum:
                                      - RuntimeDefault
                                      - Localhost
                                    localhostProfile:
                                      type: string
                                      description: Which of the node's profiles.
                                seLinuxOptions:
                                  type: object
                                  description: The SELinux label.
                                  required:
                                  - level
                                  properties:
                                    level:
                                      type: string
                                      description: The SELinux level.
                            runAsImageUser:
                              type: boolean
                              description: Keeps the image's user even if that is root or a name, unless `securityContext` forbids it.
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
                            initContainers:
                              type: array
                              description: Containers that run to their end, in turn, before all else.
                              items:
                                type: object
                                required:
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
                                    enum:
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
                                  securityContext:
                                    type: object
                                    description: Its own user, in place of the Pod's or its image's.
                                    properties:
                                      runAsUser:
                                        type: integer
                                        description: The user. Root keeps the runtime's usual capabilities.
                                        minimum: 0
                                      runAsGroup:
                                        type: integer
                                        description: The group.
                                        minimum: 0
                            sidecars:
                              type: array
                              description: Containers that start before the step and stop after it.
                              items:
                                type: object
                                required:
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
                                    enum:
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
                                  securityContext:
                                    type: object
                                    description: Its own user, in place of the Pod's or its image's.
                                    properties:
                                      runAsUser:
                                        type: integer
                                        description: The user. Root keeps the runtime's usual capabilities.
                                        minimum: 0
                                      runAsGroup:
                                        type: integer
                                        description: The group.
                                        minimum: 0
                        pool:
                          type: string
                          description: The WorkerPool to run in, with no Pod to wait for. As a default it applies only to steps that run your code, as `run` and `python` do, and that have no `image`, `pod`, Secret or ConfigMap of their own.
                          maxLength: 63
                        concurrency:
                          type: object
                          description: Limits attempts across the runs of the namespace.
                          properties:
                            key:
                              type: string
                              description: Shared by the steps of the namespace, and may hold expressions. By default this step's own.
                              minLength: 1
                            limit:
                              type: integer
                              description: 'How many attempts with the key may be under way at once. Default: 1.'
                              minimum: 1
                              maximum: 10000
                        rateLimit:
                          type: object
                          description: Limits how often attempts start, across the namespace.
                          required:
                          - limit
                          properties:
                            key:
                              type: string
                              description: Shared by the steps of the namespace, and may hold expressions. By default this step's own.
                              minLength: 1
                            limit:
                              type: integer
                              description: How many attempts with the key may start in a period.
                              minimum: 1
                              maximum: 100000
                            per:
                              description: 'The period. The limit holds for every span of that length. Default: 1s.'
                              x-kubernetes-preserve-unknown-fields: true
                        input:
                          description: JSON with expressions in it, given in the file $PERDURE_INPUT.
                          x-kubernetes-preserve-unknown-fields: true
                        load:
                          type: object
                          description: 'Files to put in place before each attempt, by path: a file, a list or map of them, or `{text}`.'
                          x-kubernetes-preserve-unknown-fields: true
                        save:
                          type: object
                          description: 'What to store on success as `steps.NAME.files.KEY`: a path, or `{path, optional}`.'
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        sideEffects:
                          type: boolean
                          description: Marks a step that must not run twice unasked. It is retried only if it sets `retry.maxAttempts` itself, and never after losing its worker. By default true for `notify`, and for requests that change things.
                        name:
                          type: string
                          description: Unique among the steps that it can see.
                          maxLength: 63
                        needs:
                          type: array
                          description: Steps that must finish first, or STEP.CASE of a switch. Reading a step implies needing it.
                          items:
                            type: string
                        join:
                          type: string
                          description: '`all` skips the step if anything it needs was skipped, and `any` only if nothing succeeded. `noneFailed` runs it in spite of skips, and `always` however those have ended. Default: all.'
                          enum:
                          - all
                          - any
                          - noneFailed
                          - always
                        if:
                          description: Skips the step, and all that need it, when false.
                          x-kubernetes-preserve-unknown-fields: true
                        continueOnFailure:
                          type: boolean
                          description: Lets the run go on when this task is dead. Its output is null, and it keeps its dead letter.
                        run:
                          type: object
                          description: Runs a script or a command.
                          properties:
                            script:
                              type: string
                              description: A script for `command`, or else its shebang, or else `sh -e`. Never interpolated.
                            command:
                              type: array
                              description: A program and its fixed arguments, run with no shell. Never interpolated.
                              minItems: 1
                              items:
                                type: string
                            args:
                              type: array
                              description: Further arguments, which may hold expressions. A script sees them as $1… With neither `script` nor `command`, the image's ENTRYPOINT gets them in place of its CMD.
                              items:
                                type: string
                            workingDir:
                              type: string
                              description: The directory to start in, which is made if it is missing. It may hold expressions, and begin with $PERDURE_WORKSPACE. By default the image's.
                              minLength: 1
                            output:
                              description: '`stdout`, or a map of `stdout`, paths, `{path, default}` or `{value}`. Or else $PERDURE_OUTPUT.'
                              x-kubernetes-preserve-unknown-fields: true
                            format:
                              type: string
                              description: How the output is read. By default it is JSON if it parses and otherwise text, and a bare number such as `3.10`, which would be written back differently, stays text.
                              enum:
                              - text
                              - json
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
                            code:
                              description: 'A folder of modules, or one module, to import from: an expression that gives a file.'
                              x-kubernetes-preserve-unknown-fields: true
                        http:
                          type: object
                          description: Makes a request. The output is `{status, headers, body}`.
                          required:
                          - url
                          properties:
                            url:
                              type: string
                              description: An http or https URL. Expressions in its path or query are percent-encoded.
                              minLength: 1
                            method:
                              type: string
                              description: 'Any but GET, HEAD and OPTIONS makes the step side-effecting. Default: GET.'
                            query:
                              type: object
                              description: Added to the URL's query. A list repeats its name, and null omits it.
                              x-kubernetes-preserve-unknown-fields: true
                            headers:
                              type: object
                              description: Headers, whose values may hold expressions.
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                            json:
                              description: A body, sent as JSON.
                              x-kubernetes-preserve-unknown-fields: true
                            body:
                              type: string
                              description: A body, sent as text.
                            auth:
                              type: object
                              description: One credential from a Secret. It never follows a redirect elsewhere.
                              properties:
                                bearer:
                                  type: object
                                  description: 'Sent as `Authorization: Bearer …`.'
                                  required:
                                  - secretKeyRef
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      description: The Secret, and the key within it.
                                      required:
                                      - name
                                      - key
                                      properties:
                                        name:
                                          type: string
                                          description: The object, in the Run's namespace.
                                          maxLength: 253
                                        key:
                                          type: string
                                          description: The key within it.
                                        optional:
                                          type: boolean
                                          description: Leaves the variable unset when the object or key is missing.
                                basic:
                                  type: object
                                  description: 'Sent as `Authorization: Basic …`.'
                                  required:
                                  - password
                                  properties:
                                    username:
                                      type: string
                                      description: The user's name, which may hold expressions.
                                    usernameFrom:
                                      type: object
                                      description: The user's name, instead of `username`.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                    password:
                                      type: object
                                      description: The password.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                header:
                                  type: object
                                  description: Sent in a header of your choice.
                                  required:
                                  - name
                                  - value
                                  properties:
                                    name:
                                      type: string
                                      description: The header, such as X-Api-Key.
                                    value:
                                      type: object
                                      description: Its value.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                            expect:
                              type: array
                              description: The statuses that count as success. By default every 2xx.
                              items:
                                type: integer
                                minimum: 100
                                maximum: 599
                            format:
                              type: string
                              description: Leaves a response that is declared as JSON unparsed.
                              enum:
                              - text
                        notify:
                          type: object
                          description: Posts to a chat or a social network. The output is null.
                          required:
                          - urlFrom
                          - body
                          properties:
                            urlFrom:
                              type: object
                              description: The Apprise URL of one service, with its credentials.
                              required:
                              - secretKeyRef
                              properties:
                                secretKeyRef:
                                  type: object
                                  description: The Secret, and the key within it.
                                  required:
                                  - name
                                  - key
                                  properties:
                                    name:
                                      type: string
                                      description: The object, in the Run's namespace.
                                      maxLength: 253
                                    key:
                                      type: string
                                      description: The key within it.
                                    optional:
                                      type: boolean
                                      description: Leaves the variable unset when the object or key is missing.
                            title:
                              type: string
                              description: A title, where the service has them. It may hold expressions.
                            body:
                              type: string
                              description: Plain text, which may hold expressions.
                              minLength: 1
                        ai:
                          type: object
                          description: Asks a language model. The output is text, a value or a label.
                          required:
                          - endpoint
                          - model
                          - prompt
                          properties:
                            endpoint:
                              type: string
                              description: The base URL of an OpenAI-compatible API, with any query. Never interpolated.
                              minLength: 1
                            model:
                              type: string
                              description: The model's name, which may hold expressions.
                              minLength: 1
                            keyFrom:
                              type: object
                              description: The API key.
                              required:
                              - secretKeyRef
                              properties:
                                secretKeyRef:
                                  type: object
                                  description: The Secret, and the key within it.
                                  required:
                                  - name
                                  - key
                                  properties:
                                    name:
                                      type: string
                                      description: The object, in the Run's namespace.
                                      maxLength: 253
                                    key:
                                      type: string
                                      description: The key within it.
                                    optional:
                                      type: boolean
                                      description: Leaves the variable unset when the object or key is missing.
                            system:
                              type: string
                              description: Instructions, sent as the system message. It may hold expressions.
                            prompt:
                              type: string
                              description: The user's message, which may hold expressions.
                              minLength: 1
                            options:
                              type: object
                              description: More fields of the request, such as `temperature` or `max_tokens`.
                              x-kubernetes-preserve-unknown-fields: true
                            extract:
                              type: object
                              description: A JSON Schema. The output is a value that meets it.
                              x-kubernetes-preserve-unknown-fields: true
                            classify:
                              type: array
                              description: Labels. The output is one of them.
                              minItems: 2
                              items:
                                type: string
                            tools:
                              type: array
                              description: Workflows that the model may run before it answers.
                              minItems: 1
                              maxItems: 64
                              items:
                                type: string
                                maxLength: 253
                            maxTurns:
                              type: integer
                              description: 'With `tools`: how often the model may be asked. Default: 10.'
                              minimum: 1
                              maximum: 200
                        kubernetes:
                          type: object
                          description: Applies, creates, patches, deletes or gets an object, and waits for it.
                          required:
                          - action
                          - manifest
                          properties:
                            action:
                              type: string
                              description: What to do. Any but `get` makes the step side-effecting.
                              enum:
                              - apply
                              - create
                              - patch
                              - delete
                              - get
                            manifest:
                              description: One object, as a map that may hold expressions, or an expression that gives one. To `get` or `delete` it takes only `apiVersion`, `kind` and `metadata.name`.
                              x-kubernetes-preserve-unknown-fields: true
                            patchType:
                              type: string
                              description: How `patch` merges the manifest. By default `strategic`, or `merge` for a custom resource.
                              enum:
                              - strategic
                              - merge
                            operations:
                              description: 'For `patch`: a JSON Patch, as a list. The manifest then only names the object.'
                              x-kubernetes-preserve-unknown-fields: true
                            until:
                              type: string
                              description: An expression over `object`. The step waits until it is true.
                            failIf:
                              type: string
                              description: An expression over `object`. The step fails once it is true.
                        copy:
                          type: object
                          description: Fetches a file, which is its output, or puts one in a bucket of your own.
                          required:
                          - from
                          properties:
                            from:
                              description: 'Files, as `load` takes them, or a URL: s3://, gs://, az://, https:// or git+https://.'
                              x-kubernetes-preserve-unknown-fields: true
                            to:
                              type: string
                              description: A URL in a bucket. If it ends with /, a file keeps its name. Without it, the output is a file.
                            archive:
                              type: boolean
                              description: 'With `to`: writes one .tar.gz. Without: unpacks one.'
                            ref:
                              type: string
                              description: 'For git: a branch, a tag or a whole commit ID. By default HEAD.'
                            history:
                              type: boolean
                              description: 'For git: keeps `.git`, with every commit and tag.'
                            headers:
                              type: object
                              description: 'For a web server: headers, as in `http`.'
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                            auth:
                              type: object
                              description: 'For a web server or git: a credential from a Secret, as in `http`.'
                              properties:
                                bearer:
                                  type: object
                                  description: 'Sent as `Authorization: Bearer …`.'
                                  required:
                                  - secretKeyRef
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      description: The Secret, and the key within it.
                                      required:
                                      - name
                                      - key
                                      properties:
                                        name:
                                          type: string
                                          description: The object, in the Run's namespace.
                                          maxLength: 253
                                        key:
                                          type: string
                                          description: The key within it.
                                        optional:
                                          type: boolean
                                          description: Leaves the variable unset when the object or key is missing.
                                basic:
                                  type: object
                                  description: 'Sent as `Authorization: Basic …`.'
                                  required:
                                  - password
                                  properties:
                                    username:
                                      type: string
                                      description: The user's name, which may hold expressions.
                                    usernameFrom:
                                      type: object
                                      description: The user's name, instead of `username`.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                    password:
                                      type: object
                                      description: The password.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                header:
                                  type: object
                                  description: Sent in a header of your choice.
                                  required:
                                  - name
                                  - value
                                  properties:
                                    name:
                                      type: string
                                      description: The header, such as X-Api-Key.
                                    value:
                                      type: object
                                      description: Its value.
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                        workflow:
                          type: object
                          description: Runs another Workflow as a child Run, and has its output.
                          required:
                          - name
                          properties:
                            name:
                              type: string
                              description: The Workflow, in the Run's namespace. Never interpolated.
                              maxLength: 253
                            params:
                              type: object
                              description: Values for its parameters, which may hold expressions.
                              x-kubernetes-preserve-unknown-fields: true
                        value:
                          description: Any JSON with expressions in it. The engine computes it, with no Pod.
                          x-kubernetes-preserve-unknown-fields: true
                        switch:
                          type: object
                          description: Takes one of several cases. The output is that case's name.
                          required:
                          - cases
                          properties:
                            cases:
                              type: array
                              description: Tried in order.
                              minItems: 1
                              items:
                                type: object
                                required:
                                - name
                                - if
                                properties:
                                  name:
                                    type: string
                                    description: 'Steps follow this case with `needs: [STEP.CASE]`.'
                                    maxLength: 63
                                  if:
                                    description: The first case for which this is true is taken.
                                    x-kubernetes-preserve-unknown-fields: true
                            default:
                              type: string
                              description: Names the case that is taken when no other is.
                              maxLength: 63
                        loop:
                          type: object
                          description: Repeats its steps. The output is a list, in the order of the items.
                          required:
                          - steps
                          properties:
                            over:
                              description: A list, or an expression that gives one. The body sees each as `item`.
                              x-kubernetes-preserve-unknown-fields: true
                            count:
                              description: A number of iterations, or an expression that gives one.
                              x-kubernetes-preserve-unknown-fields: true
                            steps:
                              type: array
                              description: "The body: steps with the same fields as the workflow's own. Loops nest four deep."
                              minItems: 1
                              items:
                                type: object
                                required:
                                - name
                                properties:
                                  image:
                                    type: string
                                    minLength: 1
                                  env:
                                    type: object
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                  timeout:
                                    x-kubernetes-preserve-unknown-fields: true
                                  gracePeriod:
                                    x-kubernetes-preserve-unknown-fields: true
                                  retry:
                                    type: object
                                    properties:
                                      maxAttempts:
                                        x-kubernetes-int-or-string: true
                                      within:
                                        x-kubernetes-preserve-unknown-fields: true
                                      if:
                                        x-kubernetes-preserve-unknown-fields: true
                                      delay:
                                        x-kubernetes-preserve-unknown-fields: true
                                      factor:
                                        type: number
                                        minimum: 1
                                        maximum: 1000
                                      maxDelay:
                                        x-kubernetes-preserve-unknown-fields: true
                                      jitter:
                                        type: number
                                        minimum: 0
                                        maximum: 1
                                      maxLosses:
                                        x-kubernetes-int-or-string: true
                                      failOn:
                                        type: array
                                        items:
                                          type: integer
                                  pod:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  pool:
                                    type: string
                                    maxLength: 63
                                  concurrency:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                        minLength: 1
                                      limit:
                                        type: integer
                                        minimum: 1
                                        maximum: 10000
                                  rateLimit:
                                    type: object
                                    required:
                                    - limit
                                    properties:
                                      key:
                                        type: string
                                        minLength: 1
                                      limit:
                                        type: integer
                                        minimum: 1
                                        maximum: 100000
                                      per:
                                        x-kubernetes-preserve-unknown-fields: true
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                  load:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  save:
                                    type: object
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                  sideEffects:
                                    type: boolean
                                  name:
                                    type: string
                                    maxLength: 63
                                  needs:
                                    type: array
                                    items:
                                      type: string
                                  join:
                                    type: string
                                    enum:
                                    - all
                                    - any
                                    - noneFailed
                                    - always
                                  if:
                                    x-kubernetes-preserve-unknown-fields: true
                                  continueOnFailure:
                                    type: boolean
                                  run:
                                    type: object
                                    properties:
                                      script:
                                        type: string
                                      command:
                                        type: array
                                        minItems: 1
                                        items:
                                          type: string
                                      args:
                                        type: array
                                        items:
                                          type: string
                                      workingDir:
                                        type: string
                                        minLength: 1
                                      output:
                                        x-kubernetes-preserve-unknown-fields: true
                                      format:
                                        type: string
                                        enum:
                                        - text
                                        - json
                                  python:
                                    type: object
                                    properties:
                                      source:
                                        type: string
                                      handler:
                                        type: string
                                      code:
                                        x-kubernetes-preserve-unknown-fields: true
                                  http:
                                    type: object
                                    required:
                                    - url
                                    properties:
                                      url:
                                        type: string
                                        minLength: 1
                                      method:
                                        type: string
                                      query:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      headers:
                                        type: object
                                        additionalProperties:
                                          x-kubernetes-preserve-unknown-fields: true
                                      json:
                                        x-kubernetes-preserve-unknown-fields: true
                                      body:
                                        type: string
                                      auth:
                                        type: object
                                        properties:
                                          bearer:
                                            type: object
                                            required:
                                            - secretKeyRef
                                            properties:
                                              secretKeyRef:
                                                type: object
                                                required:
                                                - name
                                                - key
                                                properties:
                                                  name:
                                                    type: string
                                                    maxLength: 253
                                                  key:
                                                    type: string
                                                  optional:
                                                    type: boolean
                                          basic:
                                            type: object
                                            required:
                                            - password
                                            properties:
                                              username:
                                                type: string
                                              usernameFrom:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                              password:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                          header:
                                            type: object
                                            required:
                                            - name
                                            - value
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                      expect:
                                        type: array
                                        items:
                                          type: integer
                                          minimum: 100
                                          maximum: 599
                                      format:
                                        type: string
                                        enum:
                                        - text
                                  notify:
                                    type: object
                                    required:
                                    - urlFrom
                                    - body
                                    properties:
                                      urlFrom:
                                        type: object
                                        required:
                                        - secretKeyRef
                                        properties:
                                          secretKeyRef:
                                            type: object
                                            required:
                                            - name
                                            - key
                                            properties:
                                              name:
                                                type: string
                                                maxLength: 253
                                              key:
                                                type: string
                                              optional:
                                                type: boolean
                                      title:
                                        type: string
                                      body:
                                        type: string
                                        minLength: 1
                                  ai:
                                    type: object
                                    required:
                                    - endpoint
                                    - model
                                    - prompt
                                    properties:
                                      endpoint:
                                        type: string
                                        minLength: 1
                                      model:
                                        type: string
                                        minLength: 1
                                      keyFrom:
                                        type: object
                                        required:
                                        - secretKeyRef
                                        properties:
                                          secretKeyRef:
                                            type: object
                                            required:
                                            - name
                                            - key
                                            properties:
                                              name:
                                                type: string
                                                maxLength: 253
                                              key:
                                                type: string
                                              optional:
                                                type: boolean
                                      system:
                                        type: string
                                      prompt:
                                        type: string
                                        minLength: 1
                                      options:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      extract:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      classify:
                                        type: array
                                        minItems: 2
                                        items:
                                          type: string
                                      tools:
                                        type: array
                                        minItems: 1
                                        maxItems: 64
                                        items:
                                          type: string
                                          maxLength: 253
                                      maxTurns:
                                        type: integer
                                        minimum: 1
                                        maximum: 200
                                  kubernetes:
                                    type: object
                                    required:
                                    - action
                                    - manifest
                                    properties:
                                      action:
                                        type: string
                                        enum:
                                        - apply
                                        - create
                                        - patch
                                        - delete
                                        - get
                                      manifest:
                                        x-kubernetes-preserve-unknown-fields: true
                                      patchType:
                                        type: string
                                        enum:
                                        - strategic
                                        - merge
                                      operations:
                                        x-kubernetes-preserve-unknown-fields: true
                                      until:
                                        type: string
                                      failIf:
                                        type: string
                                  copy:
                                    type: object
                                    required:
                                    - from
                                    properties:
                                      from:
                                        x-kubernetes-preserve-unknown-fields: true
                                      to:
                                        type: string
                                      archive:
                                        type: boolean
                                      ref:
                                        type: string
                                      history:
                                        type: boolean
                                      headers:
                                        type: object
                                        additionalProperties:
                                          x-kubernetes-preserve-unknown-fields: true
                                      auth:
                                        type: object
                                        properties:
                                          bearer:
                                            type: object
                                            required:
                                            - secretKeyRef
                                            properties:
                                              secretKeyRef:
                                                type: object
                                                required:
                                                - name
                                                - key
                                                properties:
                                                  name:
                                                    type: string
                                                    maxLength: 253
                                                  key:
                                                    type: string
                                                  optional:
                                                    type: boolean
                                          basic:
                                            type: object
                                            required:
                                            - password
                                            properties:
                                              username:
                                                type: string
                                              usernameFrom:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                              password:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                          header:
                                            type: object
                                            required:
                                            - name
                                            - value
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: object
                                                required:
                                                - secretKeyRef
                                                properties:
                                                  secretKeyRef:
                                                    type: object
                                                    required:
                                                    - name
                                                    - key
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 253
                                                      key:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                  workflow:
                                    type: object
                                    required:
                                    - name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                      params:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                  value:
                                    x-kubernetes-preserve-unknown-fields: true
                                  switch:
                                    type: object
                                    required:
                                    - cases
                                    properties:
                                      cases:
                                        type: array
                                        minItems: 1
                                        items:
                                          type: object
                                          required:
                                          - name
                                          - if
                                          properties:
                                            name:
                                              type: string
                                              maxLength: 63
                                            if:
                                              x-kubernetes-preserve-unknown-fields: true
                                      default:
                                        type: string
                                        maxLength: 63
                                  loop:
                                    type: object
                                    required:
                                    - steps
                                    properties:
                                      over:
                                        x-kubernetes-preserve-unknown-fields: true
                                      count:
                                        x-kubernetes-preserve-unknown-fields: true
                                      steps:
                                        type: array
                                        minItems: 1
                                        items:
                                          type: object
                                          required:
                                          - name
                                          properties:
                                            image:
                                              type: string
                                              minLength: 1
                                            env:
                                              type: object
                                              additionalProperties:
                                                x-kubernetes-preserve-unknown-fields: true
                                            timeout:
                                              x-kubernetes-preserve-unknown-fields: true
                                            gracePeriod:
                                              x-kubernetes-preserve-unknown-fields: true
                                            retry:
                                              type: object
                                              properties:
                                                maxAttempts:
                                                  x-kubernetes-int-or-string: true
                                                within:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                if:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                delay:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                factor:
                                                  type: number
                                                  minimum: 1
                                                  maximum: 1000
                                                maxDelay:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                jitter:
                                                  type: number
                                                  minimum: 0
                                                  maximum: 1
                                                maxLosses:
                                                  x-kubernetes-int-or-string: true
                                                failOn:
                                                  type: array
                                                  items:
                                                    type: integer
                                            pod:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            pool:
                                              type: string
                                              maxLength: 63
                                            concurrency:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  minLength: 1
                                                limit:
                                                  type: integer
                                                  minimum: 1
                                                  maximum: 10000
                                            rateLimit:
                                              type: object
                                              required:
                                              - limit
                                              properties:
                                                key:
                                                  type: string
                                                  minLength: 1
                                                limit:
                                                  type: integer
                                                  minimum: 1
                                                  maximum: 100000
                                                per:
                                                  x-kubernetes-preserve-unknown-fields: true
                                            input:
                                              x-kubernetes-preserve-unknown-fields: true
                                            load:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            save:
                                              type: object
                                              additionalProperties:
                                                x-kubernetes-preserve-unknown-fields: true
                                            sideEffects:
                                              type: boolean
                                            name:
                                              type: string
                                              maxLength: 63
                                            needs:
                                              type: array
                                              items:
                                                type: string
                                            join:
                                              type: string
                                              enum:
                                              - all
                                              - any
                                              - noneFailed
                                              - always
                                            if:
                                              x-kubernetes-preserve-unknown-fields: true
                                            continueOnFailure:
                                              type: boolean
                                            run:
                                              type: object
                                              properties:
                                                script:
                                                  type: string
                                                command:
                                                  type: array
                                                  minItems: 1
                                                  items:
                                                    type: string
                                                args:
                                                  type: array
                                                  items:
                                                    type: string
                                                workingDir:
                                                  type: string
                                                  minLength: 1
                                                output:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                format:
                                                  type: string
                                                  enum:
                                                  - text
                                                  - json
                                            python:
                                              type: object
                                              properties:
                                                source:
                                                  type: string
                                                handler:
                                                  type: string
                                                code:
                                                  x-kubernetes-preserve-unknown-fields: true
                                            http:
                                              type: object
                                              required:
                                              - url
                                              properties:
                                                url:
                                                  type: string
                                                  minLength: 1
                                                method:
                                                  type: string
                                                query:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                headers:
                                                  type: object
                                                  additionalProperties:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                json:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                body:
                                                  type: string
                                                auth:
                                                  type: object
                                                  properties:
                                                    bearer:
                                                      type: object
                                                      required:
                                                      - secretKeyRef
                                                      properties:
                                                        secretKeyRef:
                                                          type: object
                                                          required:
                                                          - name
                                                          - key
                                                          properties:
                                                            name:
                                                              type: string
                                                              maxLength: 253
                                                            key:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                    basic:
                                                      type: object
                                                      required:
                                                      - password
                                                      properties:
                                                        username:
                                                          type: string
                                                        usernameFrom:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                        password:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                    header:
                                                      type: object
                                                      required:
                                                      - name
                                                      - value
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                expect:
                                                  type: array
                                                  items:
                                                    type: integer
                                                    minimum: 100
                                                    maximum: 599
                                                format:
                                                  type: string
                                                  enum:
                                                  - text
                                            notify:
                                              type: object
                                              required:
                                              - urlFrom
                                              - body
                                              properties:
                                                urlFrom:
                                                  type: object
                                                  required:
                                                  - secretKeyRef
                                                  properties:
                                                    secretKeyRef:
                                                      type: object
                                                      required:
                                                      - name
                                                      - key
                                                      properties:
                                                        name:
                                                          type: string
                                                          maxLength: 253
                                                        key:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                title:
                                                  type: string
                                                body:
                                                  type: string
                                                  minLength: 1
                                            ai:
                                              type: object
                                              required:
                                              - endpoint
                                              - model
                                              - prompt
                                              properties:
                                                endpoint:
                                                  type: string
                                                  minLength: 1
                                                model:
                                                  type: string
                                                  minLength: 1
                                                keyFrom:
                                                  type: object
                                                  required:
                                                  - secretKeyRef
                                                  properties:
                                                    secretKeyRef:
                                                      type: object
                                                      required:
                                                      - name
                                                      - key
                                                      properties:
                                                        name:
                                                          type: string
                                                          maxLength: 253
                                                        key:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                system:
                                                  type: string
                                                prompt:
                                                  type: string
                                                  minLength: 1
                                                options:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                extract:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                classify:
                                                  type: array
                                                  minItems: 2
                                                  items:
                                                    type: string
                                                tools:
                                                  type: array
                                                  minItems: 1
                                                  maxItems: 64
                                                  items:
                                                    type: string
                                                    maxLength: 253
                                                maxTurns:
                                                  type: integer
                                                  minimum: 1
                                                  maximum: 200
                                            kubernetes:
                                              type: object
                                              required:
                                              - action
                                              - manifest
                                              properties:
                                                action:
                                                  type: string
                                                  enum:
                                                  - apply
                                                  - create
                                                  - patch
                                                  - delete
                                                  - get
                                                manifest:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                patchType:
                                                  type: string
                                                  enum:
                                                  - strategic
                                                  - merge
                                                operations:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                until:
                                                  type: string
                                                failIf:
                                                  type: string
                                            copy:
                                              type: object
                                              required:
                                              - from
                                              properties:
                                                from:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                to:
                                                  type: string
                                                archive:
                                                  type: boolean
                                                ref:
                                                  type: string
                                                history:
                                                  type: boolean
                                                headers:
                                                  type: object
                                                  additionalProperties:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                auth:
                                                  type: object
                                                  properties:
                                                    bearer:
                                                      type: object
                                                      required:
                                                      - secretKeyRef
                                                      properties:
                                                        secretKeyRef:
                                                          type: object
                                                          required:
                                                          - name
                                                          - key
                                                          properties:
                                                            name:
                                                              type: string
                                                              maxLength: 253
                                                            key:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                    basic:
                                                      type: object
                                                      required:
                                                      - password
                                                      properties:
                                                        username:
                                                          type: string
                                                        usernameFrom:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                        password:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                    header:
                                                      type: object
                                                      required:
                                                      - name
                                                      - value
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: object
                                                          required:
                                                          - secretKeyRef
                                                          properties:
                                                            secretKeyRef:
                                                              type: object
                                                              required:
                                                              - name
                                                              - key
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 253
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                            workflow:
                                              type: object
                                              required:
                                              - name
                                              properties:
                                                name:
                                                  type: string
                                                  maxLength: 253
                                                params:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                            value:
                                              x-kubernetes-preserve-unknown-fields: true
                                            switch:
                                              type: object
                                              required:
                                              - cases
                                              properties:
                                                cases:
                                                  type: array
                                                  minItems: 1
                                                  items:
                                                    type: object
                                                    required:
                                                    - name
                                                    - if
                                                    properties:
                                                      name:
                                                        type: string
                                                        maxLength: 63
                                                      if:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                default:
                                                  type: string
                                                  maxLength: 63
                                            loop:
                                              type: object
                                              required:
                                              - steps
                                              properties:
                                                over:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                count:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                steps:
                                                  type: array
                                                  minItems: 1
                                                  items:
                                                    type: object
                                                    required:
                                                    - name
                                                    properties:
                                                      image:
                                                        type: string
                                                        minLength: 1
                                                      env:
                                                        type: object
                                                        additionalProperties:
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      timeout:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      gracePeriod:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      retry:
                                                        type: object
                                                        properties:
                                                          maxAttempts:
                                                            x-kubernetes-int-or-string: true
                                                          within:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          if:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          delay:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          factor:
                                                            type: number
                                                            minimum: 1
                                                            maximum: 1000
                                                          maxDelay:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          jitter:
                                                            type: number
                                                            minimum: 0
                                                            maximum: 1
                                                          maxLosses:
                                                            x-kubernetes-int-or-string: true
                                                          failOn:
                                                            type: array
                                                            items:
                                                              type: integer
                                                      pod:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      pool:
                                                        type: string
                                                        maxLength: 63
                                                      concurrency:
                                                        type: object
                                                        properties:
                                                          key:
                                                            type: string
                                                            minLength: 1
                                                          limit:
                                                            type: integer
                                                            minimum: 1
                                                            maximum: 10000
                                                      rateLimit:
                                                        type: object
                                                        required:
                                                        - limit
                                                        properties:
                                                          key:
                                                            type: string
                                                            minLength: 1
                                                          limit:
                                                            type: integer
                                                            minimum: 1
                                                            maximum: 100000
                                                          per:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      input:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      load:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      save:
                                                        type: object
                                                        additionalProperties:
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      sideEffects:
                                                        type: boolean
                                                      name:
                                                        type: string
                                                        maxLength: 63
                                                      needs:
                                                        type: array
                                                        items:
                                                          type: string
                                                      join:
                                                        type: string
                                                        enum:
                                                        - all
                                                        - any
                                                        - noneFailed
                                                        - always
                                                      if:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      continueOnFailure:
                                                        type: boolean
                                                      run:
                                                        type: object
                                                        properties:
                                                          script:
                                                            type: string
                                                          command:
                                                            type: array
                                                            minItems: 1
                                                            items:
                                                              type: string
                                                          args:
                                                            type: array
                                                            items:
                                                              type: string
                                                          workingDir:
                                                            type: string
                                                            minLength: 1
                                                          output:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          format:
                                                            type: string
                                                            enum:
                                                            - text
                                                            - json
                                                      python:
                                                        type: object
                                                        properties:
                                                          source:
                                                            type: string
                                                          handler:
                                                            type: string
                                                          code:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      http:
                                                        type: object
                                                        required:
                                                        - url
                                                        properties:
                                                          url:
                                                            type: string
                                                            minLength: 1
                                                          method:
                                                            type: string
                                                          query:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          headers:
                                                            type: object
                                                            additionalProperties:
                                                              x-kubernetes-preserve-unknown-fields: true
                                                          json:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          body:
                                                            type: string
                                                          auth:
                                                            type: object
                                                            properties:
                                                              bearer:
                                                                type: object
                                                                required:
                                                                - secretKeyRef
                                                                properties:
                                                                  secretKeyRef:
                                                                    type: object
                                                                    required:
                                                                    - name
                                                                    - key
                                                                    properties:
                                                                      name:
                                                                        type: string
                                                                        maxLength: 253
                                                                      key:
                                                                        type: string
                                                                      optional:
                                                                        type: boolean
                                                              basic:
                                                                type: object
                                                                required:
                                                                - password
                                                                properties:
                                                                  username:
                                                                    type: string
                                                                  usernameFrom:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                                  password:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                              header:
                                                                type: object
                                                                required:
                                                                - name
                                                                - value
                                                                properties:
                                                                  name:
                                                                    type: string
                                                                  value:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                          expect:
                                                            type: array
                                                            items:
                                                              type: integer
                                                              minimum: 100
                                                              maximum: 599
                                                          format:
                                                            type: string
                                                            enum:
                                                            - text
                                                      notify:
                                                        type: object
                                                        required:
                                                        - urlFrom
                                                        - body
                                                        properties:
                                                          urlFrom:
                                                            type: object
                                                            required:
                                                            - secretKeyRef
                                                            properties:
                                                              secretKeyRef:
                                                                type: object
                                                                required:
                                                                - name
                                                                - key
                                                                properties:
                                                                  name:
                                                                    type: string
                                                                    maxLength: 253
                                                                  key:
                                                                    type: string
                                                                  optional:
                                                                    type: boolean
                                                          title:
                                                            type: string
                                                          body:
                                                            type: string
                                                            minLength: 1
                                                      ai:
                                                        type: object
                                                        required:
                                                        - endpoint
                                                        - model
                                                        - prompt
                                                        properties:
                                                          endpoint:
                                                            type: string
                                                            minLength: 1
                                                          model:
                                                            type: string
                                                            minLength: 1
                                                          keyFrom:
                                                            type: object
                                                            required:
                                                            - secretKeyRef
                                                            properties:
                                                              secretKeyRef:
                                                                type: object
                                                                required:
                                                                - name
                                                                - key
                                                                properties:
                                                                  name:
                                                                    type: string
                                                                    maxLength: 253
                                                                  key:
                                                                    type: string
                                                                  optional:
                                                                    type: boolean
                                                          system:
                                                            type: string
                                                          prompt:
                                                            type: string
                                                            minLength: 1
                                                          options:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          extract:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          classify:
                                                            type: array
                                                            minItems: 2
                                                            items:
                                                              type: string
                                                          tools:
                                                            type: array
                                                            minItems: 1
                                                            maxItems: 64
                                                            items:
                                                              type: string
                                                              maxLength: 253
                                                          maxTurns:
                                                            type: integer
                                                            minimum: 1
                                                            maximum: 200
                                                      kubernetes:
                                                        type: object
                                                        required:
                                                        - action
                                                        - manifest
                                                        properties:
                                                          action:
                                                            type: string
                                                            enum:
                                                            - apply
                                                            - create
                                                            - patch
                                                            - delete
                                                            - get
                                                          manifest:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          patchType:
                                                            type: string
                                                            enum:
                                                            - strategic
                                                            - merge
                                                          operations:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          until:
                                                            type: string
                                                          failIf:
                                                            type: string
                                                      copy:
                                                        type: object
                                                        required:
                                                        - from
                                                        properties:
                                                          from:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          to:
                                                            type: string
                                                          archive:
                                                            type: boolean
                                                          ref:
                                                            type: string
                                                          history:
                                                            type: boolean
                                                          headers:
                                                            type: object
                                                            additionalProperties:
                                                              x-kubernetes-preserve-unknown-fields: true
                                                          auth:
                                                            type: object
                                                            properties:
                                                              bearer:
                                                                type: object
                                                                required:
                                                                - secretKeyRef
                                                                properties:
                                                                  secretKeyRef:
                                                                    type: object
                                                                    required:
                                                                    - name
                                                                    - key
                                                                    properties:
                                                                      name:
                                                                        type: string
                                                                        maxLength: 253
                                                                      key:
                                                                        type: string
                                                                      optional:
                                                                        type: boolean
                                                              basic:
                                                                type: object
                                                                required:
                                                                - password
                                                                properties:
                                                                  username:
                                                                    type: string
                                                                  usernameFrom:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                                  password:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                              header:
                                                                type: object
                                                                required:
                                                                - name
                                                                - value
                                                                properties:
                                                                  name:
                                                                    type: string
                                                                  value:
                                                                    type: object
                                                                    required:
                                                                    - secretKeyRef
                                                                    properties:
                                                                      secretKeyRef:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - key
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 253
                                                                          key:
                                                                            type: string
                                                                          optional:
                                                                            type: boolean
                                                      workflow:
                                                        type: object
                                                        required:
                                                        - name
                                                        properties:
                                                          name:
                                                            type: string
                                                            maxLength: 253
                                                          params:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      value:
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      switch:
                                                        type: object
                                                        required:
                                                        - cases
                                                        properties:
                                                          cases:
                                                            type: array
                                                            minItems: 1
                                                            items:
                                                              type: object
                                                              required:
                                                              - name
                                                              - if
                                                              properties:
                                                                name:
                                                                  type: string
                                                                  maxLength: 63
                                                                if:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                          default:
                                                            type: string
                                                            maxLength: 63
                                                      loop:
                                                        type: object
                                                        required:
                                                        - steps
                                                        properties:
                                                          over:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          count:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          steps:
                                                            type: array
                                                            minItems: 1
                                                            items:
                                                              type: object
                                                              required:
                                                              - name
                                                              properties:
                                                                image:
                                                                  type: string
                                                                  minLength: 1
                                                                env:
                                                                  type: object
                                                                  additionalProperties:
                                                                    x-kubernetes-preserve-unknown-fields: true
                                                                timeout:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                gracePeriod:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                retry:
                                                                  type: object
                                                                  properties:
                                                                    maxAttempts:
                                                                      x-kubernetes-int-or-string: true
                                                                    within:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    if:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    delay:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    factor:
                                                                      type: number
                                                                      minimum: 1
                                                                      maximum: 1000
                                                                    maxDelay:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    jitter:
                                                                      type: number
                                                                      minimum: 0
                                                                      maximum: 1
                                                                    maxLosses:
                                                                      x-kubernetes-int-or-string: true
                                                                    failOn:
                                                                      type: array
                                                                      items:
                                                                        type: integer
                                                                pod:
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                pool:
                                                                  type: string
                                                                  maxLength: 63
                                                                concurrency:
                                                                  type: object
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                      minLength: 1
                                                                    limit:
                                                                      type: integer
                                                                      minimum: 1
                                                                      maximum: 10000
                                                                rateLimit:
                                                                  type: object
                                                                  required:
                                                                  - limit
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                      minLength: 1
                                                                    limit:
                                                                      type: integer
                                                                      minimum: 1
                                                                      maximum: 100000
                                                                    per:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                input:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                load:
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                save:
                                                                  type: object
                                                                  additionalProperties:
                                                                    x-kubernetes-preserve-unknown-fields: true
                                                                sideEffects:
                                                                  type: boolean
                                                                name:
                                                                  type: string
                                                                  maxLength: 63
                                                                needs:
                                                                  type: array
                                                                  items:
                                                                    type: string
                                                                join:
                                                                  type: string
                                                                  enum:
                                                                  - all
                                                                  - any
                                                                  - noneFailed
                                                                  - always
                                                                if:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                continueOnFailure:
                                                                  type: boolean
                                                                run:
                                                                  type: object
                                                                  properties:
                                                                    script:
                                                                      type: string
                                                                    command:
                                                                      type: array
                                                                      minItems: 1
                                                                      items:
                                                                        type: string
                                                                    args:
                                                                      type: array
                                                                      items:
                                                                        type: string
                                                                    workingDir:
                                                                      type: string
                                                                      minLength: 1
                                                                    output:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    format:
                                                                      type: string
                                                                      enum:
                                                                      - text
                                                                      - json
                                                                python:
                                                                  type: object
                                                                  properties:
                                                                    source:
                                                                      type: string
                                                                    handler:
                                                                      type: string
                                                                    code:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                http:
                                                                  type: object
                                                                  required:
                                                                  - url
                                                                  properties:
                                                                    url:
                                                                      type: string
                                                                      minLength: 1
                                                                    method:
                                                                      type: string
                                                                    query:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    headers:
                                                                      type: object
                                                                      additionalProperties:
                                                                        x-kubernetes-preserve-unknown-fields: true
                                                                    json:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    body:
                                                                      type: string
                                                                    auth:
                                                                      type: object
                                                                      properties:
                                                                        bearer:
                                                                          type: object
                                                                          required:
                                                                          - secretKeyRef
                                                                          properties:
                                                                            secretKeyRef:
                                                                              type: object
                                                                              required:
                                                                              - name
                                                                              - key
                                                                              properties:
                                                                                name:
                                                                                  type: string
                                                                                  maxLength: 253
                                                                                key:
                                                                                  type: string
                                                                                optional:
                                                                                  type: boolean
                                                                        basic:
                                                                          type: object
                                                                          required:
                                                                          - password
                                                                          properties:
                                                                            username:
                                                                              type: string
                                                                            usernameFrom:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                            password:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                        header:
                                                                          type: object
                                                                          required:
                                                                          - name
                                                                          - value
                                                                          properties:
                                                                            name:
                                                                              type: string
                                                                            value:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                    expect:
                                                                      type: array
                                                                      items:
                                                                        type: integer
                                                                        minimum: 100
                                                                        maximum: 599
                                                                    format:
                                                                      type: string
                                                                      enum:
                                                                      - text
                                                                notify:
                                                                  type: object
                                                                  required:
                                                                  - urlFrom
                                                                  - body
                                                                  properties:
                                                                    urlFrom:
                                                                      type: object
                                                                      required:
                                                                      - secretKeyRef
                                                                      properties:
                                                                        secretKeyRef:
                                                                          type: object
                                                                          required:
                                                                          - name
                                                                          - key
                                                                          properties:
                                                                            name:
                                                                              type: string
                                                                              maxLength: 253
                                                                            key:
                                                                              type: string
                                                                            optional:
                                                                              type: boolean
                                                                    title:
                                                                      type: string
                                                                    body:
                                                                      type: string
                                                                      minLength: 1
                                                                ai:
                                                                  type: object
                                                                  required:
                                                                  - endpoint
                                                                  - model
                                                                  - prompt
                                                                  properties:
                                                                    endpoint:
                                                                      type: string
                                                                      minLength: 1
                                                                    model:
                                                                      type: string
                                                                      minLength: 1
                                                                    keyFrom:
                                                                      type: object
                                                                      required:
                                                                      - secretKeyRef
                                                                      properties:
                                                                        secretKeyRef:
                                                                          type: object
                                                                          required:
                                                                          - name
                                                                          - key
                                                                          properties:
                                                                            name:
                                                                              type: string
                                                                              maxLength: 253
                                                                            key:
                                                                              type: string
                                                                            optional:
                                                                              type: boolean
                                                                    system:
                                                                      type: string
                                                                    prompt:
                                                                      type: string
                                                                      minLength: 1
                                                                    options:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    extract:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    classify:
                                                                      type: array
                                                                      minItems: 2
                                                                      items:
                                                                        type: string
                                                                    tools:
                                                                      type: array
                                                                      minItems: 1
                                                                      maxItems: 64
                                                                      items:
                                                                        type: string
                                                                        maxLength: 253
                                                                    maxTurns:
                                                                      type: integer
                                                                      minimum: 1
                                                                      maximum: 200
                                                                kubernetes:
                                                                  type: object
                                                                  required:
                                                                  - action
                                                                  - manifest
                                                                  properties:
                                                                    action:
                                                                      type: string
                                                                      enum:
                                                                      - apply
                                                                      - create
                                                                      - patch
                                                                      - delete
                                                                      - get
                                                                    manifest:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    patchType:
                                                                      type: string
                                                                      enum:
                                                                      - strategic
                                                                      - merge
                                                                    operations:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    until:
                                                                      type: string
                                                                    failIf:
                                                                      type: string
                                                                copy:
                                                                  type: object
                                                                  required:
                                                                  - from
                                                                  properties:
                                                                    from:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    to:
                                                                      type: string
                                                                    archive:
                                                                      type: boolean
                                                                    ref:
                                                                      type: string
                                                                    history:
                                                                      type: boolean
                                                                    headers:
                                                                      type: object
                                                                      additionalProperties:
                                                                        x-kubernetes-preserve-unknown-fields: true
                                                                    auth:
                                                                      type: object
                                                                      properties:
                                                                        bearer:
                                                                          type: object
                                                                          required:
                                                                          - secretKeyRef
                                                                          properties:
                                                                            secretKeyRef:
                                                                              type: object
                                                                              required:
                                                                              - name
                                                                              - key
                                                                              properties:
                                                                                name:
                                                                                  type: string
                                                                                  maxLength: 253
                                                                                key:
                                                                                  type: string
                                                                                optional:
                                                                                  type: boolean
                                                                        basic:
                                                                          type: object
                                                                          required:
                                                                          - password
                                                                          properties:
                                                                            username:
                                                                              type: string
                                                                            usernameFrom:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                            password:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                        header:
                                                                          type: object
                                                                          required:
                                                                          - name
                                                                          - value
                                                                          properties:
                                                                            name:
                                                                              type: string
                                                                            value:
                                                                              type: object
                                                                              required:
                                                                              - secretKeyRef
                                                                              properties:
                                                                                secretKeyRef:
                                                                                  type: object
                                                                                  required:
                                                                                  - name
                                                                                  - key
                                                                                  properties:
                                                                                    name:
                                                                                      type: string
                                                                                      maxLength: 253
                                                                                    key:
                                                                                      type: string
                                                                                    optional:
                                                                                      type: boolean
                                                                workflow:
                                                                  type: object
                                                                  required:
                                                                  - name
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                      maxLength: 253
                                                                    params:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                value:
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                switch:
                                                                  type: object
                                                                  required:
                                                                  - cases
                                                                  properties:
                                                                    cases:
                                                                      type: array
                                                                      minItems: 1
                                                                      items:
                                                                        type: object
                                                                        required:
                                                                        - name
                                                                        - if
                                                                        properties:
                                                                          name:
                                                                            type: string
                                                                            maxLength: 63
                                                                          if:
                                                                            x-kubernetes-preserve-unknown-fields: true
                                                                    default:
                                                                      type: string
                                                                      maxLength: 63
                                                                uses:
                                                                  type: object
                                                                  required:
                                                                  - name
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                      maxLength: 253
                                                                    cluster:
                                                                      type: boolean
                                                                    params:
                                                                      type: object
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                wait:
                                                                  type: object
                                                                  properties:
                                                                    for:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                    until:
                                                                      type: string
                                                                    signal:
                                                                      type: string
                                                                    approvers:
                                                                      type: object
                                                                      properties:
                                                                        users:
                                                                          type: array
                                                                          items:
                                                                            type: string
                                                                        groups:
                                                                          type: array
                                                                          items:
                                                                            type: string
                                                                fail:
                                                                  type: string
                                                                  minLength: 1
                                                                cache:
                                                                  type: object
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                      minLength: 1
                                                                    ttl:
                                                                      x-kubernetes-preserve-unknown-fields: true
                                                                parallelism:
                                                                  x-kubernetes-int-or-string: true
                                                                undo:
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                          parallelism:
                                                            x-kubernetes-int-or-string: true
                                                          until:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          maxFailures:
                                                            type: integer
                                                            minimum: 0
                                                            maximum: 100000
                                                          failFast:
                                                            type: boolean
                                                          output:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      uses:
                                                        type: object
                                                        required:
                                                        - name
                                                        properties:
                                                          name:
                                                            type: string
                                                            maxLength: 253
                                                          cluster:
                                                            type: boolean
                                                          params:
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      wait:
                                                        type: object
                                                        properties:
                                                          for:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          until:
                                                            type: string
                                                          signal:
                                                            type: string
                                                          approvers:
                                                            type: object
                                                            properties:
                                                              users:
                                                                type: array
                                                                items:
                                                                  type: string
                                                              groups:
                                                                type: array
                                                                items:
                                                                  type: string
                                                      fail:
                                                        type: string
                                                        minLength: 1
                                                      cache:
                                                        type: object
                                                        properties:
                                                          key:
                                                            type: string
                                                            minLength: 1
                                                          ttl:
                                                            x-kubernetes-preserve-unknown-fields: true
                                                      parallelism:
                                                        x-kubernetes-int-or-string: true
                                                      undo:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                parallelism:
                                                  x-kubernetes-int-or-string: true
                                                until:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                maxFailures:
                                                  type: integer
                                                  minimum: 0
                                                  maximum: 100000
                                                failFast:
                                                  type: boolean
                                                output:
                                                  x-kubernetes-preserve-unknown-fields: true
                                            uses:
                                              type: object
                                              required:
                                              - name
                                              properties:
                                                name:
                                                  type: string
                                                  maxLength: 253
                                                cluster:
                                                  type: boolean
                                                params:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                            wait:
                                              type: object
                                              properties:
                                                for:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                until:
                                                  type: string
                                                signal:
                                                  type: string
                                                approvers:
                                                  type: object
                                                  properties:
                                                    users:
                                                      type: array
                                                      items:
                                                        type: string
                                                    groups:
                                                      type: array
                                                      items:
                                                        type: string
                                            fail:
                                              type: string
                                              minLength: 1
                                            cache:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  minLength: 1
                                                ttl:
                                                  x-kubernetes-preserve-unknown-fields: true
                                            parallelism:
                                              x-kubernetes-int-or-string: true
                                            undo:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                      parallelism:
                                        x-kubernetes-int-or-string: true
                                      until:
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxFailures:
                                        type: integer
                                        minimum: 0
                                        maximum: 100000
                                      failFast:
                                        type: boolean
                                      output:
                                        x-kubernetes-preserve-unknown-fields: true
                                  uses:
                                    type: object
                                    required:
                                    - name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                      cluster:
                                        type: boolean
                                      params:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                  wait:
                                    type: object
                                    properties:
                                      for:
                                        x-kubernetes-preserve-unknown-fields: true
                                      until:
                                        type: string
                                      signal:
                                        type: string
                                      approvers:
                                        type: object
                                        properties:
                                          users:
                                            type: array
                                            items:
                                              type: string
                                          groups:
                                            type: array
                                            items:
                                              type: string
                                  fail:
                                    type: string
                                    minLength: 1
                                  cache:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                        minLength: 1
                                      ttl:
                                        x-kubernetes-preserve-unknown-fields: true
                                  parallelism:
                                    x-kubernetes-int-or-string: true
                                  undo:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                            parallelism:
                              description: 'How many iterations may be under way at once. Default: 1.'
                              x-kubernetes-int-or-string: true
                            until:
                              description: Checked after each iteration. When true, no other begins.
                              x-kubernetes-preserve-unknown-fields: true
                            maxFailures:
                              type: integer
                              description: How many iterations may fail. The output of each is null.
                              minimum: 0
                              maximum: 100000
                            failFast:
                              type: boolean
                              description: With false, every iteration runs to its end before the loop fails.
                            output:
                              description: The output of one iteration. By default that of the body's last step.
                              x-kubernetes-preserve-unknown-fields: true
                        uses:
                          type: object
                          description: Inlines the steps of another Workflow in this run, as a group, and has its output.
                          required:
                          - name
                          properties:
                            name:
                              type: string
                              description: The Workflow, in the Run's namespace. Never interpolated.
                              maxLength: 253
                            cluster:
                              type: boolean
                              description: Whether `name` is that of a ClusterWorkflow instead.
                            params:
                              type: object
                              description: Values for its parameters, which may hold expressions.
                              x-kubernetes-preserve-unknown-fields: true
                        wait:
                          type: object
                          description: Waits, with no Pod, for whichever comes first. The output is the signal's payload, or null.
                          properties:
                            for:
                              description: A duration, or an expression that gives one.
                              x-kubernetes-preserve-unknown-fields: true
                            until:
                              type: string
                              description: A time such as `2030-01-31T09:00:00Z`, which may hold expressions.
                            signal:
                              type: string
                              description: The name of a signal, which may hold expressions.
                            approvers:
                              type: object
                              description: Only their signal counts, through the API and while the wait is open. Never the submitter's.
                              properties:
                                users:
                                  type: array
                                  description: Names as Kubernetes knows them. `kubectl auth whoami` shows yours.
                                  items:
                                    type: string
                                groups:
                                  type: array
                                  description: Groups, any member of which may approve.
                                  items:
                                    type: string
                        fail:
                          type: string
                          description: Ends the run as FAILED with this reason, which may hold expressions. No dead letter.
                          minLength: 1
                        cache:
                          type: object
                          description: Reuses the output of an earlier success of this same step.
                          properties:
                            key:
                              type: string
                              description: All that the output depends on, in place of what its expressions came to.
                              minLength: 1
                            ttl:
                              description: How long an output is reused. By default while it is stored.
                              x-kubernetes-preserve-unknown-fields: true
                        parallelism:
                          description: 'Beside `uses`: how many tasks of the group may have or await a worker at once.'
                          x-kubernetes-int-or-string: true
                        undo:
                          type: object
                          description: Reverses this step if the run fails, times out or is cancelled.
                          properties:
                            image:
                              type: string
                              description: Any image. By default Perdure's worker image, which has sh and Python.
                              minLength: 1
                            env:
                              type: object
                              description: 'Variables: a value, `{secretKeyRef: {name, key}}`, `{configMapKeyRef: {name, key}}`, `{fieldRef: {fieldPath}}` or `{resourceFieldRef: {resource, divisor}}`. `mask: true` or `false` beside a `secretKeyRef` says whether its value is confidential.'
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                            timeout:
                              description: How long one attempt may run, from its start. 5m for `http` and `notify`, else none.
                              x-kubernetes-preserve-unknown-fields: true
                            gracePeriod:
                              description: 'How long an attempt that is being stopped has between SIGTERM and SIGKILL. Default: 10s.'
                              x-kubernetes-preserve-unknown-fields: true
                            retry:
                              type: object
                              description: How failures and lost workers are retried.
                              properties:
                                maxAttempts:
                                  description: 'The task is dead after this many failures. With `within`, there is by default no such limit. Default: 4.'
                                  x-kubernetes-int-or-string: true
                                within:
                                  description: How long all attempts and pauses may take, from the first start.
                                  x-kubernetes-preserve-unknown-fields: true
                                if:
                                  description: Retries only if this is true. It may read `error`, with `reason`, `message`, `exitCode` and `response`.
                                  x-kubernetes-preserve-unknown-fields: true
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
                                  description: 'How many lost workers the task survives. Losses are not failures. Default: 5.'
                                  x-kubernetes-int-or-string: true
                                failOn:
                                  type: array
                                  description: Exit codes that are never retried.
                                  items:
                                    type: integer
                            pod:
                              type: object
                              description: Settings of the attempt's Pod. Resources, scheduling, labels and annotations may be expressions.
                              properties:
                                startTimeout:
                                  description: 'How long a Pod may be held up by its image, a sidecar, or an object that it names and lacks. If you set it, it also limits the wait for quota, for a node, and for a volume that is in use. Default: 300s.'
                                  x-kubernetes-preserve-unknown-fields: true
                                startAhead:
                                  type: boolean
                                  description: 'Whether the Pod starts while the steps before it run. By default it does if none of them could change it: in the worker image or one named by digest, with no Secret, ConfigMap, volume or sidecar.'
                                resources:
                                  type: object
                                  description: Requests and limits of the step's container. By default the installation's.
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
                                schedulerName:
                                  type: string
                                  description: A scheduler other than the default.
                                  maxLength: 253
                                resourceClaims:
                                  type: array
                                  description: Devices that `resources.claims` can name.
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                hostAliases:
                                  type: array
                                  description: Entries for /etc/hosts.
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                dnsPolicy:
                                  type: string
                                  description: Whose DNS it uses.
                                  enum:
                                  - ClusterFirst
                                  - Default
                                  - None
                                dnsConfig:
                                  type: object
                                  description: Further name servers, domains and options.
                                  x-kubernetes-preserve-unknown-fields: true
                                volumes:
                                  type: array
                                  description: Volumes to mount.
                                  items:
                                    type: object
                                    description: The kinds of volume that the `restricted` Pod Security level allows.
                                    required:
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
                                      workspace:
                                        type: object
                                        description: The run's workspace, to mount at a path of your own.
                                        properties:
                                          subPath:
                                            type: string
                                            description: A folder in the workspace, in place of the whole.
                                      mask:
                                        type: boolean
                                        description: Whether all or none of its Secrets' values are confidential. By default each key decides.
                                volumeMounts:
                                  type: array
                                  description: Where the volumes appear in the step's container.
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                envFrom:
                                  type: array
                                  description: Whole Secrets or ConfigMaps as variables. An entry with a `secretRef` may also have `mask`.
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
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                                serviceAccountName:
                                  type: string
                                  description: Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted.
                                  maxLength: 253
                                securityContext:
                                  type: object
                                  description: "Overrides, field by field, the default: the image's user or else 65532, and `fsGroup` 65532."
                                  properties:
                                    runAsUser:
                                      type: integer
                                      description: The user. Root keeps the runtime's usual capabilities.
                                      minimum: 0
                                    runAsGroup:
                                      type: integer
                                      description: The group.
                                      minimum: 0
                                    runAsNonRoot:
                                      type: boolean
                                      description: Whether root is refused. It is, unless `runAsUser` is 0.
                                    fsGroup:
                                      type: integer
                                      description: The group that owns the volumes.
                                      minimum: 0
                                    fsGroupChangePolicy:
                                      type: string
                                      description: When a volume's files are given to that group.
                                      enum:
                                      - Always
                                      - OnRootMismatch
                                    supplementalGroups:
                                      type: array
                                      description: Further groups.
                                      items:
                                        type: integer
                                    seccompProfile:
                                      type: object
                                      description: Which system calls are allowed.
                                      required:
                                      - type
                                      properties:
                                        type:
                                          type: string
                                          description: The runtime's profile, or one on the node.
                                          enum:
                                          - RuntimeDefault
                                          - Localhost
                                        localhostProfile:
                                          type: string
                                          description: Which of the node's profiles.
                                    appArmorProfile:
                                      type: object
                                      description: The AppArmor profile.
                                      required:
                                      - type
                                      properties:
                                        type:
                                          type: string
                                          description: The runtime's profile, or one on the node.
                                          enum:
                                          - RuntimeDefault
                                          - Localhost
                                        localhostProfile:
                                          type: string
                                          description: Which of the node's profiles.
                                    seLinuxOptions:
                                      type: object
                                      description: The SELinux label.
                                      required:
                                      - level
                                      properties:
                                        level:
                                          type: string
                                          description: The SELinux level.
                                runAsImageUser:
                                  type: boolean
                                  description: Keeps the image's user even if that is root or a name, unless `securityContext` forbids it.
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
                                initContainers:
                                  type: array
                                  description: Containers that run to their end, in turn, before all else.
                                  items:
                                    type: object
                                    required:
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
                                        enum:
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
                                      securityContext:
                                        type: object
                                        description: Its own user, in place of the Pod's or its image's.
                                        properties:
                                          runAsUser:
                                            type: integer
                                            description: The user. Root keeps the runtime's usual capabilities.
                                            minimum: 0
                                          runAsGroup:
                                            type: integer
                                            description: The group.
                                            minimum: 0
                                sidecars:
                                  type: array
                                  description: Containers that start before the step and stop after it.
                                  items:
                                    type: object
                                    required:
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
                                        enum:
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
                                      securityContext:
                                        type: object
                                        description: Its own user, in place of the Pod's or its image's.
                                        properties:
                                          runAsUser:
                                            type: integer
                                            description: The user. Root keeps the runtime's usual capabilities.
                                            minimum: 0
                                          runAsGroup:
                                            type: integer
                                            description: The group.
                                            minimum: 0
                            pool:
                              type: string
                              description: The WorkerPool to run in, with no Pod to wait for. As a default it applies only to steps that run your code, as `run` and `python` do, and that have no `image`, `pod`, Secret or ConfigMap of their own.
                              maxLength: 63
                            concurrency:
                              type: object
                              description: Limits attempts across the runs of the namespace.
                              properties:
                                key:
                                  type: string
                                  description: Shared by the steps of the namespace, and may hold expressions. By default this step's own.
                                  minLength: 1
                                limit:
                                  type: integer
                                  description: 'How many attempts with the key may be under way at once. Default: 1.'
                                  minimum: 1
                                  maximum: 10000
                            rateLimit:
                              type: object
                              description: Limits how often attempts start, across the namespace.
                              required:
                              - limit
                              properties:
                                key:
                                  type: string
                                  description: Shared by the steps of the namespace, and may hold expressions. By default this step's own.
                                  minLength: 1
                                limit:
                                  type: integer
                                  description: How many attempts with the key may start in a period.
                                  minimum: 1
                                  maximum: 100000
                                per:
                                  description: 'The period. The limit holds for every span of that length. Default: 1s.'
                                  x-kubernetes-preserve-unknown-fields: true
                            input:
                              description: JSON with expressions in it, given in the file $PERDURE_INPUT.
                              x-kubernetes-preserve-unknown-fields: true
                            load:
                              type: object
                              description: 'Files to put in place before each attempt, by path: a file, a list or map of them, or `{text}`.'
                              x-kubernetes-preserve-unknown-fields: true
                            save:
                              type: object
                              description: 'What to store on success as `steps.NAME.files.KEY`: a path, or `{path, optional}`.'
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                            sideEffects:
                              type: boolean
                              description: Marks a step that must not run twice unasked. It is retried only if it sets `retry.maxAttempts` itself, and never after losing its worker. By default true for `notify`, and for requests that change things.
                            run:
                              type: object
                              description: Runs a script or a command.
                              properties:
                                script:
                                  type: string
                                  description: A script for `command`, or else its shebang, or else `sh -e`. Never interpolated.
                                command:
                                  type: array
                                  description: A program and its fixed arguments, run with no shell. Never interpolated.
                                  minItems: 1
                                  items:
                                    type: string
                                args:
                                  type: array
                                  description: Further arguments, which may hold expressions. A script sees them as $1… With neither `script` nor `command`, the image's ENTRYPOINT gets them in place of its CMD.
                                  items:
                                    type: string
                                workingDir:
                                  type: string
                                  description: The directory to start in, which is made if it is missing. It may hold expressions, and begin with $PERDURE_WORKSPACE. By default the image's.
                                  minLength: 1
                                output:
                                  description: '`stdout`, or a map of `stdout`, paths, `{path, default}` or `{value}`. Or else $PERDURE_OUTPUT.'
                                  x-kubernetes-preserve-unknown-fields: true
                                format:
                                  type: string
                                  description: How the output is read. By default it is JSON if it parses and otherwise text, and a bare number such as `3.10`, which would be written back differently, stays text.
                                  enum:
                                  - text
                                  - json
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
                                code:
                                  description: 'A folder of modules, or one module, to import from: an expression that gives a file.'
                                  x-kubernetes-preserve-unknown-fields: true
                            http:
                              type: object
                              description: Makes a request. The output is `{status, headers, body}`.
                              required:
                              - url
                              properties:
                                url:
                                  type: string
                                  description: An http or https URL. Expressions in its path or query are percent-encoded.
                                  minLength: 1
                                method:
                                  type: string
                                  description: 'Any but GET, HEAD and OPTIONS makes the step side-effecting. Default: GET.'
                                query:
                                  type: object
                                  description: Added to the URL's query. A list repeats its name, and null omits it.
                                  x-kubernetes-preserve-unknown-fields: true
                                headers:
                                  type: object
                                  description: Headers, whose values may hold expressions.
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                json:
                                  description: A body, sent as JSON.
                                  x-kubernetes-preserve-unknown-fields: true
                                body:
                                  type: string
                                  description: A body, sent as text.
                                auth:
                                  type: object
                                  description: One credential from a Secret. It never follows a redirect elsewhere.
                                  properties:
                                    bearer:
                                      type: object
                                      description: 'Sent as `Authorization: Bearer …`.'
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                    basic:
                                      type: object
                                      description: 'Sent as `Authorization: Basic …`.'
                                      required:
                                      - password
                                      properties:
                                        username:
                                          type: string
                                          description: The user's name, which may hold expressions.
                                        usernameFrom:
                                          type: object
                                          description: The user's name, instead of `username`.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                        password:
                                          type: object
                                          description: The password.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                    header:
                                      type: object
                                      description: Sent in a header of your choice.
                                      required:
                                      - name
                                      - value
                                      properties:
                                        name:
                                          type: string
                                          description: The header, such as X-Api-Key.
                                        value:
                                          type: object
                                          description: Its value.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                expect:
                                  type: array
                                  description: The statuses that count as success. By default every 2xx.
                                  items:
                                    type: integer
                                    minimum: 100
                                    maximum: 599
                                format:
                                  type: string
                                  description: Leaves a response that is declared as JSON unparsed.
                                  enum:
                                  - text
                            notify:
                              type: object
                              description: Posts to a chat or a social network. The output is null.
                              required:
                              - urlFrom
                              - body
                              properties:
                                urlFrom:
                                  type: object
                                  description: The Apprise URL of one service, with its credentials.
                                  required:
                                  - secretKeyRef
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      description: The Secret, and the key within it.
                                      required:
                                      - name
                                      - key
                                      properties:
                                        name:
                                          type: string
                                          description: The object, in the Run's namespace.
                                          maxLength: 253
                                        key:
                                          type: string
                                          description: The key within it.
                                        optional:
                                          type: boolean
                                          description: Leaves the variable unset when the object or key is missing.
                                title:
                                  type: string
                                  description: A title, where the service has them. It may hold expressions.
                                body:
                                  type: string
                                  description: Plain text, which may hold expressions.
                                  minLength: 1
                            ai:
                              type: object
                              description: Asks a language model. The output is text, a value or a label.
                              required:
                              - endpoint
                              - model
                              - prompt
                              properties:
                                endpoint:
                                  type: string
                                  description: The base URL of an OpenAI-compatible API, with any query. Never interpolated.
                                  minLength: 1
                                model:
                                  type: string
                                  description: The model's name, which may hold expressions.
                                  minLength: 1
                                keyFrom:
                                  type: object
                                  description: The API key.
                                  required:
                                  - secretKeyRef
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      description: The Secret, and the key within it.
                                      required:
                                      - name
                                      - key
                                      properties:
                                        name:
                                          type: string
                                          description: The object, in the Run's namespace.
                                          maxLength: 253
                                        key:
                                          type: string
                                          description: The key within it.
                                        optional:
                                          type: boolean
                                          description: Leaves the variable unset when the object or key is missing.
                                system:
                                  type: string
                                  description: Instructions, sent as the system message. It may hold expressions.
                                prompt:
                                  type: string
                                  description: The user's message, which may hold expressions.
                                  minLength: 1
                                options:
                                  type: object
                                  description: More fields of the request, such as `temperature` or `max_tokens`.
                                  x-kubernetes-preserve-unknown-fields: true
                                extract:
                                  type: object
                                  description: A JSON Schema. The output is a value that meets it.
                                  x-kubernetes-preserve-unknown-fields: true
                                classify:
                                  type: array
                                  description: Labels. The output is one of them.
                                  minItems: 2
                                  items:
                                    type: string
                                tools:
                                  type: array
                                  description: Workflows that the model may run before it answers.
                                  minItems: 1
                                  maxItems: 64
                                  items:
                                    type: string
                                    maxLength: 253
                                maxTurns:
                                  type: integer
                                  description: 'With `tools`: how often the model may be asked. Default: 10.'
                                  minimum: 1
                                  maximum: 200
                            kubernetes:
                              type: object
                              description: Applies, creates, patches, deletes or gets an object, and waits for it.
                              required:
                              - action
                              - manifest
                              properties:
                                action:
                                  type: string
                                  description: What to do. Any but `get` makes the step side-effecting.
                                  enum:
                                  - apply
                                  - create
                                  - patch
                                  - delete
                                  - get
                                manifest:
                                  description: One object, as a map that may hold expressions, or an expression that gives one. To `get` or `delete` it takes only `apiVersion`, `kind` and `metadata.name`.
                                  x-kubernetes-preserve-unknown-fields: true
                                patchType:
                                  type: string
                                  description: How `patch` merges the manifest. By default `strategic`, or `merge` for a custom resource.
                                  enum:
                                  - strategic
                                  - merge
                                operations:
                                  description: 'For `patch`: a JSON Patch, as a list. The manifest then only names the object.'
                                  x-kubernetes-preserve-unknown-fields: true
                                until:
                                  type: string
                                  description: An expression over `object`. The step waits until it is true.
                                failIf:
                                  type: string
                                  description: An expression over `object`. The step fails once it is true.
                            copy:
                              type: object
                              description: Fetches a file, which is its output, or puts one in a bucket of your own.
                              required:
                              - from
                              properties:
                                from:
                                  description: 'Files, as `load` takes them, or a URL: s3://, gs://, az://, https:// or git+https://.'
                                  x-kubernetes-preserve-unknown-fields: true
                                to:
                                  type: string
                                  description: A URL in a bucket. If it ends with /, a file keeps its name. Without it, the output is a file.
                                archive:
                                  type: boolean
                                  description: 'With `to`: writes one .tar.gz. Without: unpacks one.'
                                ref:
                                  type: string
                                  description: 'For git: a branch, a tag or a whole commit ID. By default HEAD.'
                                history:
                                  type: boolean
                                  description: 'For git: keeps `.git`, with every commit and tag.'
                                headers:
                                  type: object
                                  description: 'For a web server: headers, as in `http`.'
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                auth:
                                  type: object
                                  description: 'For a web server or git: a credential from a Secret, as in `http`.'
                                  properties:
                                    bearer:
                                      type: object
                                      description: 'Sent as `Authorization: Bearer …`.'
                                      required:
                                      - secretKeyRef
                                      properties:
                                        secretKeyRef:
                                          type: object
                                          description: The Secret, and the key within it.
                                          required:
                                          - name
                                          - key
                                          properties:
                                            name:
                                              type: string
                                              description: The object, in the Run's namespace.
                                              maxLength: 253
                                            key:
                                              type: string
                                              description: The key within it.
                                            optional:
                                              type: boolean
                                              description: Leaves the variable unset when the object or key is missing.
                                    basic:
                                      type: object
                                      description: 'Sent as `Authorization: Basic …`.'
                                      required:
                                      - password
                                      properties:
                                        username:
                                          type: string
                                          description: The user's name, which may hold expressions.
                                        usernameFrom:
                                          type: object
                                          description: The user's name, instead of `username`.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                        password:
                                          type: object
                                          description: The password.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                                    header:
                                      type: object
                                      description: Sent in a header of your choice.
                                      required:
                                      - name
                                      - value
                                      properties:
                                        name:
                                          type: string
                                          description: The header, such as X-Api-Key.
                                        value:
                                          type: object
                                          description: Its value.
                                          required:
                                          - secretKeyRef
                                          properties:
                                            secretKeyRef:
                                              type: object
                                              description: The Secret, and the key within it.
                                              required:
                                              - name
                                              - key
                                              properties:
                                                name:
                                                  type: string
                                                  description: The object, in the Run's namespace.
                                                  maxLength: 253
                                                key:
                                                  type: string
                                                  description: The key within it.
                                                optional:
                                                  type: boolean
                                                  description: Leaves the variable unset when the object or key is missing.
                            workflow:
                              type: object
                              description: Runs another Workflow as a child Run, and has its output.
                              required:
                              - name
                              properties:
                                name:
                                  type: string
                                  description: The Workflow, in the Run's namespace. Never interpolated.
                                  maxLength: 253
                                params:
                                  type: object
                                  description: Values for its parameters, which may hold expressions.
                                  x-kubernetes-preserve-unknown-fields: true
                            if:
                              description: 'Skips the undo when false. `{if: false}` alone says that none is needed.'
                              x-kubernetes-preserve-unknown-fields: true
                            evenIfFailed:
                              type: boolean
                              description: Also undoes a task that started and did not succeed. Its output is then null.
                  output:
                    description: "The run's result: JSON with expressions in it."
                    x-kubernetes-preserve-unknown-fields: true
                  parallelism:
                    description: How many tasks may have or await a worker at once. With 1 they run depth first.
                    x-kubernetes-int-or-string: true
                  failFast:
                    type: boolean
                    description: With false, a dead task stops only the steps that need it. The run fails after the others.
                  timeout:
                    description: How long `steps` may take in all. None by default.
                    x-kubernetes-preserve-unknown-fields: true
                  undoTimeout:
                    description: 'How long the undos may take in all. Default: 3600s.'
                    x-kubernetes-preserve-unknown-fields: true
                  finallyTimeout:
                    description: 'How long `finally` may take in all. Default: 3600s.'
                    x-kubernetes-preserve-unknown-fields: true
                  triggers:
                    type: array
                    description: Schedules and webhooks that start runs. Only a Workflow has them.
                    maxItems: 32
                    items:
                      type: object
                      properties:
                        cron:
                          type: string
                          description: Five fields as in a crontab, or `@hourly`, `@daily` and their kin.
                        timezone:
                          type: string
                          description: 'The zone of `cron`, such as Europe/Berlin. Default: UTC.'
                        catchUp:
                          type: boolean
                          description: After an outage, runs each missed tick and not only the latest.
                        startingDeadline:
                          description: A tick that is missed by more than this gets no run. By default it gets one late.
                          x-kubernetes-preserve-unknown-fields: true
                        webhook:
                          type: string
                          description: The last part of the webhook's address.
                          maxLength: 63
                        tokenSha256:
                          type: string
                          description: The SHA-256, in hex, of a token that may call the webhook. Kubernetes tokens work anyway.
                        signature:
                          type: object
                          description: Accepts the requests that a sender has signed.
                          required:
                          - scheme
                          - secretFrom
                          properties:
                            scheme:
                              type: string
                              description: How the sender signs. `standard` is Standard Webhooks.
                              enum:
                              - github
                              - gitlab
                              - stripe
                              - slack
                              - standard
                            secretFrom:
                              type: object
                              description: The signing secret. The operator must be granted this one Secret.
                              required:
                              - secretKeyRef
                              properties:
                                secretKeyRef:
                                  type: object
                                  description: The Secret, and the key within it.
                                  required:
                                  - name
                                  - key
                                  properties:
                                    name:
                                      type: string
                                      description: The object, in the Run's namespace.
                                      maxLength: 253
                                    key:
                                      type: string
                                      description: The key within it.
                                    optional:
                                      type: boolean
                                      description: Leaves the variable unset when the object or key is missing.
                        if:
                          description: A request for which this is false gets 200, and does nothing.
                          x-kubernetes-preserve-unknown-fields: true
                        key:
                          type: string
                          description: Requests for which this comes to the same text start one run between them.
                          minLength: 1
                        runName:
                          type: string
                          description: The name of the Run. It may read `request`.
                          minLength: 1
                        signal:
                          type: object
                          description: Signals a run instead of starting one.
                          required:
                          - run
                          - name
                          properties:
                            run:
                              type: string
                              description: The name or UID of a run of this Workflow. It may read `request`.
                              minLength: 1
                            name:
                              type: string
                              description: The signal. It may read `request`.
                              minLength: 1
                            payload:
                              description: 'JSON with expressions in it. Default: ${{ request.body }}s.'
                              x-kubernetes-preserve-unknown-fields: true
                        params:
                          type: object
                          description: Values for the parameters. A webhook's may read `request.body` and `request.headers`.
                          x-kubernetes-preserve-unknown-fields: true
                        suspend:
                          type: boolean
                          description: Starts no runs, and does not make up for them afterwards.
                  concurrency:
                    type: object
                    description: Limits how many runs are under way at once.
                    properties:
                      key:
                        type: string
                        description: Shared by the runs of the namespace, and may read `params`. By default the Workflow's name.
                        minLength: 1
                      limit:
                        type: integer
                        description: 'How many runs with the key may be under way at once. Default: 1.'
                        minimum: 1
                        maximum: 10000
                      policy:
                        type: string
                        description: 'Whether one run too many waits, is cancelled, or cancels the oldest and follows it. Default: Queue.'
                        enum:
                        - Queue
                        - Skip
                        - Replace
                  workspace:
                    type: object
                    description: A volume for each run, at $PERDURE_WORKSPACE.
                    properties:
                      size:
                        type: string
                        description: 'A quantity, such as 10Gi. Default: 1Gi.'
                      storageClassName:
                        type: string
                        description: By default the cluster's default class.
                        maxLength: 253
                      accessModes:
                        type: array
                        description: "As on a PersistentVolumeClaim. Default: ['ReadWriteOnce']."
                        minItems: 1
                        items:
                          type: string
                          enum:
                          - ReadWriteOnce
                          - ReadWriteMany
                          - ReadWriteOncePod
                  retention:
                    type: object
                    description: How long a run is kept. Each run keeps its own copy of this.
                    properties:
                      run:
                        description: How long after its end a Run object that Perdure created is deleted. By default the chart's.
                        x-kubernetes-preserve-unknown-fields: true
                      journal:
                        description: How long after its end a run's journal and logs are removed. By default the chart's, or never.
                        x-kubernetes-preserve-unknown-fields: true
                      files:
                        description: How long after its end a run's files are deleted. By default the chart's, or with its journal.
                        x-kubernetes-preserve-unknown-fields: true
                      allRuns:
                        type: boolean
                        description: Also deletes Run objects that others created. GitOps would create and run those again.
                  runObjects:
                    type: boolean
                    description: With false, the runs that the API, a trigger or a parent starts have no Run object. They are faster, and kubectl does not show them.
              resume:
                type: object
                description: Goes on from where another run ended, instead of `workflow`.
                required:
                - run
                properties:
                  run:
                    type: string
                    description: 'A finished run: its UID, or a name, which means its latest run.'
                    maxLength: 253
                  skip:
                    type: array
                    description: Tasks whose work did happen. They count as succeeded, and do not run.
                    items:
                      type: object
                      required:
                      - task
                      properties:
                        task:
                          type: string
                          description: A task that did not finish, such as `each[3].charge`.
                          minLength: 1
                          maxLength: 512
                        output:
                          description: What later steps see as its output.
                          x-kubernetes-preserve-unknown-fields: true
                  rerun:
                    type: array
                    description: Tasks to do again, with all that depends on them. A step stands for all its iterations.
                    items:
                      type: string
                      minLength: 1
                      maxLength: 512
                  keep:
                    type: array
                    description: Tasks whose results still stand, though they are stale.
                    items:
                      type: string
                      minLength: 1
                      maxLength: 512
                  latest:
                    type: boolean
                    description: Takes the Workflow as it is now, and not the finished run's copy.
                  deadLetter:
                    type: string
                    description: Decides that this letter's task runs again. When the run succeeded, no other letter is retried.
                    maxLength: 63
              params:
                type: object
                description: Values for the workflow's parameters.
                x-kubernetes-preserve-unknown-fields: true
              cancel:
                type: boolean
                description: Set to true to cancel the run. It cannot be taken back.
              paused:
                type: boolean
                description: While true, no further task starts. A cancel or a timeout overrides it.
              signals:
                type: object
                description: A payload, or `{}`, for each signal that `wait` steps are to receive. Entries may be added.
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: '[has(self.workflow), has(self.workflowSpec), has(self.resume)].exists_one(is_set, is_set)'
              message: a Run needs exactly one of workflow, workflowSpec and resume
            - rule: has(self.workflow) == has(oldSelf.workflow) && (!has(self.workflow) || self.workflow == oldSelf.workflow)
              message: workflow cannot change. Create a new Run, or delete this one first
            - rule: has(self.workflowSpec) == has(oldSelf.workflowSpec) && (!has(self.workflowSpec) || self.workflowSpec == oldSelf.workflowSpec)
              message: workflowSpec cannot change. Create a new Run, or delete this one first
            - rule: has(self.resume) == has(oldSelf.resume) && (!has(self.resume) || self.resume == oldSelf.resume)
              message: resume cannot change. Create a new Run, or delete this one first
            - rule: has(self.params) == has(oldSelf.params) && (!has(self.params) || self.params == oldSelf.params)
              message: params cannot change. Create a new Run, or delete this one first
            - rule: '!has(oldSelf.cancel) || !oldSelf.cancel || (has(self.cancel) && self.cancel)'
              message: cancel cannot be taken back
            - rule: '!has(dyn(oldSelf).signals) || dyn(oldSelf).signals.all(name, has(dyn(self).signals) && name in dyn(self).signals && dyn(self).signals[name] == dyn(oldSelf).signals[name])'
              message: signals can be added, and not changed or removed
          status:
            description: What the operator has seen.
            default:
              observedGeneration: -1
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status describes, until the Run has ended.
              workflow:
                type: string
                description: The Workflow that it runs, also when it resumes another run.
              phase:
                type: string
                description: CREATED, QUEUED, RUNNING, SUCCEEDED, FAILED or CANCELLED.
              message:
                type: string
                description: What the run waits for, or which task failed and why.
              startedAt:
                type: string
                description: When the first task started.
              finishedAt:
                type: string
                description: When the run ended.
              seq:
                type: integer
                description: The number of the latest event in the run's journal.
              lastEventAt:
                type: string
                description: When that event was written, which tells it from any other.
              progress:
                type: string
                description: Finished tasks out of all.
              taskCounts:
                type: object
                description: How many tasks have each status.
                additionalProperties:
                  type: integer
              tasks:
                type: array
                description: Dead and active tasks, ten at most.
                items:
                  type: object
                  required:
                  - name
                  - status
                  - attempt
                  properties:
                    name:
                      type: string
                      description: The task.
                    status:
                      type: string
                      description: Its status.
                    attempt:
                      type: integer
                      description: Its latest attempt.
                    message:
                      type: string
                      description: What it waits for, or why it failed.
              output:
                description: The run's output, if it is under 4 KiB. `perdure status` has it always.
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                type: array
                description: '`Finished`, `Complete` and `Failed` for `kubectl wait`; `Ready`, `Reconciling` and `Stalled`.'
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
