{{/* Names are fixed, so that the CLI finds the operator knowing only its namespace. */}}

{{- define "perdure.labels" -}}
app.kubernetes.io/name: perdure
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the component. */}}
{{- define "perdure.selector" -}}
app.kubernetes.io/name: perdure
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes a list of the root and the name. */}}
{{- define "perdure.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels: {{- include "perdure.labels" (index . 0) | nindent 2 }}
{{- end }}

{{/* Takes a list of the root and the component. */}}
{{- define "perdure.image" -}}
{{- $root := index . 0 -}}
{{- $tag := $root.Values.image.tag | default $root.Chart.AppVersion -}}
{{- /* Helm reads a tag of digits as a number, and would print a long one as 2.0261225e+07. */ -}}
{{ trimSuffix "/" $root.Values.image.registry }}/perdure-{{ index . 1 }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}
{{- end }}

{{- define "perdure.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the user's number. */}}
{{- define "perdure.runAs" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end }}
