"""The HTTP applications, and how they are served."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from typing import Final

import uvicorn
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from perdure import __version__
from perdure.api import problems
from perdure.api.access import Backend
from perdure.api.body_limit import BodyLimit
from perdure.api.http_protocol import HttpProtocol
from perdure.api.routes import (
    dead_letters,
    files,
    history,
    namespaces,
    resume,
    runs,
    scenarios,
    webhooks,
    workers,
    workflows,
)

_ROUTES: Final = (
    namespaces,
    runs,
    history,
    files,
    dead_letters,
    resume,
    scenarios,
    workflows,
    webhooks,
)


class _Api(FastAPI):
    def __init__(self, backend: Backend) -> None:
        # The interactive pages are off because they load scripts from another host.
        super().__init__(
            title="Perdure", version=__version__, openapi_url="/api/v1/openapi.json", docs_url=None, redoc_url=None
        )
        self._outer_app = BodyLimit(workers.WorkerRoutes(super().__call__, backend))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._outer_app(scope, receive, send)


def api(backend: Backend) -> FastAPI:
    app = _Api(backend)
    app.state.backend = backend
    for routes in _ROUTES:
        # include_router would build each route a second time, which is a tenth of a local command.
        app.routes.extend(routes.router.routes)
    app.add_api_route(workers.PING, backend.engine.workers.ping, include_in_schema=False)
    # Also on this port, for load balancers.
    app.add_api_route("/readyz", backend.engine.workers.check_commit, include_in_schema=False)
    problems.install(app)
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
async def serving(app: FastAPI, listener: socket.socket, tls: ssl.SSLContext | None = None) -> AsyncIterator[None]:
    """Serve until the block ends, and then finish the requests that are under way."""
    config = uvicorn.Config(
        app,
        http=HttpProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        # Longer than a worker keeps the connection of its heartbeats.
        timeout_keep_alive=15,
        timeout_graceful_shutdown=5,
    )
    config.load()
    config.ssl = tls
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
