"""Empty steps in the cluster of `make test-cluster`, beside Kubernetes' own ways to run an empty container."""

import functools
import os
import statistics
from collections.abc import Iterator
from datetime import datetime

from benchmarks.figures import Comparison
from benchmarks.stage import Object, Stage, stage
from tests.support.builders import flow, loop, sh
from tests.support.cluster import CONTAINER_SECURITY, POD_SECURITY, control_node, open_cluster

LINKS, WIDTH, BUSYBOX = 20, 50, "busybox:1.36"
SLOW_LINKS, SLOW_SECONDS = 8, 3

_POD = {
    "restartPolicy": "Never",
    "securityContext": POD_SECURITY,
    "containers": [{"name": "step", "image": BUSYBOX, "command": ["true"], "securityContext": CONTAINER_SECURITY}],
}
_INIT = _POD["containers"][0] | {"name": "init"}


def _pod(number: int) -> Object:
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"n{number}"}, "spec": _POD}


def _job(number: int) -> Object:
    return _pod(number) | {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": _POD}}}


def _has_succeeded(status: Object) -> bool:
    return status.get("phase") == "Succeeded" or "completionTime" in status


def _in_turn(objects: list[Object], on: Stage) -> float:
    return sum(on.seconds_until([each], _has_succeeded) for each in objects) / LINKS


def _linked(script: str, image: str | None, count: int) -> Object:
    return flow(*(sh(f"s{n}", script, image=image, needs=[f"s{n - 1}"] * bool(n)) for n in range(count)))


def _chain(image: str | None, on: Stage) -> float:
    return on.seconds_for_runs(_linked("true", image and _known(on, image), LINKS)) / LINKS


def _gap_of_jobs(on: Stage) -> float:
    container = _POD["containers"][0] | {"command": ["sleep", str(SLOW_SECONDS)]}
    jobs = (_job(n) | {"spec": {"template": {"spec": _POD | {"containers": [container]}}}} for n in range(SLOW_LINKS))
    return statistics.mean(on.seconds_until([job], _has_succeeded) for job in jobs) - SLOW_SECONDS


def _gap(by_digest: bool, on: Stage) -> float:
    """From the start of one step to that of the next, less the time that it sleeps."""
    run = on.namespace.start(_linked(f"sleep {SLOW_SECONDS}", _digest(on) if by_digest else None, SLOW_LINKS + 1))
    on.namespace.kubectl("wait", "prun/run", "--for", "condition=Complete", "--timeout=300s")
    first, *_, last = (datetime.fromisoformat(event["time"]) for event in run.journal().all("TASK_STARTED"))
    return (last - first).total_seconds() / SLOW_LINKS - SLOW_SECONDS


def _digest(on: Stage) -> str:
    """Only an image that was pulled has one."""
    if os.environ.get("PERDURE_TEST_CLUSTERCTL"):
        control_node("registry")
    pulled = _POD | {"containers": [_POD["containers"][0] | {"image": "busybox", "imagePullPolicy": "Always"}]}
    on.seconds_until([_pod(0) | {"spec": pulled}], _has_succeeded)
    image = str(on.namespace.get("pods", "n0", api="v1")["status"]["containerStatuses"][0]["imageID"])
    assert "@sha256:" in image, image
    return _known(on, image)


def _known(on: Stage, image: str) -> str:
    """The first Pods of an image that would run as root are created twice in each namespace."""
    on.seconds_for_runs(flow(sh("first", "true", image=image)))
    return image


def _fan(image: str | None, on: Stage) -> float:
    step = sh("s", "true", image=image and _known(on, image))
    return on.seconds_for_runs(flow(loop("each", step, count=WIDTH, parallelism=WIDTH)))


def _bare_fan(spec: Object, on: Stage) -> float:
    return on.seconds_until([_pod(number) | {"spec": spec} for number in range(WIDTH)], _has_succeeded)


def compare(rounds: int) -> Iterator[Comparison]:
    chains = {
        "Jobs": functools.partial(_in_turn, list(map(_job, range(LINKS)))),
        "Bare Pods": functools.partial(_in_turn, list(map(_pod, range(LINKS)))),
        "Perdure, worker image": functools.partial(_chain, None),
        "Perdure, busybox": functools.partial(_chain, BUSYBOX),
    }
    gaps = {
        "Jobs": _gap_of_jobs,
        "Perdure, worker image": functools.partial(_gap, False),
        "Perdure, busybox by digest": functools.partial(_gap, True),
    }
    fans = {
        "Bare Pods": functools.partial(_bare_fan, _POD),
        "Bare Pods with an init container": functools.partial(_bare_fan, _POD | {"initContainers": [_INIT]}),
        "Perdure, worker image": functools.partial(_fan, None),
        "Perdure, busybox": functools.partial(_fan, BUSYBOX),
    }
    with open_cluster() as cluster:
        for comparison, contenders in (
            (Comparison(f"A chain of {LINKS} Pods", "seconds a step"), chains),
            (Comparison(f"The gap between steps of {SLOW_SECONDS} s", "seconds"), gaps),
            (Comparison(f"{WIDTH} Pods at once", "seconds"), fans),
        ):
            for name, measure in [*contenders.items()] * rounds:
                with stage(cluster) as on:
                    comparison.add(name, measure(on))
            yield comparison
