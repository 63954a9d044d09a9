# This checkout looks right, and passes every run in which nothing crashes. Yet it can charge a card twice:
#   perdure chaos examples/flawed-checkout.yaml --explore --yes
apiVersion: perdure.dev/v1alpha1
kind: Workflow
metadata:
  name: flawed-checkout
spec:
  params:
    cents: {default: 4900}
  steps:
    - name: charge
      input: {cents: "${{ params.cents }}"}
      python:
        source: |
          def main(ctx, cents):
              def charge():
                  print(f"charging {cents / 100:.2f}")
                  return {"charged": cents}

              return ctx.effect("charge", charge)

    - name: receipt
      env: {CENTS: "${{ steps.charge.output.charged }}"}
      run: {script: 'echo "Thank you for $CENTS cents"', output: stdout}
  output: ${{ steps.receipt.output }}
