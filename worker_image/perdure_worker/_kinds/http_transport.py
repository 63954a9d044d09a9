"""The connections of `http` and `ai` steps: direct, or through a proxy."""

from __future__ import annotations

import base64
import contextlib
import functools
import os
import ssl

import httpx
import socksio

from perdure_worker._agent.proxies import Proxies, Proxy
from perdure_worker._kinds.credentials import authorities_file
from perdure_worker._secrets.masking import Masker


class Transport(httpx.BaseTransport):
    """Chooses the route for each request, since a redirect may need another one."""

    def __init__(self, trust: ssl.SSLContext | None = None) -> None:
        """By default it trusts the authorities that the step's variables name."""
        self._trust = trust
        self._proxies = Proxies(os.environ)
        self._routes: dict[Proxy | None, httpx.HTTPTransport] = {}
        self._credentials: list[str] = []
        self._closing = contextlib.ExitStack()

    @property
    def masker(self) -> Masker:
        """For the passwords of the proxies that were used. A proxy's error page may quote the request's headers."""
        return Masker(self._credentials)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = self._proxies.choose(request.url.scheme, request.url.raw_host.decode(), request.url.port)
        if proxy not in self._routes:
            self._routes[proxy] = self._closing.enter_context(self._open(proxy))
        try:
            return self._routes[proxy].handle_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, socksio.ProtocolError) as error:
            # Each of these comes before the request is sent.
            through = f" (through the proxy in ${proxy.variable})" if proxy else ""
            raise httpx.ConnectError(f"{error}{through}") from None

    def close(self) -> None:
        self._closing.close()

    def _open(self, proxy: Proxy | None) -> httpx.HTTPTransport:
        trust = self._trust or _trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        if proxy is None:
            return httpx.HTTPTransport(verify=trust)
        through = httpx.Proxy(proxy.url, ssl_context=trust if proxy.url.startswith("https:") else None)
        if through.auth:
            self._credentials += [through.auth[1], base64.b64encode(":".join(through.auth).encode()).decode()]
        return httpx.HTTPTransport(verify=trust, proxy=through)


@functools.lru_cache(maxsize=1)
def _trust(*_variables: str | None) -> ssl.SSLContext:
    """Loading the authorities takes longer than most requests. They depend on nothing but these variables."""
    authorities_file()
    return httpx.create_ssl_context()
