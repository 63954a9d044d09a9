# Extracts a table as a file, sums it up for three regions side by side, and merges the parts into a report.
# It reads the database in shop-database.yaml. Afterwards: perdure files etl-1 merge --to .
apiVersion: perdure.dev/v1alpha1
kind: Workflow
metadata:
  name: etl
spec:
  params:
    database: {default: "postgresql://shop@shop-database/shop"}
  steps:
    - name: extract
      image: postgres:17
      env:
        DATABASE: ${{ params.database }}
        PGPASSWORD: {secretKeyRef: {name: shop-database, key: password}}
      retry: {within: 5m, maxDelay: 10s, if: "${{ error.exitCode == 2 }}"}  # psql could not connect.
      run:
        script: psql "$DATABASE" -c 'COPY sales (day, region, cents) TO STDOUT CSV' >"$PERDURE_FILES/sales.csv"
      save: {sales: $PERDURE_FILES/sales.csv}

    - name: regions
      loop:
        over: [north, south, west]
        parallelism: 3
        steps:
          - name: sum
            image: busybox:1.36
            env: {REGION: "${{ item }}"}
            load: {$PERDURE_FILES/sales.csv: "${{ steps.extract.files.sales }}"}
            run:
              workingDir: $PERDURE_FILES
              script: |
                awk -F, '$2 == ENVIRON["REGION"] { cents[$1] += $3 }
                         END { for (day in cents) printf "%s,%.0f\n", day, cents[day] }' sales.csv >"$REGION.csv"
            save: {days: "$PERDURE_FILES/${{ item }}.csv"}
        output: ${{ steps.sum.files.days }}

    - name: merge
      load: {$PERDURE_FILES/regions: "${{ steps.regions.output }}"}
      run:
        workingDir: $PERDURE_FILES
        script: |
          for part in regions/*.csv; do
            sed "s/,/,$(basename "$part" .csv),/" "$part"
          done | sort >report.csv
      save: {report: $PERDURE_FILES/report.csv}
  output: ${{ steps.merge.files.report }}
---
apiVersion: perdure.dev/v1alpha1
kind: Run
metadata:
  name: etl-1
spec:
  workflow: etl
