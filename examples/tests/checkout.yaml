# Tests of checkout.yaml, which need no provider and wait for nothing:
#   perdure test examples/checkout.yaml examples/tests/checkout.yaml
apiVersion: perdure.dev/v1alpha1
kind: Test
metadata:
  name: ships-once-it-is-paid
spec:
  workflow: checkout
  params: {order: A17}
  signals: {paid-ch_1: {}}
  mocks:
    - {step: reserve, output: {body: {id: res_1}}}
    - {step: charge, output: {body: {id: ch_1}}}
    - {step: ship, output: {body: {id: ship_1}}}
  expect:
    output: {shipment: ship_1}
    steps:
      unpaid: {status: SKIPPED}
      charge/undo: {attempts: 0}
---
apiVersion: perdure.dev/v1alpha1
kind: Test
metadata:
  name: refunds-after-an-hour-of-silence
spec:
  workflow: checkout
  params: {order: A17}
  mocks:
    - {step: reserve, output: {body: {id: res_1}}}
    - {step: charge, output: {body: {id: ch_1}}}
    - {step: charge/undo, attempt: [1, 2], error: the provider answered 503}
    - {step: charge/undo}
    - {step: reserve/undo}
  expect:
    phase: FAILED
    error: never confirmed
    undone: true
    steps:
      ship: {attempts: 0}
      charge/undo: {attempts: 3, input: {url: "http://provider:8000/charges/ch_1"}}
