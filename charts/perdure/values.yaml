image:
  # Where perdure-operator and perdure-worker are. "localhost" means images that were loaded onto the nodes.
  registry: localhost
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# How often a worker reports in. After five missed beats its task runs elsewhere.
heartbeat: 3s

# The most Pods that may exist for tasks at one time. Further tasks stay READY.
maxPods: 500
maxPodsPerNamespace: 200

chaos:
  # Lets any Scenario kill the operator and its database sessions, which every tenant feels. For test clusters.
  engineFaults: false

# debug, info, warning or error.
logLevel: info

resources:
  requests: {cpu: 100m, memory: 256Mi}
  # Costly expressions run in child processes, which together may briefly take 1.5Gi.
  limits: {memory: 2Gi}

postgres:
  # A Secret whose key "url" is like postgresql://USER:PASSWORD@HOST/NAME. With it, the chart brings no Postgres.
  existingSecret: ""
  # A volume opens only with the major version that made it.
  image: postgres:17
  storage: 8Gi
  # By default the cluster's default class.
  storageClassName: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
