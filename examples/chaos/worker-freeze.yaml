# A worker stalls for longer than its lease, and wakes as a zombie. Its task has moved on, and it can begin no effect.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: worker-freeze
spec:
  faults:
    - {type: worker-freeze, at: after-start}
  expect: {duplicateEffects: 0, minRetries: 1}
  workflowSpec:
    steps:
      - name: ship
        run: {script: perdure-effect ship echo shipped}
