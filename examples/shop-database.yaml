# A throwaway Postgres with a table of sales, for sales-report.yaml, etl.yaml and nightly-backup.yaml.
apiVersion: v1
kind: Secret
metadata:
  name: shop-database
stringData:
  password: only-an-example
---
apiVersion: v1
kind: Service
metadata:
  name: shop-database
spec:
  selector: {app: shop-database}
  ports: [{port: 5432}]
---
apiVersion: v1
kind: Pod
metadata:
  name: shop-database
  labels: {app: shop-database}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: postgres
      image: postgres:17
      env:
        - {name: PGDATA, value: /tmp/data}
        - {name: POSTGRES_USER, value: shop}
        - {name: POSTGRES_DB, value: shop}
        - name: POSTGRES_PASSWORD
          valueFrom: {secretKeyRef: {name: shop-database, key: password}}
        - name: SEED
          value: |
            CREATE TABLE IF NOT EXISTS sales AS
            SELECT date '2025-12-01' + n % 90 AS day, (ARRAY['north', 'south', 'west'])[1 + n % 3] AS region,
                   100 + n * 37 % 5000 AS cents
            FROM generate_series(1, 1000) n
      # The Service sends it nothing until the table is there.
      readinessProbe:
        exec: {command: [sh, -c, 'PGPASSWORD=$POSTGRES_PASSWORD psql -h 127.0.0.1 -U shop -c "$SEED"']}
        periodSeconds: 2
        timeoutSeconds: 10
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
