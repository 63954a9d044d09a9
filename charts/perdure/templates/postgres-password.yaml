{{/*
The Secret is not Helm's, so it outlives upgrades and uninstalls just as the volume does. It is made apart from
Postgres' Pod, which would otherwise restart with each new image of ours. Takes a list of the root and the hook's weight.
*/}}
{{- define "perdure.passwordHook" -}}
{{ include "perdure.metadata" (list (index . 0) "perdure-password") }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ index . 1 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if not .Values.postgres.existingSecret }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "perdure.passwordHook" (list . 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "perdure.passwordHook" (list . 0) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "perdure.passwordHook" (list . 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: perdure-password}
subjects:
  - {kind: ServiceAccount, name: perdure-password, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "perdure.passwordHook" (list . 2) | nindent 2 }}
spec:
  # For whoever applies the rendered chart with no regard to hooks, since a Job cannot be changed.
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      serviceAccountName: perdure-password
      securityContext: {{- include "perdure.runAs" 65532 | nindent 8 }}
      {{- include "perdure.placement" (list . .Values) | indent 6 }}
      containers:
        - name: password
          image: {{ include "perdure.image" (list . "operator") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -P, -m, perdure.app.password, {{ .Release.Namespace | quote }}, perdure-postgres]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "perdure.confined" . | nindent 12 }}
{{- end }}
