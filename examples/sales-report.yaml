# Three stock images, none of which knows about Perdure: one queries a database, one sums the rows, one prints.
# It reads the database in shop-database.yaml, so apply that first.
apiVersion: perdure.dev/v1alpha1
kind: Workflow
metadata:
  name: sales-report
spec:
  params:
    since: {default: "2026-01-01", description: The first day to count.}
  steps:
    - name: query
      image: postgres:17
      env:
        PGHOST: shop-database
        PGUSER: shop
        PGPASSWORD: {secretKeyRef: {name: shop-database, key: password}}
        SINCE: ${{ params.since }}
      retry: {maxAttempts: 8, maxDelay: 10s}  # The database may still be starting.
      run:
        output: stdout
        script: |
          psql --no-align --tuples-only --set ON_ERROR_STOP=1 --set since="$SINCE" <<'SQL'
            SELECT coalesce(json_agg(sales), '[]') FROM sales WHERE day >= :'since'
          SQL

    - name: summarise
      image: python:3.12-slim
      input:
        rows: ${{ steps.query.output }}
      python:
        source: |
          from collections import Counter

          def main(ctx, rows):
              cents = Counter()
              for row in rows:
                  cents[row["region"]] += row["cents"]
              return dict(cents.most_common())

    - name: print
      image: busybox:1.36
      env:
        LINES: ${{ steps.summarise.output.map(r, r + " " + string(steps.summarise.output[r])).sort().join("\n") }}
      run:
        script: |
          echo "$LINES" | awk '{ printf "%-8s %10.2f\n", $1, $2 / 100; all += $2 }
                               END { printf "%-8s %10.2f\n", "total", all / 100 }'
  output: ${{ steps.summarise.output }}
---
apiVersion: perdure.dev/v1alpha1
kind: Run
metadata:
  name: sales-report-1
spec:
  workflow: sales-report
