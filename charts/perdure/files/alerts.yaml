# Only the leader exports gauges. Looking five minutes back keeps an alert from clearing during a hand-over.
groups:
  - name: perdure
    rules:
      - alert: PerdureNoLeader
        expr: absent(perdure_leader == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No Perdure operator is leading
          description: The operator or its Postgres is down, or Prometheus does not scrape the operator.
          runbook: docs/monitoring.md#perdurenoleader

      - alert: PerdureLoopFailing
        expr: sum by (loop) (rate(perdure_loop_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A background loop keeps failing
          description: The operator's {{ $labels.loop }} loop has kept failing for 15 minutes.
          runbook: docs/monitoring.md#perdureloopfailing

      - alert: PerdureTasksNotStarting
        expr: max by (namespace, workflow) (max_over_time(perdure_oldest_ready_task_age_seconds[5m])) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: Ready tasks do not start
          description: >-
            A task of {{ or $labels.workflow "an inline workflow" }} in {{ $labels.namespace }} has waited
            {{ $value | humanizeDuration }} for a worker.
          runbook: docs/monitoring.md#perduretasksnotstarting

      - alert: PerdureWorkersLost
        expr: sum by (namespace, workflow) (increase(perdure_lease_expirations_total[15m])) >= 3
        # Longer than the window, so that one drained node does not fire it.
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Workers are lost again and again
          description: >-
            Tasks of {{ or $labels.workflow "an inline workflow" }} in {{ $labels.namespace }} keep losing their
            workers.
          runbook: docs/monitoring.md#perdureworkerslost

      - alert: PerdureDeadLettersPending
        expr: max by (namespace, workflow) (max_over_time(perdure_dead_letters_pending[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Dead letters wait for a person
          description: >-
            Pending dead letters of {{ or $labels.workflow "an inline workflow" }} in {{ $labels.namespace }}:
            {{ $value }}.
          runbook: docs/monitoring.md#perduredeadletterspending

      # increase() misses what a series holds when it first appears, and a workflow's first failures make a new series.
      - record: namespace_workflow_phase:perdure_runs_finished:increase1h
        expr: |
          sum by (namespace, workflow, phase) (
            (last_over_time(perdure_runs_finished_total[1h])
              unless last_over_time(perdure_runs_finished_total[1h] offset 1h))
            or increase(perdure_runs_finished_total[1h])
          )

      - alert: PerdureRunsFailing
        expr: |
          sum without (phase) (namespace_workflow_phase:perdure_runs_finished:increase1h{phase="FAILED"} >= 3)
            / sum without (phase) (namespace_workflow_phase:perdure_runs_finished:increase1h{phase!="CANCELLED"})
            > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Many runs of a workflow fail
          description: >-
            {{ $value | humanizePercentage }} of the last hour's runs of {{ or $labels.workflow "inline workflows" }}
            in {{ $labels.namespace }} failed.
          runbook: docs/monitoring.md#perdurerunsfailing

      - alert: PerdureRunsWithoutJournal
        expr: max by (namespace) (max_over_time(perdure_runs_without_journal[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The database has lost the journals of Runs
          description: "Runs in {{ $labels.namespace }} that will not go on: {{ $value }}."
          runbook: docs/monitoring.md#perdurerunswithoutjournal

      - alert: PerdureFilesNearlyFull
        expr: |
          max by (namespace) (perdure_file_bytes) / scalar(max(perdure_file_bytes_limit{scope="namespace"})) > 0.8
            or sum(max by (namespace) (perdure_file_bytes)) / max(perdure_file_bytes_limit{scope="all"}) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: There is little room left for files
          description: >-
            The files of {{ or $labels.namespace "all namespaces" }} take {{ $value | humanizePercentage }} of their room.
          runbook: docs/monitoring.md#perdurefilesnearlyfull

      - alert: PerdureWorkflowInvalid
        expr: max by (namespace, workflow) (max_over_time(perdure_workflows_invalid[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A Workflow is invalid
          description: "{{ $labels.workflow }} in {{ $labels.namespace }} starts no runs, also not on its schedule."
          runbook: docs/monitoring.md#perdureworkflowinvalid
