"""How long after its node loses power is a task running on another? For Perdure and, beside it, for a Job.

It needs the cluster of `make test-cluster`. Each step says that it runs to a server outside Perdure, which is polled.
"""

import contextlib
import secrets
import statistics
import time

from tests.support.builders import flow
from tests.support.cluster import (
    CONTAINER_SECURITY,
    POD_SECURITY,
    SYSTEM,
    Cluster,
    Namespace,
    kubectl,
    open_cluster,
    scheduling_only_on,
    wait_for,
    without_power,
)
from tests.support.witness import Witness, witnessed

ROUNDS = 3
LONGEST_SECONDS = 900


def start_run(namespace: Namespace, word: str) -> None:
    namespace.start(flow(witnessed("step", f"tell('{word}') > 1 or hold('never')")), word)


def start_job(namespace: Namespace, word: str) -> None:
    source = witnessed("step", f"tell('{word}') > 1 or hold('never')")["python"]["source"] + "\nmain(None)"
    container = {"name": "step", "image": "python:3.12-slim", "command": ["python", "-c", source]}
    pod = {
        "restartPolicy": "Never",
        "securityContext": POD_SECURITY,
        "containers": [container | {"securityContext": CONTAINER_SECURITY}],
    }
    namespace.apply(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": word}, "spec": {"template": {"spec": pod}}}
    )


def recoveries(cluster: Cluster, node: str, *, with_a_job: bool) -> list[float]:
    """The run's, and then the Job's. The clock starts before the power is cut."""
    starts = [start_run, start_job] if with_a_job else [start_run]
    words = [f"w{secrets.token_hex(4)}" for _ in starts]
    with cluster.restricted_namespace() as namespace:
        witness = Witness(namespace)
        with scheduling_only_on(node):
            for start, word in zip(starts, words, strict=True):
                start(namespace, word)
                witness.hears(word)
        began, seconds = time.monotonic(), []
        with without_power(node):
            for word in words:
                wait_for(lambda word=word: witness.heard()[word] > 1, LONGEST_SECONDS)
                seconds.append(time.monotonic() - began)
    # Until a Pod has run there again, the node is under suspicion or not yet Ready.
    with cluster.restricted_namespace() as namespace, scheduling_only_on(node):
        namespace.start(flow(witnessed("step", "pass"))).ends()
    return seconds


def lead_from(cluster: Cluster, node: str) -> None:
    """Of two replicas, the leader is there and the other is not."""
    for where in (node, cluster.safe_node):
        with scheduling_only_on(where):
            kubectl("delete", "pod", "-n", SYSTEM, cluster.leader()["metadata"]["name"])
            cluster.wait_until_healthy()
    assert cluster.leader()["spec"]["nodeName"] == node


def report(case: str, seconds: list[float], job: float) -> None:
    median = statistics.median(seconds)
    print(
        f"{case}: {median:.1f} s ({min(seconds):.1f} to {max(seconds):.1f}), {job / median:.0f} times faster",
        flush=True,
    )


def main() -> None:
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(open_cluster())
        node = cluster.spare_node()
        first, job = recoveries(cluster, node, with_a_job=True)
        print(f"A Job: {job:.0f} s", flush=True)
        others = [recoveries(cluster, node, with_a_job=False)[0] for _ in range(ROUNDS - 1)]
        report("Perdure, its operator elsewhere", [first, *others], job)

        cluster.install(stack.enter_context(cluster.reconfigured()) | {"replicas": 2})
        with_the_leader = []
        for _ in range(ROUNDS):
            lead_from(cluster, node)
            with_the_leader += recoveries(cluster, node, with_a_job=False)
        report("Perdure, the leader of two on that node", with_the_leader, job)


if __name__ == "__main__":
    main()
