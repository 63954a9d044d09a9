"""Requests to the API server. An outage is a `ConnectionError`, and a refusal an `ApiError`."""

import asyncio
import contextlib
import json
import math
import os
import re
import ssl
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Self, TypeAlias
from urllib.parse import urlencode
from weakref import WeakValueDictionary

import aiohttp
import aiohttp_socks
from yarl import URL

from perdure.primitives import identifiers
from perdure.primitives.values import Json
from perdure.spec.fields.base import API_VERSION

Object: TypeAlias = dict[str, Json]

REREAD_SECONDS: Final = 60
"""For how long a token from a file is used, since whoever wrote it there may renew it."""
_SERVICE_ACCOUNT: Final = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TIMEOUT_SECONDS: Final = 20
_ONLY_SILENCE: Final = aiohttp.ClientTimeout(sock_connect=_TIMEOUT_SECONDS, sock_read=60)
_OUTAGES: Final = (
    *(aiohttp.ClientError, OSError, EOFError),
    *(aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError),
)
PAGE: Final = 200
FROM_THE_CACHE: Final = {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan", "limit": "10000"}
"""For a list that may lag as a watch does. In etcd a selector saves nothing: every object of the kind is read.

The page is large because before Kubernetes 1.34 only the first comes from the API server's cache.
"""
_TRANSIENT_REFUSAL: Final = re.compile(
    r"exceeded quota|status unknown for quota|serviceaccount \S+ not found|being terminated|cannot \w+ resource"
)
MANAGED: Final = {"app.kubernetes.io/managed-by": "perdure"}
"""The label on what we create for a tenant."""


@dataclass(frozen=True, slots=True)
class Resource:
    api_version: str
    plural: str
    is_namespaced: bool = True

    def path(self, namespace: str | None = None, *rest: str) -> str:
        root = f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}"
        within = ("namespaces", namespace) if namespace and self.is_namespaced else ()
        return "/".join([root, *within, self.plural, *rest])

    def path_of(self, body: Object, *rest: str) -> str:
        return self.path(body["metadata"].get("namespace"), body["metadata"]["name"], *rest)


RUNS: Final = Resource(API_VERSION, "runs")
WORKFLOWS: Final = Resource(API_VERSION, "workflows")
CLUSTER_WORKFLOWS: Final = Resource(API_VERSION, "clusterworkflows", is_namespaced=False)
SCENARIOS: Final = Resource(API_VERSION, "scenarios")
POOLS: Final = Resource(API_VERSION, "workerpools")
DEPLOYMENTS: Final = Resource("apps/v1", "deployments")
PODS: Final = Resource("v1", "pods")
CLAIMS: Final = Resource("v1", "persistentvolumeclaims")
EVENTS: Final = Resource("v1", "events")
SECRETS: Final = Resource("v1", "secrets")
LEASES: Final = Resource("coordination.k8s.io/v1", "leases")
NAMESPACES: Final = Resource("v1", "namespaces")


def stub(namespace: str, name: str, uid: str) -> Object:
    """Enough of an object to look it up."""
    return {"metadata": {"namespace": namespace, "name": name, "uid": uid}}


def named_after(name: str) -> Object:
    """Metadata from which the API server makes up a name."""
    return {"generateName": identifiers.prefix(name, identifiers.RANDOM_CHARACTERS)}


def owned_by(kind: str, metadata: Object) -> Object:
    """A reference to one of our objects, as the controller of another."""
    return {
        "apiVersion": API_VERSION,
        "kind": kind,
        "name": metadata["name"],
        "uid": metadata["uid"],
        "controller": True,
    }


def controller_of(body: Object, kind: str) -> Object | None:
    owners = body["metadata"].get("ownerReferences", ())
    return next((owner for owner in owners if (owner["apiVersion"], owner["kind"]) == (API_VERSION, kind)), None)


class ApiError(Exception):
    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason

    @property
    def may_pass(self) -> bool:
        """Whether the same object may be accepted later."""
        return self.status in (401, 404, 409) or (self.status == 403 and bool(_TRANSIENT_REFUSAL.search(str(self))))


@contextlib.contextmanager
def unless_no_longer_served() -> Iterator[None]:
    """The database and the metrics may know of a namespace in which the operator has since lost its rights."""
    try:
        yield
    except ApiError as error:
        if error.status != 403:
            raise


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    content_type: str
    content: bytes

    def json(self) -> Object:
        if self.status < 300:
            return dict(json.loads(self.content))
        said = json.loads(self.content) if self.content_type == "application/json" else {}
        message = said.get("message") or f"the API server answered {self.status}"
        if self.status == 429 or self.status >= 500:
            raise ConnectionError(message)
        raise ApiError(self.status, said.get("reason", ""), message)


@dataclass(frozen=True, slots=True)
class Login:
    """Where the API server is, and how the client proves who it is."""

    server: str
    tls: ssl.SSLContext | bool = True
    tls_server_name: str | None = None
    proxy: str | None = None
    authorization: str | None = None
    expires_at: float = math.inf
    """By the wall clock, which goes on while a laptop sleeps."""


def tls_context(authority: str | Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=authority)
    # Python's default since 3.13, which refuses the authorities of older clusters that kubectl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


async def log_in_as_the_pod() -> Login:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    return Login(
        str(URL.build(scheme="https", host=host, port=port)),
        tls_context(_SERVICE_ACCOUNT / "ca.crt"),
        authorization=f"Bearer {(_SERVICE_ACCOUNT / 'token').read_text(encoding='utf-8').strip()}",
        expires_at=time.time() + REREAD_SECONDS,
    )


class Client:
    def __init__(self, log_in: Callable[[], Awaitable[Login]]) -> None:
        """`log_in` is called again whenever its result has expired or was rejected."""
        self._log_in = log_in
        self._login: Login | None = None
        self._logging_in = asyncio.Lock()
        self._session: aiohttp.ClientSession | None = None
        self._reads: WeakValueDictionary[str, asyncio.Task[Reply]] = WeakValueDictionary()

    @classmethod
    def in_a_pod(cls) -> Self:
        return cls(log_in_as_the_pod)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._session:
            await self._session.close()

    async def login(self) -> Login:
        # One at a time, since logging in may ask the user something.
        async with self._logging_in:
            if self._login is None or self._login.expires_at <= time.time():
                self._login = await self._log_in()
            return self._login

    def forget(self, rejected: Login) -> None:
        if self._login is rejected:
            self._login = None

    async def request(
        self, method: str, target: str, content: bytes | AsyncIterable[bytes] | None, headers: Mapping[str, str]
    ) -> Reply:
        earlier = self._login
        # A stream takes as long as it takes.
        patience: dict[str, Any] = {"timeout": _ONLY_SILENCE} if isinstance(content, AsyncIterable) else {}
        while True:
            login = await self.login()
            url = URL(login.server + target, encoded=True)
            with _as_an_outage(login):
                async with self._session_for(login).request(
                    method, url, data=content, **_options(login, headers) | patience
                ) as response:
                    reply = Reply(response.status, response.content_type, await response.read())
            # A Service behind the API server's proxy may refuse too, but that says nothing about the login.
            if (reply.status, reply.content_type) != (401, "application/json"):
                return reply
            self.forget(login)
            if login is not earlier:
                return reply

    async def open_socket(self, target: str, protocol: str) -> aiohttp.ClientWebSocketResponse:
        login = await self.login()
        with _as_an_outage(login):
            try:
                url, options = login.server + target, _options(login, {})
                socket: aiohttp.ClientWebSocketResponse = await self._session_for(login).ws_connect(
                    url, protocols=[protocol], **options
                )
                return socket
            except aiohttp.WSServerHandshakeError as error:
                if error.status == 401:
                    self.forget(login)
                raise ApiError(error.status, "", f"the API server answered {error.status}") from None

    def _session_for(self, login: Login) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=_connector(login.proxy),
                proxy=None if _is_socks(login.proxy) else login.proxy,
                timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS),
            )
        return self._session

    async def send(self, method: str, path: str, body: Object | None = None, **query: str | int) -> Object:
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        content = None if body is None else json.dumps(body).encode()
        return (await self.request(method, f"{path}?{urlencode(query)}", content, headers)).json()

    async def table(self, path: str, cursor: str | None, limit: int) -> tuple[list[Object], str | None]:
        """One page of what `kubectl get` prints, which is far less than the objects. With the cursor of the next."""
        query = urlencode({"limit": limit, "continue": cursor or "", "includeObject": "None"})
        headers = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
        page = (await self.request("GET", f"{path}?{query}", None, headers)).json()
        columns = [each["name"] for each in page["columnDefinitions"]]
        rows = [dict(zip(columns, row["cells"], strict=True)) for row in page["rows"] or ()]
        return rows, page["metadata"].get("continue") or None

    async def create_once(self, resource: Resource, namespace: str, body: Object) -> Object:
        """Returns the one that has its name."""
        try:
            return await self.send("POST", resource.path(namespace), body)
        except ApiError as error:
            # Whatever the refusal, since quota is checked before the name.
            name = body["metadata"].get("name")
            if name and (found := await self.get(resource.path(namespace, name))):
                return found
            raise error from None

    async def apply(self, path: str, body: Object) -> Object:
        """On the server's side, so that the fields of others stay, and a body that is no news changes nothing."""
        target = f"{path}?fieldManager=perdure&force=true&fieldValidation=Strict"
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return (await self.request("PATCH", target, json.dumps(body).encode(), headers)).json()

    async def get(self, path: str) -> Object | None:
        """Always fresh, so None proves that the object is gone."""
        try:
            return (await self._read(path)).json()
        except ApiError as error:
            # A 404 with no reason comes from a server that does not serve this kind yet, and proves nothing.
            if error.reason == "NotFound":
                return None
            raise

    async def _read(self, path: str) -> Reply:
        """Those who ask for one object while it is being read share the next request, which begins after they asked."""
        if earlier := self._reads.get(path):
            await asyncio.wait([earlier])
        if (read := self._reads.get(path)) is earlier or read is None:
            read = self._reads[path] = asyncio.create_task(self.request("GET", path, None, {}))
            # Or its error would be logged, if all who wanted it have been cancelled.
            read.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(read)

    async def change(self, method: str, path: str, body: Object) -> Object | None:
        """For a request that names a UID or a version. None when the object is no longer that one."""
        try:
            return await self.send(method, path, body)
        except ApiError as error:
            if error.status in (404, 409):
                return None
            raise

    async def delete(self, resource: Resource, body: Object, **options: Json) -> None:
        """That very object, if it is still there."""
        await self.change(
            "DELETE", resource.path_of(body), {"preconditions": {"uid": body["metadata"]["uid"]}, **options}
        )

    async def items(self, path: str, **query: str) -> AsyncIterator[Object]:
        query = {"limit": str(PAGE), **query}
        while True:
            page = await self.send("GET", path, None, **query)
            for item in page.pop("items"):
                yield item
            if not (cursor := page["metadata"].get("continue")):
                return
            # The cursor has the version in it.
            query = {key: each for key, each in query.items() if not key.startswith("resourceVersion")}
            query["continue"] = cursor


def _options(login: Login, headers: Mapping[str, str]) -> dict[str, Any]:
    proof = {"Authorization": login.authorization} if login.authorization else {}
    return {"headers": {**headers, **proof}, "ssl": login.tls, "server_hostname": login.tls_server_name}


def _is_socks(proxy: str | None) -> bool:
    return bool(proxy and proxy.startswith("socks5"))


def _connector(proxy: str | None) -> aiohttp.TCPConnector:
    if not (proxy and _is_socks(proxy)):
        return aiohttp.TCPConnector()
    return aiohttp_socks.ProxyConnector.from_url(proxy.replace("socks5h:", "socks5:", 1), rdns=True)


@contextlib.contextmanager
def _as_an_outage(login: Login) -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientHttpProxyError as error:
        # Its own text has the proxy's URL, with any password.
        raise ConnectionError(
            f"cannot reach the cluster at {login.server}: the proxy answered {error.status}"
        ) from None
    except _OUTAGES as error:
        raise ConnectionError(f"cannot reach the cluster at {login.server}: {str(error) or 'timed out'}") from error
