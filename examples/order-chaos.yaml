# Kills the worker of order.yaml just after it has charged the card. The customer must still pay only once.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: lose-the-charge
spec:
  workflow: order
  params: {customer: ada}
  faults:
    - {type: pod-delete, step: charge, at: after-effect}
  expect: {phase: SUCCEEDED, duplicateEffects: 0, maxRecovery: 1m}
