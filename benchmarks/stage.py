"""A namespace in the test cluster, where objects are created and watched without the cost of a kubectl."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tests.support.builders import pool, resource
from tests.support.cluster import Cluster, ClusterRun, wait_for

Object = dict[str, Any]

_CLIENTS = 8


class Stage:
    def __init__(self, cluster: Cluster, namespace: Any) -> None:
        self.namespace = namespace
        self._http = cluster.http

    def seconds_until(self, objects: Sequence[Object], is_done: Callable[[Object], object]) -> float:
        """Creates them all at once. `is_done` is given each status that a watch brings."""
        path, left = self._path(objects[0]), {each["metadata"]["name"] for each in objects}
        version = self._http.get(path, params={"limit": 1}).json()["metadata"]["resourceVersion"]
        with ThreadPoolExecutor(_CLIENTS) as clients, contextlib.closing(self._changes(path, version)) as changes:
            began = time.perf_counter()
            created = clients.map(lambda each: self._http.post(path, json=each).raise_for_status(), objects)
            while left:
                if is_done((seen := next(changes)).get("status", {})):
                    left.discard(seen["metadata"]["name"])
            seconds = time.perf_counter() - began
            assert len(list(created)) == len(objects)
        return seconds

    def _changes(self, path: str, version: str) -> Iterator[Object]:
        """The API server ends a watch that falls behind."""
        while True:
            with self._http.stream("GET", path, params={"watch": 1, "resourceVersion": version}) as watch:
                for line in watch.iter_lines():
                    yield (seen := json.loads(line)["object"])
                    version = seen["metadata"]["resourceVersion"]

    def seconds_for_runs(self, spec: Object, count: int = 1, phase: str = "SUCCEEDED") -> float:
        self.namespace.apply(resource("Workflow", name := f"w{time.time_ns()}", spec))
        self.namespace.kubectl("wait", f"pwf/{name}", "--for", "condition=Ready")
        runs = [resource("Run", f"{name}-{number}", {"workflow": name}) for number in range(count)]
        return self.seconds_until(runs, lambda status: status.get("phase") == phase)

    def output_of(self, spec: Object) -> Any:
        run = resource("Run", name := f"r{time.time_ns()}", {"workflowSpec": spec})
        self.seconds_until([run], lambda status: "finishedAt" in status)
        return ClusterRun(self.namespace, name).ends()["output"]

    def delete_runs(self) -> None:
        self.namespace.kubectl("delete", "--raw", f"/apis/perdure.dev/v1alpha1/namespaces/{self.namespace.name}/runs")

    def warm_up(self, slots: int) -> None:
        self.namespace.apply(pool(slots=slots))
        self.namespace.kubectl("wait", "ppool/warm", "--for", "condition=Ready", "--timeout=120s")

    def _path(self, body: Object) -> str:
        group = "api" if body["apiVersion"] == "v1" else "apis"
        return f"/{group}/{body['apiVersion']}/namespaces/{self.namespace.name}/{body['kind'].lower()}s"


@contextlib.contextmanager
def stage(cluster: Cluster) -> Iterator[Stage]:
    """It ends only when its Pods are gone, so that they do not slow the next contender."""
    with cluster.restricted_namespace() as namespace:
        yield Stage(cluster, namespace)
    wait_for(lambda: not cluster.pods(namespace.name, ""))
