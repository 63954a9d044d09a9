{{- define "perdure.monitoringMetadata" -}}
name: perdure
namespace: {{ .Release.Namespace | quote }}
labels: {{- merge dict .Values.monitoring.labels (include "perdure.labels" . | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "perdure.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: perdure}
  endpoints:
    # Or the tenant's `namespace` label would give way to the operator's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "perdure.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{- $sidecar := dict "labels" (dict "grafana_dashboard" "1") }}
metadata: {{- merge (include "perdure.monitoringMetadata" . | fromYaml) $sidecar | toYaml | nindent 2 }}
data:
  perdure.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
