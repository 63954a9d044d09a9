# Pods vanish after charging, and the seed picks which. Only their leases reveal it, and nobody is charged twice.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: pod-delete
spec:
  seed: 42
  faults:
    - {type: pod-delete, step: charge, at: after-effect, probability: 0.5}
  expect: {duplicateEffects: 0, maxRecovery: 2m}
  workflowSpec:
    steps:
      - name: each
        loop:
          over: [ada, bo, cy, dee]
          parallelism: 4
          steps:
            - name: charge
              env: {CUSTOMER: "${{ item }}"}
              run: {script: 'perdure-effect charge echo "charged $CUSTOMER"'}
