{{- $files := .Values.files | default dict -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "perdure.metadata" (list . "perdure") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "perdure.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "perdure.selector" "operator" | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $scrape := .Values.monitoring.serviceMonitor | ternary dict (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9090") }}
      annotations: {{- merge dict .Values.podAnnotations $scrape | toYaml | nindent 8 }}
    spec:
      serviceAccountName: perdure
      enableServiceLinks: false
      # So that the operator is not process 1, which ignores signals from inside its container.
      shareProcessNamespace: true
      securityContext: {{- include "perdure.runAs" (list . 65532) | nindent 8 }}
      {{- include "perdure.placement" (list . .Values) | indent 6 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "perdure.selector" "operator" | nindent 14 }}
        {{- end }}
      containers:
        - name: operator
          image: {{ include "perdure.image" (list . "operator") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- if .Values.postgres.existingSecret }}
            - name: PERDURE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ .Values.postgres.existingSecret | quote }}, key: {{ .Values.postgres.existingSecretKey | quote }}}}
            {{- else }}
            - {name: PERDURE_DATABASE_URL, value: "postgresql://perdure@perdure-postgres/perdure"}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: perdure-postgres, key: password}}
            {{- end }}
            {{- $own := empty .Values.postgres.existingSecret | ternary "/etc/perdure/tls/ca.crt" "" }}
            - {name: PERDURE_DATABASE_AUTHORITY, value: {{ empty .Values.postgres.caSecret | ternary $own "/etc/perdure/postgres/ca.crt" | quote }}}
            - {name: PERDURE_PGBOUNCER, value: {{ .Values.postgres.pgbouncer | quote }}}
            - name: PERDURE_REPLICA
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: PERDURE_NAMESPACE, value: {{ .Release.Namespace | quote }}}
            - {name: PERDURE_NAMESPACES, value: {{ toJson .Values.namespaces | quote }}}
            - {name: PERDURE_RUNS_IN_OWN_NAMESPACE, value: {{ .Values.runsInOwnNamespace | quote }}}
            - {name: PERDURE_SERVER, value: {{ include "perdure.server" . | quote }}}
            - {name: PERDURE_TLS_FOLDER, value: /etc/perdure/tls}
            - {name: PERDURE_API_SERVER, value: "{{ include "perdure.scheme" . }}://perdure.{{ .Release.Namespace }}.svc:8080"}
            - {name: PERDURE_API_TLS_FOLDER, value: {{ empty .Values.api.tlsSecret | ternary "" "/etc/perdure/api" | quote }}}
            {{- $sso := .Values.sso | default dict }}
            - {name: PERDURE_SSO_HEADER, value: {{ empty $sso.enabled | ternary "" ($sso.header | default "Authorization") | quote }}}
            - {name: PERDURE_SSO_SIGN_OUT_URL, value: {{ $sso.signOutUrl | default "/oauth2/sign_out" | quote }}}
            - {name: PERDURE_TRACING_ENDPOINT, value: {{ .Values.tracing.endpoint | quote }}}
            - {name: PERDURE_WORKER_IMAGE, value: {{ include "perdure.image" (list . "worker") | quote }}}
            - {name: PERDURE_WORKER_PULL_POLICY, value: {{ .Values.image.pullPolicy }}}
            - {name: PERDURE_WORKER_PULL_SECRETS, value: {{ toJson .Values.image.pullSecrets | quote }}}
            - {name: PERDURE_WORKER_RESOURCES, value: {{ .Values.workerResources | default dict | toJson | quote }}}
            {{- /* Kubernetes would expand $(NAME). */}}
            - {name: PERDURE_POD_DEFAULTS, value: {{ .Values.podDefaults | default dict | toJson | replace "$" "$$" | quote }}}
            - {name: PERDURE_IMAGES, value: {{ .Values.images | default dict | toJson | replace "$" "$$" | quote }}}
            - {name: PERDURE_REGISTRIES, value: {{ .Values.registries | default dict | toJson | quote }}}
            - {name: PERDURE_PROPAGATE_LABELS, value: {{ .Values.propagateLabels | default list | toJson | quote }}}
            - {name: PERDURE_FIXED_USER_IDS, value: {{ include "perdure.fixedIds" . | quote }}}
            - {name: PERDURE_HEARTBEAT, value: {{ .Values.heartbeat | quote }}}
            - {name: PERDURE_MAX_PODS, value: {{ int .Values.maxPods | quote }}}
            - {name: PERDURE_MAX_PODS_PER_NAMESPACE, value: {{ int .Values.maxPodsPerNamespace | quote }}}
            - {name: PERDURE_KEEP_RUNS, value: {{ .Values.retention.run | quote }}}
            - {name: PERDURE_KEEP_JOURNALS, value: {{ .Values.retention.journal | quote }}}
            - {name: PERDURE_KEEP_FILES, value: {{ .Values.retention.files | default "" | quote }}}
            - {name: PERDURE_POSTGRES_STORAGE, value: {{ .Values.postgres.storage | quote }}}
            - {name: PERDURE_FILES_MAX_SIZE, value: {{ $files.maxSize | default "" | quote }}}
            - {name: PERDURE_FILES_MAX_SIZE_PER_NAMESPACE, value: {{ $files.maxSizePerNamespace | default "" | quote }}}
            - {name: PERDURE_FILES_URL, value: {{ $files.url | default "" | quote }}}
            - {name: PERDURE_FILES_ENDPOINT, value: {{ $files.endpoint | default "" | quote }}}
            - {name: PERDURE_FILES_REGION, value: {{ $files.region | default "" | quote }}}
            - {name: PERDURE_FILES_AUTHORITY, value: {{ empty $files.caSecret | ternary "" "/etc/perdure/files/ca.crt" | quote }}}
            - {name: PERDURE_ENGINE_FAULTS, value: {{ .Values.chaos.engineFaults | quote }}}
            - {name: PERDURE_LOG_LEVEL, value: {{ .Values.logLevel }}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $files.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: api, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
            - {name: tls, containerPort: 8443}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            # On the port that an Ingress uses, since GKE makes its load balancer's health check from this.
            httpGet: {path: /readyz, port: api, scheme: {{ include "perdure.scheme" . | upper }}}
            periodSeconds: 2
            {{- if gt (int .Values.replicas) 1 }}
            # One that hangs must leave the Service well within a lease, as the others keep the clock running.
            timeoutSeconds: 2
            failureThreshold: 2
            {{- else }}
            timeoutSeconds: 5
            {{- end }}
          lifecycle:
            # It serves on until the Service has stopped sending it connections.
            preStop: {sleep: {seconds: 2}}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "perdure.confined" . | nindent 12 }}
          volumeMounts:
            - {name: certificates, mountPath: /etc/perdure, readOnly: true}
      volumes:
        - name: certificates
          projected:
            sources:
              - secret:
                  name: perdure-tls
                  items:
                    - {key: api.crt, path: tls/tls.crt}
                    - {key: api.key, path: tls/tls.key}
                    - {key: ca.crt, path: tls/ca.crt}
              {{- with .Values.api.tlsSecret }}
              - secret:
                  name: {{ quote . }}
                  items:
                    - {key: tls.crt, path: api/tls.crt}
                    - {key: tls.key, path: api/tls.key}
                    - {key: ca.crt, path: api/ca.crt}
              {{- end }}
              {{- with .Values.postgres.caSecret }}
              - secret:
                  name: {{ quote . }}
                  items:
                    - {key: ca.crt, path: postgres/ca.crt}
              {{- end }}
              {{- with $files.caSecret }}
              - secret:
                  name: {{ quote . }}
                  items:
                    - {key: ca.crt, path: files/ca.crt}
              {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "perdure.metadata" (list . "perdure") | nindent 2 }}
  annotations: {{- .Values.api.serviceAnnotations | default dict | toYaml | nindent 4 }}
spec:
  selector: {{- include "perdure.selector" "operator" | nindent 4 }}
  ports:
    - {name: api, port: 8080, targetPort: api, appProtocol: {{ include "perdure.scheme" . }}}
    - {name: metrics, port: 9090, targetPort: metrics}
    - {name: tls, port: 8443, targetPort: tls, appProtocol: tls}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "perdure.metadata" (list . "perdure") | nindent 2 }}
spec:
  maxUnavailable: 1
  # No replica is ready while Postgres is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "perdure.selector" "operator" | nindent 6 }}
{{- end }}
