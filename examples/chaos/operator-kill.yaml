# The operator is killed while a step that may run only once is under way. Its outage costs the worker nothing.
# In a cluster this needs the Helm value chaos.engineFaults.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: operator-kill
spec:
  faults:
    - {type: operator-kill, step: pay, at: before-report}
  expect: {maxRetries: 0}
  workflowSpec:
    steps:
      - name: pay
        sideEffects: true
        run: {script: echo paid}
      - name: confirm
        needs: [pay]
        run: {script: echo confirmed}
