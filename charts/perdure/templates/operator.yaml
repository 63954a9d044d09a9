apiVersion: apps/v1
kind: Deployment
metadata: {{- include "perdure.metadata" (list . "perdure") | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "perdure.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "perdure.selector" "operator" | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: perdure
      enableServiceLinks: false
      # So that the operator is not process 1, which ignores signals from inside its container.
      shareProcessNamespace: true
      securityContext: {{- include "perdure.runAs" 65532 | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "perdure.image" (list . "operator") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- if .Values.postgres.existingSecret }}
            - name: PERDURE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ .Values.postgres.existingSecret | quote }}, key: url}}
            {{- else }}
            - {name: PERDURE_DATABASE_URL, value: "postgresql://perdure@perdure-postgres/perdure"}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: perdure-postgres, key: password}}
            {{- end }}
            - {name: PERDURE_NAMESPACE, value: {{ .Release.Namespace | quote }}}
            - {name: PERDURE_SERVER, value: "http://perdure.{{ .Release.Namespace }}.svc:8080"}
            - {name: PERDURE_WORKER_IMAGE, value: {{ include "perdure.image" (list . "worker") | quote }}}
            - {name: PERDURE_WORKER_PULL_POLICY, value: {{ .Values.image.pullPolicy }}}
            - {name: PERDURE_HEARTBEAT, value: {{ .Values.heartbeat | quote }}}
            - {name: PERDURE_MAX_PODS, value: {{ int .Values.maxPods | quote }}}
            - {name: PERDURE_MAX_PODS_PER_NAMESPACE, value: {{ int .Values.maxPodsPerNamespace | quote }}}
            - {name: PERDURE_ENGINE_FAULTS, value: {{ .Values.chaos.engineFaults | quote }}}
            - {name: PERDURE_LOG_LEVEL, value: {{ .Values.logLevel }}}
          ports:
            - {name: api, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "perdure.confined" . | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "perdure.metadata" (list . "perdure") | nindent 2 }}
spec:
  selector: {{- include "perdure.selector" "operator" | nindent 4 }}
  ports:
    - {name: api, port: 8080, targetPort: api}
    - {name: metrics, port: 9090, targetPort: metrics}
