apiVersion: v2
name: perdure
description: A Kubernetes operator that runs workflows and can prove what happened to them.
type: application
version: 0.2.0
appVersion: 0.2.0
# Field selectors on custom resources.
kubeVersion: ">=1.31.0-0"
keywords: [workflows, durable-execution, operator]
