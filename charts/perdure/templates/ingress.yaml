{{- with .Values.ingress }}
{{- if .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "perdure.metadata" (list $ "perdure") | nindent 2 }}
  annotations: {{- toYaml .annotations | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $path, $type := dict "/" "Exact" "/api" "Prefix" "/ui" "Prefix" }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend: {service: {name: perdure, port: {name: api}}}
          {{- end }}
{{- end }}
{{- end }}
