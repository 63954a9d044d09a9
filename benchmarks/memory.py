"""The memory of all the processes in the operator's container, with shared pages counted once."""

import re
from collections.abc import Iterator

from benchmarks.contenders import RUNS, STEPS, perdure_pool
from benchmarks.figures import Comparison
from benchmarks.history import WAITING
from benchmarks.stage import stage
from tests.support.builders import flow, wait
from tests.support.cluster import OPERATOR, SYSTEM, Cluster, kubectl, open_cluster

_SOAKS, _BATCHES = 3, 10


def mebibytes(cluster: Cluster) -> float:
    leader = cluster.leader()["metadata"]["name"]
    sizes = kubectl("exec", "-n", SYSTEM, leader, "--", "sh", "-c", "cat /proc/[0-9]*/smaps_rollup; true")
    return sum(map(int, re.findall(r"^Pss: +(\d+)", sizes, re.MULTILINE))) / 1024


def compare(rounds: int) -> Iterator[Comparison]:
    comparison = Comparison("The operator's memory", "MiB")
    with open_cluster() as cluster:
        kubectl("delete", "pods", "-n", SYSTEM, "-l", OPERATOR)
        cluster.wait_until_healthy()
        for _ in range(rounds):
            comparison.add("Idle", mebibytes(cluster))
        with stage(cluster) as on:
            on.warm_up(perdure_pool.SLOTS)
            for soak in range(_SOAKS):
                for _ in range(_BATCHES):
                    on.seconds_for_runs(perdure_pool.chain(STEPS), RUNS)
                    on.delete_runs()
                    comparison.add(f"While running up to Run {(soak + 1) * _BATCHES * RUNS:,}", mebibytes(cluster))
        with stage(cluster) as on:
            for _ in range(WAITING // 1000):
                on.seconds_for_runs(flow(wait("pause", "1d")), 1000, "RUNNING")
            for _ in range(rounds):
                comparison.add(f"Then with {WAITING:,} waiting Runs", mebibytes(cluster))
    yield comparison
