"""Which proxy a request goes through, by the usual variables.

httpx and requests each read them in their own way, and neither knows every form of NO_PROXY that Go and curl do.
"""

from __future__ import annotations

import contextlib
import ipaddress
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from perdure_worker._agent.stops import StepFailedError

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5h": 1080}


class Proxy(NamedTuple):
    variable: str
    url: str
    """With its user and password, so it belongs in no message."""


class Proxies:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = {name: value.strip() for name, value in env.items() if name.lower().endswith("_proxy")}
        listed = " ".join(self._env.get(name, "") for name in ("no_proxy", "NO_PROXY"))
        self._exceptions = listed.lower().replace(",", " ").split()

    def choose(self, scheme: str, host: str, port: int | None) -> Proxy | None:
        """None for a direct connection."""
        names = (spelling for name in (f"{scheme}_proxy", "all_proxy") for spelling in (name, name.upper()))
        variable = next((name for name in names if self._env.get(name)), None)
        port = port or _DEFAULT_PORTS.get(scheme)
        if variable is None or any(_covers(entry, scheme, host, port) for entry in self._exceptions):
            return None
        return Proxy(variable, _normalized(variable, self._env[variable]))


def _covers(entry: str, scheme: str, host: str, port: int | None) -> bool:
    """An entry of NO_PROXY that makes no sense covers nothing."""
    entry = entry.removeprefix(f"{scheme}://")
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        if int(with_port[2]) != port:
            return False
        entry = with_port[1]
    if entry == "*":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return _is_in_domain(host, entry)
    with contextlib.suppress(ValueError):
        return address in ipaddress.ip_network(re.sub(r"[\[\]]", "", entry), strict=False)
    return False


def _is_in_domain(host: str, entry: str) -> bool:
    domain = re.sub(r"^\*?\.", "", entry)
    is_only_for_subdomains = domain != entry
    try:
        host, domain = (name.rstrip(".").encode("idna").decode().lower() for name in (host, domain))
    except UnicodeError:
        return False
    return host.endswith(f".{domain}") or (host == domain and not is_only_for_subdomains)


def _normalized(variable: str, value: str) -> str:
    """In the one form that both libraries read alike. People seldom escape the `@`, `/` or `#` in a password."""
    scheme, rest = value.split("://", 1) if re.match(r"\w+://", value) else ("http", value)
    # With the "h", the proxy looks up the host's name, which a worker behind it may be unable to do.
    scheme = "socks5h" if scheme.lower() == "socks5" else scheme.lower()
    credentials, _, place = rest.rpartition("@")
    user, _, password = (quote(unquote(part), safe="") for part in credentials.partition(":"))
    with contextlib.suppress(ValueError):
        parts = urlsplit(f"//{place}")
        if scheme in _DEFAULT_PORTS and re.fullmatch(r"[\w.:-]+", host := parts.hostname or "", re.ASCII):
            login, host = f"{user}:{password}@" if credentials else "", f"[{host}]" if ":" in host else host
            return f"{scheme}://{login}{host}:{parts.port or _DEFAULT_PORTS[scheme]}"
    raise StepFailedError("NonRetryable", f"${variable} must be like http://HOST:PORT, or begin with https or socks5")
