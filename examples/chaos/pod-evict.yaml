# A node is drained under the step three times running. That spends losses, so its one allowed attempt is enough.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: pod-evict
spec:
  faults:
    - {type: pod-evict, limit: 3}
  expect: {faults: 3, minRetries: 3, maxRetries: 3}
  workflowSpec:
    steps:
      - name: export
        retry: {maxAttempts: 1}
        run: {script: echo exported}
