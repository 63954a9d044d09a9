# Postgres drops the operator's sessions between an effect and its record. The worker keeps trying.
# In a cluster this needs the Helm value chaos.engineFaults.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: db-disconnect
spec:
  faults:
    - {type: db-disconnect, at: before-effect-record}
  expect: {duplicateEffects: 0, maxRetries: 0}
  workflowSpec:
    steps:
      - name: book
        run: {script: perdure-effect book echo booked}
