"""Whether the leader's work follows changes: beside many finished Runs, and behind a long queue of ready tasks."""

import asyncio
import contextlib
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.contenders import perdure_pool
from benchmarks.figures import Comparison
from benchmarks.stage import Stage, stage
from perdure.compiler import compile_workflow
from perdure.engine.ports import NewRun
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store.dispatch import launches
from tests.support import postgres
from tests.support.builders import flow, job, loop, resource, value
from tests.support.cluster import OPERATOR, SYSTEM, Cluster, kubectl, open_cluster, wait_for

FINISHED, IDLE_SECONDS = 50_000, 60
_BACKLOGS, _WIDTH, _LOOKS = (1_000, 10_000), 100, 101
_INSTANT = flow(value("a", 1), output="${{ steps.a.output }}")


def compare_backlogs(rounds: int) -> Iterator[Comparison]:
    comparison = Comparison("One look of the dispatcher", "ms")
    with tempfile.TemporaryDirectory() as folder, postgres.embedded(Path(folder)) as url:
        asyncio.run(_look_at_backlogs(url, rounds, comparison))
    yield comparison


async def _look_at_backlogs(url: str, rounds: int, comparison: Comparison) -> None:
    spec = WorkflowSpec.model_validate(flow(loop("each", job("a"), count=_WIDTH, parallelism=_WIDTH)))
    caps, queued = launches.Caps(500, 200), 0
    async with perdure_pool.opened(url) as engine:
        for size in _BACKLOGS:
            await perdure_pool.Chains(engine).start((size - queued) // _WIDTH, NewRun("w", compile_workflow(spec), {}))
            while (queued := postgres.sql(url, "SELECT count(*) FROM perdure.launches")[0][0]) < size:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            postgres.sql(url, "VACUUM ANALYZE")
            for _ in range(rounds):
                looks = []
                for _ in range(_LOOKS):
                    began = time.perf_counter()
                    assert await launches.next_to_create(engine.db, engine.driver, caps, 32)
                    looks.append(1000 * (time.perf_counter() - began))
                comparison.add(f"{size:,} ready tasks", statistics.median(looks))


def compare_finished_runs(rounds: int) -> Iterator[Comparison]:
    measures = (
        (Comparison("The leader, restarted", "seconds until ready"), _seconds_until_ready),
        (Comparison("The leader, idle", "ms of processor time a second"), _idle_milliseconds),
        (Comparison("A new Run", "ms until its final status"), _milliseconds_for_a_run),
    )
    with open_cluster() as cluster, stage(cluster) as on:
        for name, count in (("No Runs", 0), (f"{FINISHED:,} finished Runs", FINISHED)):
            _fill(on, count)
            for comparison, measure in measures * rounds:
                comparison.add(name, measure(cluster, on))
    yield from (comparison for comparison, _ in measures)


def _fill(on: Stage, count: int) -> None:
    """With copies of a Run that has ended, while the operator is away."""
    cluster, ended = on.namespace.cluster, on.namespace.start(_INSTANT, f"first-of-{count}").ends()
    path = f"/apis/perdure.dev/v1alpha1/namespaces/{on.namespace.name}/runs"

    def copy(number: int) -> None:
        run = cluster.http.post(path, json=resource("Run", f"old-{number}", {"workflowSpec": _INSTANT})).json()
        cluster.http.put(f"{path}/old-{number}/status", json=run | {"status": ended}).raise_for_status()

    with _operator_away(cluster), ThreadPoolExecutor(8) as clients:
        list(clients.map(copy, range(count)))
    cluster.wait_until_healthy()


@contextlib.contextmanager
def _operator_away(cluster: Cluster) -> Iterator[None]:
    kubectl("scale", "deployment/perdure", "-n", SYSTEM, "--replicas=0")
    try:
        wait_for(lambda: not cluster.pods(SYSTEM, OPERATOR))
        yield
    finally:
        kubectl("scale", "deployment/perdure", "-n", SYSTEM, "--replicas=1")


def _seconds_until_ready(cluster: Cluster, on: Stage) -> float:
    """Until a new Pod has run a Run, and answers through its Service."""
    with _operator_away(cluster):
        began = time.perf_counter()
    on.output_of(_INSTANT)
    wait_for(lambda: cluster.api("/readyz").is_success)
    return time.perf_counter() - began


def _idle_milliseconds(cluster: Cluster, _: Stage) -> float:
    def used() -> float:
        return float(re.findall(r"^process_cpu_seconds_total (\S+)", cluster.metrics_of(leader), re.M)[0])

    leader = cluster.leader()
    before = used()
    time.sleep(IDLE_SECONDS)
    return 1000 * (used() - before) / IDLE_SECONDS


def _milliseconds_for_a_run(_: Cluster, on: Stage) -> float:
    runs = (resource("Run", f"new-{time.time_ns()}", {"workflowSpec": _INSTANT}) for _ in range(21))
    return 1000 * statistics.median(on.seconds_until([run], lambda status: "finishedAt" in status) for run in runs)
