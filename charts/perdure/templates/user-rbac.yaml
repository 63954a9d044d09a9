{{- define "perdure.editorRules" -}}
- apiGroups: [perdure.dev]
  resources: [workflows, runs, scenarios, workerpools]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- {apiGroups: [perdure.dev], resources: [workerpools/scale], verbs: [get, update, patch]}
{{- end -}}

# Anyone who is signed in may knock. The operator then asks Kubernetes what they may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "perdure.metadata" (list . "perdure-client") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:perdure:tls"], verbs: [get, create]}
  {{- if dig "gateway" "enabled" true .Values.AsMap }}
  - {apiGroups: [""], resources: [pods/portforward], resourceNames: [perdure-gateway-0], verbs: [get, create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "perdure.metadata" (list . "perdure-client") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: perdure-client}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# The CLI asks for a ten-minute token of this account when the kubeconfig has only a certificate.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "perdure.metadata" (list . "perdure-admin") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perdure-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- include "perdure.labels" . | nindent 4 }}
rules:
  - {apiGroups: [perdure.dev], resources: [workflows, runs, scenarios, workerpools], verbs: [get, list, watch]}
  # Only with a ClusterRoleBinding.
  - {apiGroups: [perdure.dev], resources: [clusterworkflows], verbs: [get, list, watch]}
---
# Not part of `edit`: whoever changes a ClusterWorkflow runs code in every namespace that uses it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perdure-edit-cluster-workflows
  labels: {{- include "perdure.labels" . | nindent 4 }}
rules:
  - apiGroups: [perdure.dev]
    resources: [clusterworkflows]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perdure-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- include "perdure.labels" . | nindent 4 }}
rules: {{- include "perdure.editorRules" . | nindent 2 }}
{{- include "perdure.grant" (list . "perdure-admin" "perdure-admin" "perdure.editorRules") }}
