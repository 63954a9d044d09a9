# The worst moment: the money has left, and nothing is recorded yet. The task is parked for a person, and not repeated.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: worker-kill
spec:
  faults:
    - {type: worker-kill, at: before-effect-record}
  expect: {phase: FAILED, error: outcome unknown, duplicateEffects: 0}
  workflowSpec:
    steps:
      - name: transfer
        python:
          source: |
            def main(ctx):
                return ctx.effect("transfer", lambda: print("sent 500.00"), on_doubt="park")
