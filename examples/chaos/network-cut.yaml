# A worker is cut off for longer than its lease, with its result in hand. The next attempt finds the effect recorded.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: network-cut
spec:
  faults:
    - {type: network-cut, at: before-report}
  expect: {duplicateEffects: 0, minRetries: 1}
  workflowSpec:
    steps:
      - name: invoice
        run: {script: perdure-effect invoice echo invoiced}
