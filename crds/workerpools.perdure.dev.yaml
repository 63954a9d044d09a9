# Generated from the models in perdure.spec by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerpools.perdure.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: perdure.dev
  scope: Namespaced
  names:
    kind: WorkerPool
    plural: workerpools
    singular: workerpool
    shortNames:
    - ppool
    categories:
    - perdure
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Replicas
      type: integer
      jsonPath: .spec.replicas
    - name: Running
      type: integer
      jsonPath: .status.readyReplicas
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
    schema:
      openAPIV3Schema:
        type: object
        description: Long-lived workers. A step that names the pool is claimed by one of them, and waits for no Pod.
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
            description: What the WorkerPool is.
            type: object
            properties:
              image:
                type: string
                description: Any image. By default Perdure's worker image.
                minLength: 1
              replicas:
                type: integer
                description: 'How many Pods. `kubectl scale` sets it. Default: 1.'
                minimum: 0
                maximum: 10000
                default: 1
              slots:
                type: integer
                description: 'How many tasks each Pod works on at once. Default: 4.'
                minimum: 1
                maximum: 64
              env:
                type: object
                description: Variables for every step, as on a step. Never interpolated.
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              pod:
                type: object
                description: Settings of the Pods, as on a step, but for `startTimeout`.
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
              drainTimeout:
                description: 'How long a Pod that is to go may take to finish the tasks that it has. Default: 300s.'
                x-kubernetes-preserve-unknown-fields: true
              allowChaos:
                type: boolean
                description: Lets Scenarios break these workers, which other runs share.
            default: {}
          status:
            description: What the operator has seen.
            default:
              observedGeneration: -1
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status describes.
              replicas:
                type: integer
                description: How many Pods it has, without those that are draining.
              readyReplicas:
                type: integer
                description: How many of them are running.
              selector:
                type: string
                description: Selects its Pods, for a HorizontalPodAutoscaler.
              conditions:
                type: array
                description: '`Ready`, `Reconciling` and `Stalled`.'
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
