"""What attempts used, beside the requests that their Pods really had."""

from tests.support.builders import flow, pool, py, sh
from tests.support.cluster import OPERATOR, SYSTEM

LOAD = """
import time
def main(ctx, mebibytes):
    held, until = b"x" * (mebibytes << 20), time.process_time() + 0.5
    while time.process_time() < until:
        pass
"""
ONCE = {"retry": {"maxAttempts": 1}, "continueOnFailure": True}


def resources_of(run, task, kind="TASK_SUCCEEDED"):
    return run.journal().all(kind, task)[0]["data"]["resources"]


def requests_in(used):
    return used["cpuRequest"], used["memoryRequestBytes"] and used["memoryRequestBytes"] >> 20


def test_attempts_in_pods_and_pools_are_measured_beside_their_effective_requests(cluster, namespace, perdure):
    limits = [{"type": "Container", "defaultRequest": {"cpu": "70m", "memory": "90Mi"}}]
    namespace.apply(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "usual"}, "spec": {"limits": limits}},
        pool(slots=2, pod={"resources": {"requests": {"cpu": "100m", "memory": "400Mi"}, "limits": {"memory": "1Gi"}}}),
    )
    own = {"resources": {"requests": {"cpu": "250m", "memory": "64Mi"}}}
    steps = (
        py("own", LOAD, input={"mebibytes": 100}, pod=own),
        py("usual", LOAD, input={"mebibytes": 100}, pod={"resources": {}}),
        py("pooled", LOAD, input={"mebibytes": 100}, pool="warm"),
        py("pooled-next", LOAD, input={"mebibytes": 1}, pool="warm", needs=["pooled"]),
        sh("late", "while :; do :; done", image="busybox:1.36", timeout=3, **ONCE),
    )
    (run := namespace.start(flow(*steps))).ends()
    expected = {
        "own": (100, 0.25, 64),
        "usual": (100, 0.07, 90),
        "pooled": (100, 0.05, 200),
        "pooled-next": (1, 0.05, 200),
    }
    for task, (mebibytes, *requests) in expected.items():
        used = resources_of(run, task)
        assert 0.5 <= used["cpuSeconds"] < 2, task
        assert mebibytes <= used["peakMemoryBytes"] >> 20 < mebibytes + 45, task
        assert requests_in(used) == tuple(requests), task
    late = resources_of(run, "late", "TASK_FAILED")
    assert (0 < late["cpuSeconds"] <= late["seconds"], late["peakMemoryBytes"] < 8 << 20) == (True, True)
    assert requests_in(late) == (0.07, 90)
    assert "MiB at peak, of 64 MiB requested" in perdure("status", "run", "-n", namespace.name).stdout
    metrics = "".join(map(cluster.metrics_of, cluster.pods(SYSTEM, OPERATOR)))
    assert f'perdure_task_peak_memory_bytes_count{{namespace="{namespace.name}",workflow=""}} 5.0' in metrics


def test_an_attempt_that_runs_out_of_memory_has_its_peak_unless_its_worker_was_killed_too(namespace):
    step = py("a", LOAD, input={"mebibytes": 400}, pod={"resources": {"limits": {"memory": "200Mi"}}}, **ONCE)
    (run := namespace.start(flow(step))).ends()
    [failed] = (event["data"] for event in run.journal().all("TASK_FAILED", "a"))
    assert failed["error"]["reason"] == "OutOfMemory"
    # With cgroup v2, the kernel kills every process of the container.
    if used := failed.get("resources"):
        assert 120 < used["peakMemoryBytes"] >> 20 < 220
        assert requests_in(used) == (0.01, 200), "the chart's default, and the limit"
