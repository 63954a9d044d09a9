# Fits a line at several learning rates and picks the best. The code is a folder that you upload, with no image to build:
#   perdure run examples/sweep/sweep.yaml -p code=examples/sweep/src
# A fit is cached by its rate, its data and its code, so a second sweep computes only what is new.
apiVersion: perdure.dev/v1alpha1
kind: Workflow
metadata:
  name: sweep
spec:
  params:
    code: {type: file}
    rates: {default: [0.001, 0.01, 0.3]}
    atOnce: {default: 3, minimum: 1}
    memory: {enum: [256Mi, 1Gi, 4Gi], default: 256Mi}
  steps:
    - name: sample
      python: {handler: "line.data:sample", code: "${{ params.code }}"}
      save: {points: $PERDURE_FILES/points.json}

    - name: fits
      loop:
        over: ${{ params.rates }}
        parallelism: ${{ params.atOnce }}
        steps:
          - name: fit
            input: {rate: "${{ item }}"}
            load: {$PERDURE_FILES/points.json: "${{ steps.sample.files.points }}"}
            python: {handler: "line.fit:fit", code: "${{ params.code }}"}
            pod: {resources: {limits: {memory: "${{ params.memory }}"}}}
            cache: {}
  output: ${{ steps.fits.output.sortBy(fit, fit.loss)[0] }}
