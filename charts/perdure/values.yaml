image:
  # The registry that has the images perdure-operator and perdure-worker.
  # "localhost" is for images that you have loaded onto the nodes.
  registry: localhost
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of image pull Secrets, for all of the chart's Pods.
  # Worker Pods use the same names, so copy these Secrets into every namespace that has Runs.
  pullSecrets: []

# The number of operator Pods. All of them serve the API, and one is elected leader.
# With two or more, the chart adds a PodDisruptionBudget.
replicas: 1

# The namespaces in which the operator executes Runs. They must already exist. Empty means all namespaces.
namespaces: []
# Allows Runs in the operator's own namespace.
# Anyone who may create a Run there can then read the database password and the TLS private keys.
runsInOwnNamespace: false

# How often a worker sends a heartbeat. After five missed heartbeats, its task runs on another worker.
heartbeat: 3s

# The maximum number of task Pods at one time, in all and in one namespace. Further tasks stay READY.
maxPods: 500
maxPodsPerNamespace: 200

# The resources of a step that sets no pod.resources. Without a request, a worker on a busy node may get so little CPU
# that it misses its heartbeats and is declared lost. A request with no limit here gives way to a LimitRange's default.
# Such a request also applies to a step whose pod.resources name only other resources.
workerResources:
  requests: {cpu: 10m}
# Settings for the Pod of every step and pool, written as a step's "pod" is, which is merged over them. They cannot
# include startTimeout. For example:
# {nodeSelector: {kubernetes.io/arch: amd64}, tolerations: [{key: batch, operator: Exists}]}
podDefaults: {}
# The keys of the labels that a step's Pod takes from its Run. List none by which a Service selects its Pods.
propagateLabels: []

# A "run" step with no script or command runs its image's entrypoint, which its Pod looks up in the registry.
# These images are not looked up. A name with no tag stands for every tag. For example:
# {argoproj/argosay: {command: [/argosay]}, "busybox:1.36": {args: [sh]}}
images: {}
# How Pods reach a registry for that, by the host in an image's name. "url" is for a mirror, or a registry without TLS.
# "ca" has the certificates of a private authority, as PEM. For example:
# {docker.io: {url: "https://mirror.example/dockerhub"}}
registries: {}

# Who chooses the user and group IDs of the chart's Pods and of workers. With "platform", no Pod sets any. With "fixed",
# Perdure does. "auto" means "platform" on OpenShift, and "fixed" elsewhere.
userIds: auto

# How long a run is kept after it ends, unless its Workflow sets its own retention. Empty means forever.
retention:
  # When to delete the Run objects that Perdure created. This does not delete their history in Postgres.
  run: 7d
  # When to delete a run's journal (its history of events) and logs from Postgres. Also applies to existing runs.
  journal: ""
  # When to delete a run's files, if that is sooner than its journal. Also applies to existing runs.
  files: ""

# Where the files that steps save are kept. By default that is Postgres.
files:
  # The most that files may take in Postgres. Empty means a quarter of postgres.storage.
  maxSize: ""
  # The most that those of one namespace may take. Empty means half of maxSize.
  maxSizePerNamespace: ""
  # A bucket for new files, with no limit on their size: s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX.
  # Worker Pods must be able to reach it. They get signed URLs from the operator, and no credentials.
  url: ""
  # For a server other than the cloud's own, such as https://minio.storage.svc:9000.
  endpoint: ""
  # Of an S3 bucket.
  region: ""
  # A Secret whose keys become the operator's variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  # Without one, the operator uses the cloud identity that serviceAccountAnnotations gives it.
  existingSecret: ""
  # A Secret with ca.crt, if the server's certificate is from a private authority.
  caSecret: ""

chaos:
  # Allows any Scenario to kill the operator and its database sessions. That affects every namespace, so enable it
  # only in test clusters.
  engineFaults: false

# One of debug, info, warning and error.
logLevel: info

# The settings from here to extraEnv are for the operator's Pods, and are written as in a Pod spec.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  # One costly expression may briefly use 512Mi, in addition to the large values that runs are reading.
  limits: {memory: 2Gi}
nodeSelector: {}
affinity: {}
# With these tolerations, a replica on a dead node is replaced after 30 seconds instead of the usual five minutes.
tolerations:
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
# If this is empty, replicas prefer to run on different nodes.
topologySpreadConstraints: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}
serviceAccountAnnotations: {}
extraEnv: []

api:
  # Enables TLS on port 8080, which is for Ingresses and webhooks. Workers and the CLI always use TLS, on port 8443.
  # Name a Secret with tls.crt, tls.key and ca.crt. The certificate must be for perdure.NAMESPACE.svc.
  tlsSecret: ""
  # For the Service "perdure", such as those that a cloud's load balancer reads.
  serviceAnnotations: {}

gateway:
  # A small Pod through which the CLI reaches the operator where the Kubernetes API server cannot, as in many private
  # clusters. It runs where the operator's nodeSelector, affinity and tolerations say.
  enabled: true
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}

ingress:
  # Set a host to publish the dashboard and the user API through an Ingress. The routes for workers are not published.
  host: ""
  className: ""
  # The name of a Secret with the TLS certificate for that host.
  tlsSecret: ""
  annotations: {}

sso:
  # Lets the dashboard take each user's Kubernetes token from an authenticating proxy, such as oauth2-proxy.
  enabled: false
  # The header in which the proxy passes the token, with or without "Bearer".
  header: Authorization
  # Where "Sign out" leads: a path on the proxy, or a whole URL.
  signOutUrl: /oauth2/sign_out

networkPolicy:
  # Creates NetworkPolicies. They allow only the operator to reach the chart's Postgres.
  enabled: true
  # Who may reach the operator's ports, in addition to this release's own Pods. Each setting is a list of
  # NetworkPolicy peers, and an empty list allows anyone. metricsFrom is for port 9090, and apiFrom for 8080 and 8443.
  # apiFrom must allow worker Pods. If it leaves out the Kubernetes API server, the CLI uses the gateway.
  apiFrom: []
  metricsFrom: []

monitoring:
  # Create a ServiceMonitor, and a PrometheusRule with the alerts. Both need the Prometheus Operator.
  serviceMonitor: false
  rules: false
  # Creates a ConfigMap with a dashboard, for Grafana's sidecar to load.
  dashboard: false
  # Labels for those three objects, such as the one by which your Prometheus selects them.
  labels: {}

tracing:
  # The OTLP/HTTP address of an OpenTelemetry collector, such as http://collector.monitoring:4318.
  endpoint: ""

postgres:
  # To use your own Postgres, name a Secret that has its URL, such as postgresql://USER:PASSWORD@HOST/NAME.
  # The chart then installs no Postgres. Your server must support TLS, unless an sslmode in the URL says otherwise.
  existingSecret: ""
  existingSecretKey: url
  # The name of a Secret with ca.crt. If it is set, TLS is required, and the server's certificate and host name are
  # verified against that certificate authority. This overrides the URL.
  caSecret: ""
  # Set this to true if the URL points to a PgBouncer in transaction mode.
  pgbouncer: false

  # The remaining settings are for the Postgres that the chart installs.
  # An existing data volume works only with the major version of Postgres that created it.
  image: postgres:17
  storage: 8Gi
  # Empty means the cluster's default StorageClass.
  storageClassName: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
