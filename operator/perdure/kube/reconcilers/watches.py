"""The watches. kopf lists and watches each kind, reconnects, keeps each object's events in order and filters them.

It keeps no state in the objects and adds no finalizers, so uninstalling Perdure blocks nothing.
"""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Final

import aiohttp
import kopf

from perdure.engine.controller import Controller, Work
from perdure.engine.metrics import Metrics
from perdure.kube.client import FROM_THE_CACHE, PAGE, PODS, RUNS, Client, Object, Resource, log_in_as_the_pod
from perdure.kube.pods.attempt_pod import RUN_UID_LABEL
from perdure.kube.run_objects import UNFINISHED

# A connection that has gone silent is given up after this, so a watch that lags for longer is dead.
_CONNECTION_SECONDS: Final = 75
_QUERIES: Final = {PODS: {"labelSelector": RUN_UID_LABEL}, RUNS: {"fieldSelector": UNFINISHED, **FROM_THE_CACHE}}


@dataclass(frozen=True, slots=True)
class Handler:
    call: Callable[[Object, bool], None]
    """Takes the object, and whether it was deleted. A Run that ends leaves the watch as if it had been."""
    when: Callable[[Object], bool] = lambda _: True
    """Which changes matter. Most are the echo of a status, and those never reach the engine's event loop."""


class Watch(Controller):
    """Of one namespace, or with None of all. It also lists, and so can tell when it has gone deaf."""

    has_lasting_jobs = True
    longest_lag = 2.0 * _CONNECTION_SECONDS

    def __init__(
        self,
        cluster: Client,
        metrics: Metrics,
        namespace: str | None,
        handlers: Mapping[Resource, Handler],
    ) -> None:
        super().__init__("watch", metrics)
        self.namespace = namespace
        self._cluster = cluster
        self._handlers = handlers
        self._heard: dict[Resource, int] = {}
        self._lags: dict[Resource, tuple[float, float]] = {}
        """When a list first and last showed a version that the watch had not brought."""

    async def poll(self) -> Work:
        return Work({self.namespace: self._watch})

    async def items(self, resource: Resource) -> AsyncIterator[Object]:
        newest = 0
        async for body in self._cluster.items(resource.path(self.namespace), **_QUERIES.get(resource, {})):
            newest = max(newest, _version(body))
            yield body
        now = time.monotonic()
        since, _ = self._lags.pop(resource, (now, now))
        if newest > self._heard.get(resource, 0):
            self._lags[resource] = since, now

    def health_problem(self) -> str | None:
        dead = [
            resource.plural for resource, (first, last) in self._lags.copy().items() if last - first > self.longest_lag
        ]
        return f"the watch of {', '.join(dead)} misses changes" if dead else super().health_problem()

    async def run(self) -> None:
        self._lags.clear()
        await super().run()

    async def _watch(self) -> None:
        """kopf gets a thread and an event loop of its own, since it takes over the signals and tasks that it finds."""
        ours, theirs, must_stop = asyncio.get_running_loop(), asyncio.new_event_loop(), asyncio.Event()
        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(_login_handler())
        for resource, handler in self._handlers.items():
            self._register(registry, ours, resource, handler)
        # Left to itself kopf names the process after its user, and fails when that has no entry in /etc/passwd.
        identity: Any = "perdure"
        watching = kopf.operator(
            registry=registry,
            settings=_settings(),
            identity=identity,
            standalone=True,
            clusterwide=self.namespace is None,
            namespaces=[self.namespace] if self.namespace else [],
            stop_flag=must_stop,
        )

        def work() -> None:
            with asyncio.Runner(loop_factory=lambda: theirs) as runner:
                runner.run(watching)

        thread = ThreadPoolExecutor(1)
        try:
            await ours.run_in_executor(thread, work)
        finally:
            with contextlib.suppress(RuntimeError):  # It has ended by itself.
                theirs.call_soon_threadsafe(must_stop.set)
            await asyncio.to_thread(thread.shutdown)

    def _register(
        self, registry: kopf.OperatorRegistry, ours: asyncio.AbstractEventLoop, resource: Resource, handler: Handler
    ) -> None:
        on_event = functools.partial(kopf.on.event, resource.api_version, resource.plural, registry=registry)

        def matters(event: Any, **_: Any) -> bool:
            return event["type"] == "DELETED" or handler.when(event["object"])

        @on_event(id=f"{resource.plural}-version")
        async def note_the_version(event: Any, **_: Any) -> None:
            self._heard[resource] = max(self._heard.get(resource, 0), _version(event["object"]))
            self._lags.pop(resource, None)

        @on_event(id=resource.plural, when=matters)
        async def pass_on(event: Any, **_: Any) -> None:
            ours.call_soon_threadsafe(handler.call, event["object"], event["type"] == "DELETED")


def watches_of(
    cluster: Client, metrics: Metrics, namespaces: Sequence[str], handlers: Mapping[Resource, Handler]
) -> list[Watch]:
    """With no namespaces, one of all. The first also has the kinds that belong to no namespace."""
    namespaced = {resource: handler for resource, handler in handlers.items() if resource.is_namespaced}
    first = Watch(cluster, metrics, namespaces[0] if namespaces else None, handlers)
    return [first, *(Watch(cluster, metrics, each, namespaced) for each in namespaces[1:])]


def _version(body: Object) -> int:
    return int(body["metadata"]["resourceVersion"])


def _login_handler() -> Callable[..., Awaitable[kopf.AiohttpSession | None]]:
    """kopf has no setting for the version of its lists, so it gets a session that adds one."""
    last: str | None = None

    async def log_in(**_: Any) -> kopf.AiohttpSession | None:
        nonlocal last
        login = await log_in_as_the_pod()
        # kopf asks again after a 401. It would take a new session with that token for new credentials, and never pause.
        if login.authorization == last:
            return None
        last = login.authorization
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=login.tls),
            headers={"Authorization": str(login.authorization)},
            middlewares=[_list_runs_from_the_cache],
        )
        return kopf.AiohttpSession(server=login.server, aiohttp_session=session)

    return log_in


async def _list_runs_from_the_cache(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    if request.url.name == RUNS.plural and "limit" in request.url.query and "continue" not in request.url.query:
        request.url = request.url.update_query(FROM_THE_CACHE)
    return await send(request)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.process.ultimate_exiting_timeout = None
    settings.watching.label_selectors[PODS.api_version, PODS.plural] = RUN_UID_LABEL
    settings.watching.field_selectors[RUNS.api_version, RUNS.plural] = UNFINISHED
    settings.watching.chunk_size = PAGE
    settings.watching.connect_timeout = 10
    settings.watching.server_timeout = _CONNECTION_SECONDS - 15
    settings.watching.client_timeout = _CONNECTION_SECONDS
    return settings
