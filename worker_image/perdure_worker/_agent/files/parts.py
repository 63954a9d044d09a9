"""Moves one part of a file: through the engine, or to and from an object store by a URL that the engine signs."""

from __future__ import annotations

import contextlib
import http.client
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from perdure_worker._agent.protocol.client import Client, RefusedError
from perdure_worker._agent.proxies import Proxies

_ANSWER_SECONDS = 60
_PAUSES = (0.1, 0.5, 1, 2, 4, 8, 15, 15)
_WORTH_RETRYING = (408, 429, 500, 502, 503, 504)
_STORE_FAILED = 424

_authorities: list[ssl.SSLContext] = []


class StoreError(Exception):
    """The store failed, and may not the next time."""


class Parts:
    """Threads may share it. `check` raises once the attempt is to stop."""

    def __init__(self, client: Client, lease: str, env: Mapping[str, str], check: Callable[[], None]) -> None:
        self._client = client
        self._lease = lease
        self._proxies = Proxies(env)
        self.check = check

    def call(self, route: str, message: dict[str, Any]) -> Any:
        return self._patiently(lambda: self._client.call(f"files/{route}", self._lease, message))

    def put(self, location: dict[str, Any], number: int, content: bytes) -> None:
        if location["isSigned"]:
            self._patiently(lambda: self._by_url("PUT", location, number, content))
        else:
            route = f"files/put?upload={location['upload']}&number={number}"
            self._patiently(lambda: self._client.call(route, self._lease, content))

    def get(self, location: dict[str, Any], number: int) -> bytes:
        """No bytes if the store has lost it."""
        if location["isSigned"]:
            return bytes(self._patiently(lambda: self._by_url("GET", location, number, None)))
        return bytes(self.call("get", {"upload": location["upload"], "number": number}) or b"")

    def _patiently(self, request: Callable[[], Any]) -> Any:
        pauses = iter(_PAUSES)
        while True:
            self.check()
            try:
                return request()
            except (RefusedError, _PassingError) as error:
                if isinstance(error, RefusedError) and error.status != _STORE_FAILED:
                    raise
                if (pause := next(pauses, None)) is None:
                    raise StoreError(str(error)) from None
                time.sleep(pause)

    def _by_url(self, method: str, location: dict[str, Any], number: int, content: bytes | None) -> bytes:
        message = {"method": method, "upload": location["upload"], "number": number}
        signed = self._client.call("files/sign", self._lease, message)
        url = urlsplit(signed["url"])
        proxy = self._proxies.choose(url.scheme, url.hostname or "", url.port)
        by_way_of = urllib.request.ProxyHandler({url.scheme: proxy.url} if proxy else {})
        opener = urllib.request.build_opener(by_way_of, _Handler(self._tls() if url.scheme == "https" else None))
        headers = {"Content-Type": "application/octet-stream", **signed["headers"]} if content else {}
        request = urllib.request.Request(signed["url"], content, headers, method=method)
        # The URL is a credential, so no message has more of it than its host.
        store = f"the store at {url.netloc}"
        try:
            with opener.open(request, timeout=_ANSWER_SECONDS) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as error:
            with error:
                code = "".join(re.findall(r"<Code>(\w+)", error.read(4096).decode(errors="replace")))
            if (method, error.code) == ("GET", 404):
                return b""
            is_passing = error.code in _WORTH_RETRYING or code == "RequestTimeout"
            answered = f"{store} answered {error.code} {code}".strip()
            raise (_PassingError(answered) if is_passing else StoreError(f"{answered}. See files.url")) from None
        except (OSError, http.client.HTTPException) as error:
            if isinstance(cause := getattr(error, "reason", error), ssl.SSLCertVerificationError):
                raise StoreError(f"{store} is not trusted: {cause.verify_message}. See files.caSecret") from None
            raise _PassingError(f"cannot reach {store}: {cause}") from None

    def _tls(self) -> ssl.SSLContext:
        if not _authorities:
            pem = self._client.call("files/authorities", self._lease, {})["pem"]
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(cadata=pem.encode("ascii", errors="ignore").decode())
            _authorities.append(context)
        return _authorities[0]


class _PassingError(Exception):
    pass


class _Connection(http.client.HTTPConnection):
    def request(self, *arguments: Any, **options: Any) -> None:
        """A server that refuses a part hangs up before it has read all of it, and its answer says why."""
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            super().request(*arguments, **options)


class _TlsConnection(_Connection, http.client.HTTPSConnection):
    pass


class _Handler(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        urllib.request.AbstractHTTPHandler.__init__(self)
        self._tls = tls

    def http_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(_Connection, req)

    def https_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(_TlsConnection, req, context=self._tls)
