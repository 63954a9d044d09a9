"""Carries the CLI's requests through the API server, by whichever of two routes works in this cluster.

The API server's service proxy is the shorter, but a private control plane often cannot reach the ports of Pods. It can
always reach a kubelet, so the other route is a port-forward. That goes to a gateway Pod and not to the operator, since
RBAC can only grant a port-forward to every port of a Pod, and only to Pods whose names are known in advance.
"""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Final, TypeAlias

import httpcore
import httpx

from perdure.kube.client import ApiError, Client, Reply, Resource
from perdure.kube.remote.port_forward import PortForward

_Route: TypeAlias = Callable[[httpx.Request], Awaitable[Reply]]

_SERVICES: Final = Resource("v1", "services")
_TLS_PORT: Final = "https:perdure:tls"
_GATEWAY: Final = "perdure-gateway-0"
_GATEWAY_PORT: Final = 8080
_PROBLEM: Final = "application/problem+json"
_PING: Final = httpx.Request("GET", "http://perdure/worker/v1/ping")
# A firewall drops the proxy's packets, and the API server says so only after half a minute.
_HEAD_START_SECONDS: Final = 1.0
# Less than the operator keeps an idle connection, which would otherwise end just as a request is sent.
_IDLE_SECONDS: Final = 3.0
_BROKEN: Final = (ApiError, OSError, httpcore.NetworkError, httpcore.ProtocolError)


class RefusedError(ConnectionError):
    """The API server itself has answered, and the gateway would fare no better."""


class ClusterTransport(httpx.AsyncBaseTransport):
    def __init__(self, cluster: Client, operator_namespace: str) -> None:
        self._cluster = cluster
        self._namespace = operator_namespace
        self._route: _Route | None = None
        self._forwards = httpcore.AsyncConnectionPool(
            network_backend=PortForward(cluster, operator_namespace), keepalive_expiry=_IDLE_SECONDS
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        route = self._route = self._route or await self._find_a_route()
        try:
            reply = await route(request)
        except ConnectionError:
            self._route = None
            raise
        return httpx.Response(reply.status, headers={"Content-Type": reply.content_type}, content=reply.content)

    async def aclose(self) -> None:
        await self._forwards.aclose()

    async def _find_a_route(self) -> _Route:
        """With a ping, since a request that acts must not be sent both ways."""
        await self._cluster.login()
        pings = [asyncio.create_task(_problem_of(self._by_proxy))]
        try:
            await asyncio.wait(pings, timeout=_HEAD_START_SECONDS)
            if pings[0].done() and isinstance(refusal := pings[0].result(), RefusedError):
                raise refusal
            if not pings[0].done() or pings[0].result():
                pings.append(asyncio.create_task(_problem_of(self._by_gateway)))
            while True:
                for route, ping in zip((self._by_proxy, self._by_gateway), pings, strict=False):
                    if ping.done() and ping.result() is None:
                        return route
                if not (pending := [ping for ping in pings if not ping.done()]):
                    raise ConnectionError(f"{pings[0].result()}. {pings[1].result()}")
                await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for ping in pings:
                ping.cancel()

    async def _by_proxy(self, request: httpx.Request) -> Reply:
        reply = await self._cluster.request(
            request.method,
            _SERVICES.path(self._namespace, _TLS_PORT, "proxy") + request.url.raw_path.decode(),
            _body(request),
            _headers(request),
        )
        if reply.status >= 300 and reply.content_type != _PROBLEM:
            self._explain(reply)
        return reply

    def _explain(self, reply: Reply) -> None:
        """Raises the error of the API server itself."""
        try:
            reply.json()
        except (ApiError, ConnectionError) as error:
            if fix := _fix(reply.status, str(error), self._namespace):
                raise RefusedError(f"cannot reach Perdure: {error}. {fix}") from None
            raise ConnectionError(f"cannot reach Perdure: {error}") from None

    async def _by_gateway(self, request: httpx.Request) -> Reply:
        try:
            response = await self._forwards.request(
                request.method,
                f"http://{_GATEWAY}:{_GATEWAY_PORT}{request.url.raw_path.decode()}",
                headers=list(_headers(request).items()),
                content=aiter(body) if isinstance(body := _body(request), AsyncIterable) else body,
                extensions={"timeout": {"read": 20, "write": 20}},
            )
        except _BROKEN as error:
            why = str(error).rstrip(".") or "timed out"
            raise ConnectionError(f'A port-forward to Pod "{_GATEWAY}" failed: {why}') from None
        return Reply(response.status, httpx.Headers(response.headers).get("Content-Type", ""), response.content)


def installation_hint(namespace: str) -> str:
    return f'Is it running in namespace "{namespace}"? Name another in $PERDURE_OPERATOR_NAMESPACE'


def _fix(status: int, message: str, namespace: str) -> str | None:
    if "no service port" in message:
        return "It is older than this command, so upgrade it"
    return {
        401: "The cluster does not accept the kubeconfig's credentials",
        403: "Ask to be bound to its Role perdure-client, and check that it is of this command's release",
        404: installation_hint(namespace),
    }.get(status)


def _body(request: httpx.Request) -> bytes | AsyncIterable[bytes] | None:
    """A file is streamed."""
    if isinstance(request.stream, httpx.ByteStream):
        return request.content or None
    assert isinstance(request.stream, AsyncIterable)
    return request.stream


def _headers(request: httpx.Request) -> dict[str, str]:
    kept = ("X-Perdure-Token", "Idempotency-Key", "Content-Type", "Content-Length")
    return {name: request.headers[name] for name in kept if name in request.headers}


async def _problem_of(route: _Route) -> ConnectionError | None:
    try:
        await route(_PING)
    except ConnectionError as error:
        return error
    return None
