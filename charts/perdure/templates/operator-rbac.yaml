apiVersion: v1
kind: ServiceAccount
metadata: {{- include "perdure.metadata" (list . "perdure") | nindent 2 }}
---
# No Secrets and no ConfigMaps: the kubelet resolves those for each Pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perdure-operator
  labels: {{- include "perdure.labels" . | nindent 4 }}
rules:
  - {apiGroups: [perdure.dev], resources: [workflows], verbs: [get, list, watch]}
  - {apiGroups: [perdure.dev], resources: [runs], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [perdure.dev], resources: [scenarios], verbs: [get, list, watch, create]}
  - {apiGroups: [perdure.dev], resources: [workflows/status, runs/status, scenarios/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # Only Events say why a volume cannot be mounted.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  # History is kept by the namespace's UID.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: perdure-operator
  labels: {{- include "perdure.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: perdure-operator}
subjects:
  - {kind: ServiceAccount, name: perdure, namespace: {{ .Release.Namespace | quote }}}
