"""Runs of empty pool steps in the cluster of `make test-cluster`, with Run objects and without."""

from collections.abc import Iterator

from benchmarks.contenders import CHAIN, RUNS, STEPS, perdure_pool
from benchmarks.figures import Comparison
from benchmarks.stage import Stage, stage
from tests.support.builders import flow, py, resource
from tests.support.cluster import SYSTEM, open_cluster

_ROLE, _CALLERS = "perdure-edit", 32
# It runs in a Pod, since the API server's proxy would cost more than the runs do.
_APPLICATION = """
import http.client, json, ssl, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

def main(ctx, host, workflow, runs, callers):
    account = Path("/var/run/secrets/kubernetes.io/serviceaccount")
    path = f"/api/v1/namespaces/{(account / 'namespace').read_text()}/runs?wait=5m"
    headers = {"Authorization": f"Bearer {(account / 'token').read_text()}", "Content-Type": "application/json"}
    tls, left = ssl.create_default_context(cafile="/perdure/identity/ca.crt"), iter(range(runs))

    def call(_):
        connection = http.client.HTTPSConnection(host, context=tls)
        for _ in left:
            connection.request("POST", path, json.dumps({"workflow": workflow}).encode(), headers)
            assert json.load(connection.getresponse())["phase"] == "SUCCEEDED"

    began = time.perf_counter()
    with ThreadPoolExecutor(callers) as threads:
        list(threads.map(call, range(callers)))
    return runs / (time.perf_counter() - began)
"""


def runs_a_second(on: Stage, workflow: str, runs: int) -> float:
    """Each of the application's callers starts a run through the API, and waits for its result."""
    given = {"host": f"perdure.{SYSTEM}.svc:8443", "workflow": workflow, "runs": runs, "callers": _CALLERS}
    step = py("call", _APPLICATION, input=given, pod={"serviceAccountName": _ROLE}, retry={"maxAttempts": 1})
    return float(on.output_of(flow(step, output="${{ steps.call.output }}")))


def compare(rounds: int) -> Iterator[Comparison]:
    throughput = Comparison(f"{RUNS} runs of {STEPS} steps", "runs a second")
    latency = Comparison(f"A Run with a chain of {CHAIN} steps", "ms a step")
    chain = perdure_pool.chain(STEPS)
    workflows = {"with": chain, "without": chain | {"runObjects": False}}
    with open_cluster() as cluster, stage(cluster) as on:
        on.namespace.token_with(_ROLE)
        on.warm_up(perdure_pool.SLOTS)
        for name, spec in workflows.items():
            on.namespace.apply(resource("Workflow", name, spec))
            runs_a_second(on, name, RUNS // 6)
        for _ in range(rounds):
            for name in workflows:
                throughput.add(f"Through the API, {name} objects", runs_a_second(on, name, RUNS))
            throughput.add("Run objects, until their final status", RUNS / on.seconds_for_runs(chain, RUNS))
            latency.add("Perdure", 1000 * on.seconds_for_runs(perdure_pool.chain(CHAIN)) / CHAIN)
    yield from (throughput, latency)
