{{- define "perdure.operatorRules" -}}
# No Secrets and no ConfigMaps: the kubelet resolves those for each Pod.
- {apiGroups: [perdure.dev], resources: [workflows, workerpools], verbs: [get, list, watch]}
- {apiGroups: [perdure.dev], resources: [runs], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [perdure.dev], resources: [scenarios], verbs: [get, list, watch, create]}
- {apiGroups: [perdure.dev], resources: [workflows/status, runs/status, scenarios/status, workerpools/status], verbs: [update]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, create, patch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
# Of a sidecar that does not start.
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [limitranges], verbs: [list]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, create, patch, delete]}
# Only Events say why a volume cannot be mounted.
- {apiGroups: [""], resources: [events], verbs: [list, create]}
# History is kept by the namespace's UID.
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "perdure.metadata" (list . "perdure") | nindent 2 }}
  annotations: {{- .Values.serviceAccountAnnotations | default dict | toYaml | nindent 4 }}
---
# For TokenReview and SubjectAccessReview, which belong to no namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: perdure-auth-delegator
  labels: {{- include "perdure.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: perdure, namespace: {{ .Release.Namespace | quote }}}
---
# ClusterWorkflows belong to no namespace, so a confined installation needs this too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perdure-cluster-workflows
  labels: {{- include "perdure.labels" . | nindent 4 }}
rules:
  - {apiGroups: [perdure.dev], resources: [clusterworkflows], verbs: [get, list, watch]}
  - {apiGroups: [perdure.dev], resources: [clusterworkflows/status], verbs: [update]}
  {{- with .Values.namespaces }}
  # The Role in a namespace is deleted with it, and so cannot tell that the namespace is gone.
  - {apiGroups: [""], resources: [namespaces], resourceNames: {{ toJson . }}, verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: perdure-cluster-workflows
  labels: {{- include "perdure.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: perdure-cluster-workflows}
subjects:
  - {kind: ServiceAccount, name: perdure, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "perdure.metadata" (list . "perdure-own-namespace") | nindent 2 }}
rules:
  # The Pod of `helm test` registers as a worker, from a namespace that a confined installation does not serve.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # The mark that tells when the database has been restored. A creation cannot be limited by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [perdure-progress], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "perdure.metadata" (list . "perdure-own-namespace") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: perdure-own-namespace}
subjects:
  - {kind: ServiceAccount, name: perdure, namespace: {{ .Release.Namespace | quote }}}
{{- include "perdure.grant" (list . "perdure-operator" "perdure" "perdure.operatorRules") }}
