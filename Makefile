# Every target does its own set-up. Paths stay relative, so the checkout may be anywhere.

PYTHON ?= python3
# Such as linux/amd64,linux/arm64. Docker can only push such images, and not keep them.
PLATFORMS ?=
BUILD ?= $(if $(PLATFORMS),docker buildx build --push -t,docker build -t)
REGISTRY ?= localhost
HELM_FLAGS ?=
SEEDS ?= 1-1000
FUZZ_SCALE ?= 20
SOAK_FLAGS ?=
BENCH_FLAGS ?=

VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' operator/perdure/__init__.py)
OPERATOR_IMAGE := $(REGISTRY)/perdure-operator:$(VERSION)
WORKER_IMAGE := $(REGISTRY)/perdure-worker:$(VERSION)
ONLY_FOR_WORKERS := apprise dulwich markdown pysocks socksio
LAST_RELEASE := 03bf24e
NEEDS_A_CLUSTER = $(if $(PERDURE_TEST_KUBECONFIG),,$(error Set PERDURE_TEST_KUBECONFIG to the kubeconfig of a cluster that may be broken))
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest

# The tests start Python hundreds of times.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test simulate fuzz soak test-tools test-browser test-cluster test-upgrade lint images install kind generate screenshot pins
.PHONY: bench bench-expressions bench-files bench-loops bench-nodes bench-pages bench-proving bench-search import-corpus
.NOTPARALLEL:

demo: .venv/.local
	! $(BIN)/perdure chaos examples/flawed-checkout.yaml --explore --yes
	sed 's/"charge", charge)/"charge", charge, on_doubt="park")/' examples/flawed-checkout.yaml | $(BIN)/perdure chaos - --explore --yes
	$(BIN)/perdure chaos examples/order.yaml examples/order-chaos.yaml --heartbeat 1s

test: .venv/.dev
	$(PYTEST) --numprocesses 3 --dist worksteal $(addprefix --ignore=tests/,tools browser cluster upgrade)

simulate: .venv/.dev
	$(BIN)/python -m tests.simulation $(SEEDS)

fuzz: .venv/.dev
	PERDURE_FUZZ_SCALE=$(FUZZ_SCALE) $(PYTEST) tests/fuzz --timeout 0

soak: .venv/.dev
	$(BIN)/python -m tests.soak $(SOAK_FLAGS)

test-tools: .venv/.dev
	$(PYTEST) tests/tools

test-browser: .venv/.dev
	$(PYTEST) tests/browser

screenshot: .venv/.dev
	$(BIN)/python -m tests.browser.screenshot docs/recovery.png

test-cluster: .venv/.dev
	$(NEEDS_A_CLUSTER)
	$(PYTEST) tests/cluster --numprocesses 4 --maxschedchunk 1 -m "not disruptive"
	$(PYTEST) tests/cluster -m disruptive

test-upgrade: .venv/.dev
	$(NEEDS_A_CLUSTER)
	rm -rf .venv/release && mkdir .venv/release
	git archive $(LAST_RELEASE) | tar -x -C .venv/release
	$(BUILD) $(REGISTRY)/perdure-operator:0.1.0 .venv/release/operator
	$(BUILD) $(REGISTRY)/perdure-worker:0.1.0 .venv/release/worker_image
	$(MAKE) images
	PERDURE_TEST_RELEASE=.venv/release PERDURE_TEST_REGISTRY=$(REGISTRY) $(PYTEST) tests/upgrade

lint: .venv/.dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

images:
	$(BUILD) $(OPERATOR_IMAGE) $(addprefix --platform=,$(PLATFORMS)) operator
	$(BUILD) $(WORKER_IMAGE) $(addprefix --platform=,$(PLATFORMS)) worker_image

install:
	helm upgrade --install --wait perdure charts/perdure --namespace perdure-system --create-namespace \
		--set image.registry=$(REGISTRY) $(HELM_FLAGS)

kind: images
	kind get clusters | grep -qx perdure || kind create cluster --config kind-config.yaml --wait 2m
	kind load docker-image --name perdure $(OPERATOR_IMAGE) $(WORKER_IMAGE)
	$(MAKE) install HELM_FLAGS="--kube-context kind-perdure $(HELM_FLAGS)"

generate: .venv/.dev
	$(BIN)/python -m perdure.spec.resources.crds crds charts/perdure/files/crds
	$(BIN)/python -m perdure.app.reference docs
	$(BIN)/perdure schema >perdure.schema.json

bench: .venv/.dev
	$(PIP) --editable '.[bench]'
	-npm install --silent --ignore-scripts --prefix .venv/npm @restatedev/restate-server@1.8.1
	PATH="$$PATH:$(CURDIR)/.venv/npm/node_modules/.bin" $(BIN)/python -m benchmarks $(BENCH_FLAGS)

bench-expressions: .venv/.local
	$(BIN)/python -m benchmarks.expressions $(BENCH_FLAGS)

bench-files: .venv/.dev
	$(BIN)/python -m benchmarks.files

import-corpus: .venv/.dev
	$(BIN)/python -m benchmarks.import_corpus $(CORPUS)

bench-loops: .venv/.local
	$(BIN)/python benchmarks/loops.py

bench-nodes: .venv/.dev
	$(BIN)/python -m benchmarks.nodes

bench-pages: .venv/.dev
	$(BIN)/python -m benchmarks.pages

bench-proving: .venv/.dev
	$(BIN)/python -m benchmarks.proving

bench-search: .venv/.dev
	$(BIN)/python -m benchmarks.search

# Needs uv.
pins:
	uv pip compile -q pyproject.toml --no-header --no-annotate --python-version 3.11 --python-platform linux \
		$(addprefix --no-emit-package=,$(ONLY_FOR_WORKERS)) -o operator/requirements.txt
	uv pip compile -q pyproject.toml --no-header --no-annotate --python-version 3.11 --universal --all-extras \
		-c operator/requirements.txt -o constraints.txt
	printf '%s\n' apprise dulwich httpx jsonschema obstore pysocks socksio | uv pip compile -q - --no-header --no-annotate --python-version 3.12 --python-platform linux \
		-c constraints.txt -o worker_image/requirements.txt

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 16) else "Perdure needs Python 3.11 to 3.15: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/.local: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(PIP) --editable '.[local]'
	@touch $@

.venv/.dev: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(PIP) --editable '.[local,dev]'
	@touch .venv/.local $@
