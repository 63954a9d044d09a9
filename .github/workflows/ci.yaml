# The make targets of .ci/run, with the cluster on kind.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    # This image has Docker, Chrome and openssl.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - uses: helm/kind-action@v1.13.0
        with:
          # `make kind` creates the cluster. The name lets this action delete it at the end.
          install_only: true
          cluster_name: perdure
          version: v0.30.0
          kubectl_version: v1.34.0
      - name: Install Prometheus and PgBouncer
        run: sudo apt-get update -qq && sudo apt-get install -qq -y --no-install-recommends prometheus pgbouncer
      # Ubuntu's is too old to serve S3.
      - name: Install rclone
        run: curl -fsSL https://rclone.org/install.sh | sudo bash

      - run: make lint
      - run: TMPDIR=/dev/shm make test
      - run: TMPDIR=/dev/shm make test-browser
      - run: make kind
      - run: make test-tools
      - run: PERDURE_TEST_KUBECONFIG="$HOME/.kube/config" make test-cluster
