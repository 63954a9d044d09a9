"""The HTTP applications, and how they are served."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Final

import uvicorn
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from perdure import __version__
from perdure.api import dead_letter_routes, problems, scenario_routes, user_routes, worker_routes
from perdure.api.access import Backend
from perdure.api.body_limit import BodyLimit
from perdure.engine.engine import Engine
from perdure.store import gauges
from perdure.store.database import UnavailableError

_GAUGE_SECONDS: Final = 3


def api(backend: Backend) -> FastAPI:
    # The interactive pages are off because they load scripts from another host.
    app = FastAPI(
        title="Perdure", version=__version__, openapi_url="/api/v1/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.backend = backend
    app.include_router(user_routes.router)
    app.include_router(dead_letter_routes.router)
    app.include_router(scenario_routes.router)
    app.include_router(worker_routes.router(backend.engine, backend.authenticator))
    app.add_middleware(BodyLimit)
    problems.install(app)
    return app


def monitoring(started: Callable[[], Engine | None]) -> FastAPI:
    """Served from the first moment, so that waiting for Postgres is not taken for being dead."""
    app = FastAPI(openapi_url=None)
    problems.install(app)

    def engine() -> Engine:
        if found := started():
            return found
        raise UnavailableError("the operator is starting, or waiting for Postgres")

    @app.get("/healthz")
    async def is_alive() -> str:
        return "ok"

    @app.get("/readyz")
    async def is_ready() -> str:
        await engine().workers.ping()
        return "ok"

    @app.get("/metrics")
    async def metrics() -> Response:
        running, readings = engine(), []
        # The counters matter most during an outage, so they are served without the gauges.
        with contextlib.suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(_GAUGE_SECONDS):
                readings = await gauges.read(running.db, running.driver)
        return Response(running.metrics.render(readings), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


def listen(host: str, port: int) -> socket.socket:
    """With no host, on every address of both families."""
    both = not host and socket.has_dualstack_ipv6()
    listener = socket.create_server(
        (host, port), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both
    )
    # Inherited by each connection. Without it a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@contextlib.asynccontextmanager
async def serving(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    """Serve until the block ends, and then finish the requests that are under way."""
    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=5
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
