rule_files: [../../charts/perdure/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: nobody leads for longer than a hand-over takes
    interval: 1m
    input_series:
      - {series: 'perdure_leader{instance="a"}', values: 1x4 0x25}
      - {series: 'perdure_leader{instance="b"}', values: 0x6 1x2 0x9 1x10}
    alert_rule_test:
      - {alertname: PerdureNoLeader, eval_time: 6m}
      - {alertname: PerdureNoLeader, eval_time: 12m}
      - alertname: PerdureNoLeader
        eval_time: 13m
        exp_alerts: &no-leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Perdure operator is leading
              description: The operator or its Postgres is down, or Prometheus does not scrape the operator.
              runbook: docs/monitoring.md#perdurenoleader
      - {alertname: PerdureNoLeader, eval_time: 20m}

  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'perdure_leader{instance="a"}', values: 1x4 stale _x9 1x5}
    alert_rule_test:
      - {alertname: PerdureNoLeader, eval_time: 4m}
      - {alertname: PerdureNoLeader, eval_time: 8m, exp_alerts: *no-leader}
      - {alertname: PerdureNoLeader, eval_time: 15m}

  - name: one loop keeps failing, and another fails in one burst
    interval: 1m
    input_series:
      - {series: 'perdure_loop_errors_total{instance="a",loop="lease-reaper"}', values: 0x4 6+6x19 120x15}
      - {series: 'perdure_loop_errors_total{instance="b",loop="lease-reaper"}', values: 0x4 6+6x19 120x15}
      - {series: 'perdure_loop_errors_total{instance="a",loop="resync"}', values: 0x17 50x22}
    alert_rule_test:
      - {alertname: PerdureLoopFailing, eval_time: 19m}
      - alertname: PerdureLoopFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, loop: lease-reaper}
            exp_annotations:
              summary: A background loop keeps failing
              description: The operator's lease-reaper loop has kept failing for 15 minutes.
              runbook: docs/monitoring.md#perdureloopfailing
      - {alertname: PerdureLoopFailing, eval_time: 30m}

  - name: a task of an inline workflow waits, and then starts
    interval: 1m
    input_series:
      - {series: 'perdure_oldest_ready_task_age_seconds{namespace="shop"}', values: 0+60x20 stale}
    alert_rule_test:
      - {alertname: PerdureTasksNotStarting, eval_time: 15m}
      - alertname: PerdureTasksNotStarting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Ready tasks do not start
              description: A task of an inline workflow in shop has waited 16m 0s for a worker.
              runbook: docs/monitoring.md#perduretasksnotstarting
      - {alertname: PerdureTasksNotStarting, eval_time: 26m}

  - name: one workflow keeps losing workers, and another loses many at once
    interval: 5m
    input_series:
      - {series: 'perdure_lease_expirations_total{instance="a",namespace="shop",workflow="bill"}', values: 1+1x7 8x5}
      - {series: 'perdure_lease_expirations_total{instance="b",namespace="shop",workflow="bill"}', values: 1+1x7 8x5}
      - {series: 'perdure_lease_expirations_total{instance="a",namespace="shop",workflow="mail"}', values: 1 1 40x11}
    alert_rule_test:
      - {alertname: PerdureWorkersLost, eval_time: 20m}
      - alertname: PerdureWorkersLost
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workflow: bill}
            exp_annotations:
              summary: Workers are lost again and again
              description: Tasks of bill in shop keep losing their workers.
              runbook: docs/monitoring.md#perdureworkerslost
      - {alertname: PerdureWorkersLost, eval_time: 55m}

  - name: dead letters stay pending through a hand-over, and are counted once
    interval: 1m
    input_series:
      - {series: 'perdure_dead_letters_pending{instance="a",namespace="shop",workflow="bill"}', values: 2x11 stale}
      - {series: 'perdure_dead_letters_pending{instance="b",namespace="shop",workflow="bill"}', values: _x14 2x6 stale}
    alert_rule_test:
      - {alertname: PerdureDeadLettersPending, eval_time: 14m}
      - alertname: PerdureDeadLettersPending
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workflow: bill}
            exp_annotations:
              summary: Dead letters wait for a person
              description: "Pending dead letters of bill in shop: 2."
              runbook: docs/monitoring.md#perduredeadletterspending
      - {alertname: PerdureDeadLettersPending, eval_time: 26m}

  - name: failures count from a series' first value, unless they are few or a small share
    interval: 1m
    input_series:
      - {series: 'perdure_runs_finished_total{namespace="shop",workflow="bill",phase="SUCCEEDED"}', values: 4x80}
      - {series: 'perdure_runs_finished_total{namespace="shop",workflow="bill",phase="CANCELLED"}', values: 50x80}
      - {series: 'perdure_runs_finished_total{namespace="shop",workflow="bill",phase="FAILED"}', values: _x10 4x70}
      - {series: 'perdure_runs_finished_total{namespace="shop",workflow="rare",phase="FAILED"}', values: 2x80}
      - {series: 'perdure_runs_finished_total{namespace="shop",workflow="busy",phase="SUCCEEDED"}', values: 9+9x80}
      - {series: 'perdure_runs_finished_total{namespace="shop",workflow="busy",phase="FAILED"}', values: 1+1x80}
    alert_rule_test:
      - {alertname: PerdureRunsFailing, eval_time: 14m}
      - alertname: PerdureRunsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workflow: bill}
            exp_annotations:
              summary: Many runs of a workflow fail
              description: 50% of the last hour's runs of bill in shop failed.
              runbook: docs/monitoring.md#perdurerunsfailing
      - {alertname: PerdureRunsFailing, eval_time: 71m}

  - name: an old workflow begins to fail on two replicas, of which one restarts
    interval: 5m
    input_series:
      - series: perdure_runs_finished_total{instance="a",namespace="shop",workflow="bill",phase="FAILED"}
        values: 90x30 91x20
      - series: perdure_runs_finished_total{instance="b",namespace="shop",workflow="bill",phase="FAILED"}
        values: 90x30 2x20
    alert_rule_test:
      - {alertname: PerdureRunsFailing, eval_time: 150m}
      - alertname: PerdureRunsFailing
        eval_time: 165m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workflow: bill}
            exp_annotations:
              summary: Many runs of a workflow fail
              description: 100% of the last hour's runs of bill in shop failed.
              runbook: docs/monitoring.md#perdurerunsfailing
      - {alertname: PerdureRunsFailing, eval_time: 220m}

  - name: Runs lose their journals, and are then cancelled
    interval: 1m
    input_series:
      - {series: 'perdure_runs_without_journal{instance="a",namespace="shop"}', values: _x5 3x5 stale}
      - {series: 'perdure_runs_without_journal{instance="b",namespace="shop"}', values: _x5 3 stale}
    alert_rule_test:
      - {alertname: PerdureRunsWithoutJournal, eval_time: 4m}
      - alertname: PerdureRunsWithoutJournal
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop}
            exp_annotations:
              summary: The database has lost the journals of Runs
              description: "Runs in shop that will not go on: 3."
              runbook: docs/monitoring.md#perdurerunswithoutjournal
      - {alertname: PerdureRunsWithoutJournal, eval_time: 16m}

  - name: One Workflow is mended at once, and another after twenty minutes
    interval: 1m
    input_series:
      - {series: 'perdure_workflows_invalid{namespace="shop",workflow="brief"}', values: 1x3 stale}
      - {series: 'perdure_workflows_invalid{namespace="shop",workflow="bill"}', values: 1x20 stale}
    alert_rule_test:
      - {alertname: PerdureWorkflowInvalid, eval_time: 14m}
      - alertname: PerdureWorkflowInvalid
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workflow: bill}
            exp_annotations:
              summary: A Workflow is invalid
              description: bill in shop starts no runs, also not on its schedule.
              runbook: docs/monitoring.md#perdureworkflowinvalid
      - {alertname: PerdureWorkflowInvalid, eval_time: 26m}

  - name: One namespace nearly fills its share, and deletes some files after twenty minutes
    interval: 1m
    input_series:
      - {series: 'perdure_file_bytes{namespace="shop"}', values: 90x20 10x10}
      - {series: 'perdure_file_bytes{namespace="lab"}', values: 50x30}
      - {series: 'perdure_file_bytes_limit{scope="namespace"}', values: 100x30}
      - {series: 'perdure_file_bytes_limit{scope="all"}', values: 200x30}
    alert_rule_test:
      - {alertname: PerdureFilesNearlyFull, eval_time: 14m}
      - alertname: PerdureFilesNearlyFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: There is little room left for files
              description: The files of shop take 90% of their room.
              runbook: docs/monitoring.md#perdurefilesnearlyfull
      - {alertname: PerdureFilesNearlyFull, eval_time: 22m}
