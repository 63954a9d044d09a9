# A slow network is not a lost worker: the step that may run only once is left to finish.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: latency
spec:
  faults:
    - {type: latency, at: after-lease, delay: 500ms, duration: 1m}
  expect: {maxRetries: 0}
  workflowSpec:
    steps:
      - name: pay
        sideEffects: true
        run: {script: echo paid}
