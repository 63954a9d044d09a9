# Takes an order: checks stock and fraud side by side, charges the card once, and writes a receipt.
apiVersion: perdure.dev/v1alpha1
kind: Workflow
metadata:
  name: order
spec:
  params:
    customer: {type: string}
    items:
      type: array
      default: [{sku: lamp, cents: 4900, count: 1}, {sku: bulb, cents: 350, count: 4}]
  steps:
    - name: price
      value:
        cents: ${{ params.items.map(i, i.cents * i.count).sum() }}

    - name: reserve
      needs: [price]
      env:
        SKUS: ${{ params.items.map(i, i.sku).join(" ") }}
      run:
        script: |
          for sku in $SKUS; do echo "reserved $sku"; done
          echo '{"warehouse": "north"}' > "$PERDURE_OUTPUT"

    - name: screen
      input:
        cents: ${{ steps.price.output.cents }}
      python:
        source: |
          def main(ctx, cents):
              return {"approved": cents < 100_000}

    - name: charge
      needs: [reserve]
      if: ${{ steps.screen.output.approved }}
      input:
        customer: ${{ params.customer }}
        cents: ${{ steps.price.output.cents }}
      python:
        source: |
          def main(ctx, customer, cents):
              def charge():
                  # A real step would call the payment provider here, and hand it this key.
                  key = ctx.idempotency_key("charge")
                  print(f"charging {customer} {cents / 100:.2f}")
                  return {"payment": "pay_" + key[:8], "cents": cents}

              # Once recorded, the charge is not made again, even if this Pod dies and the task runs anew.
              # Should it die before the record, the provider knows the repeat by its key.
              return ctx.effect("charge", charge, idempotent=True)

    - name: receipt
      value:
        customer: ${{ params.customer }}
        cents: ${{ steps.charge.output.cents }}
        payment: ${{ steps.charge.output.payment }}
        shipsFrom: ${{ steps.reserve.output.warehouse }}
  output: ${{ steps.receipt.output }}
---
apiVersion: perdure.dev/v1alpha1
kind: Run
metadata:
  name: order-1
spec:
  workflow: order
  params: {customer: ada}
