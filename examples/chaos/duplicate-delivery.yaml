# Two workers are launched for one task, and a report arrives twice. The step still runs once.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: duplicate-delivery
spec:
  faults:
    - {type: duplicate-delivery, at: before-claim}
  expect: {duplicateEffects: 0, maxRetries: 0}
  workflowSpec:
    steps:
      - name: refund
        run: {script: perdure-effect refund echo refunded}
