# A service answers 503 to every attempt, so the real one is never asked. The run falls back on a default.
apiVersion: perdure.dev/v1alpha1
kind: Scenario
metadata:
  name: http-error
spec:
  faults:
    - {type: http-error, step: rates, status: 503, attempt: any}
  expect: {faults: 3, minRetries: 2}
  workflowSpec:
    steps:
      - name: rates
        continueOnFailure: true
        retry: {maxAttempts: 3, delay: 200ms}
        http: {url: "https://shop.example/rates"}
      - name: rate
        value: '${{ steps.rates.status == "SUCCEEDED" ? steps.rates.output.body.eur : 1.0 }}'
