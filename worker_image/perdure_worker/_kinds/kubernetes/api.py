"""Requests to the API server as the Pod's ServiceAccount. No kubeconfig is ever read, and no proxy is used."""

from __future__ import annotations

import contextlib
import json
import os
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import httpx

from perdure_worker._agent.stops import StepFailedError

Object = dict[str, Any]

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TIMEOUT = httpx.Timeout(75, connect=10)
_OUTAGE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 5
# A connection may die with no sign, so each watch is short.
_WATCH_SECONDS = 60
# The server answers these mistakes in a manifest with 500.
_BAD_MANIFEST = re.compile(
    r"failed to (create typed patch object|convert new object)|does not contain declared merge key"
)
_RBAC_FIX = 'Grant that in a Role or ClusterRole, and bind it to the account in "pod.serviceAccountName"'


class RefusedError(StepFailedError):
    """The API server did not act on the request."""

    def __init__(self, status: int, message: str) -> None:
        is_rbac = status == httpx.codes.FORBIDDEN and 'User "' in message and " cannot " in message
        may_pass = status == httpx.codes.CONFLICT or "exceeded quota" in message
        super().__init__("Error" if may_pass else "NonRetryable", f"{message}. {_RBAC_FIX}" if is_rbac else message)
        self.status = status


class OutageError(StepFailedError):
    def __init__(self, cause: str, *, may_have_arrived: bool) -> None:
        super().__init__("NoAnswer" if may_have_arrived else "Error", f"the Kubernetes API server {cause}")
        self.may_have_arrived = may_have_arrived


class Api:
    def __init__(self, server: str, account: Path, trust: ssl.SSLContext) -> None:
        self.namespace = (account / "namespace").read_text(encoding="ascii").strip()
        self._token = account / "token"
        headers = {"User-Agent": "perdure", "Accept": "application/json"}
        self._http = httpx.Client(base_url=server, verify=trust, headers=headers, timeout=_TIMEOUT, trust_env=False)

    @classmethod
    def as_the_pod(cls) -> Api:
        if not (_ACCOUNT / "token").exists():
            fix = 'Set "pod.serviceAccountName", or in a pool set it on the WorkerPool'
            raise StepFailedError("NonRetryable", f"a kubernetes step acts as a ServiceAccount, and has none. {fix}")
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        return cls(server, _ACCOUNT, ssl.create_default_context(cafile=_ACCOUNT / "ca.crt"))

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        media_type: str = "application/json",
        may_repeat: bool = True,
        query: Mapping[str, str] | None = None,
    ) -> Object:
        """Goes on trying through a short outage. Without `may_repeat`, only while the request cannot have arrived."""
        deadline, pause, doubt = time.monotonic() + _OUTAGE_SECONDS, 0.25, None
        content = None if body is None else json.dumps(body).encode()
        while True:
            try:
                with self._open(method, path, content, media_type, query) as response:
                    return dict(json.loads(response.read()))
            except OutageError as error:
                doubt = error if error.may_have_arrived else doubt
                if time.monotonic() > deadline or (doubt and not may_repeat):
                    raise doubt or error from None
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def get(self, path: str) -> Object | None:
        try:
            return self.send("GET", path)
        except RefusedError as error:
            if error.status == httpx.codes.NOT_FOUND:
                return None
            raise

    def watch(self, collection: str, name: str, version: str | None) -> Iterator[Object]:
        """The events of one object since that version, or with none from its present state on."""
        selector = "metadata.name=" + "".join(f"\\{each}" if each in "\\,=" else each for each in name)
        query = {"watch": "true", "fieldSelector": selector, "timeoutSeconds": str(_WATCH_SECONDS)}
        query |= {"resourceVersion": version} if version else {}
        with self._open("GET", collection, None, "", query) as response:
            # Not `iter_lines`, which also splits at separators that JSON leaves unescaped.
            rest = b""
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(json.loads, filter(None, lines))

    @contextlib.contextmanager
    def _open(
        self, method: str, path: str, content: bytes | None, media_type: str, query: Mapping[str, str] | None
    ) -> Iterator[httpx.Response]:
        # Read each time, since the kubelet replaces it before it expires.
        headers = {"Authorization": f"Bearer {self._token.read_text(encoding='ascii').strip()}"}
        headers |= {"Content-Type": media_type} if content else {}
        try:
            with self._http.stream(method, path, content=content, headers=headers, params=query) as response:
                if not response.is_success:
                    raise _failure(response)
                if method != "GET":
                    for warning in response.headers.get_list("Warning"):
                        print(f"warning: {warning.removeprefix('299 - ')}")
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise OutageError(f"cannot be reached: {error}", may_have_arrived=False) from None
        except (httpx.HTTPError, json.JSONDecodeError) as error:
            cause = f"gave no whole answer: {str(error) or type(error).__name__}"
            raise OutageError(cause, may_have_arrived=True) from None


def _failure(response: httpx.Response) -> StepFailedError:
    status = response.status_code
    try:
        message = str(json.loads(response.read())["message"])
    except (ValueError, LookupError, TypeError):
        message = f"{status} {response.reason_phrase}"
    is_an_outage = status == httpx.codes.TOO_MANY_REQUESTS or (
        response.is_server_error and not _BAD_MANIFEST.search(message)
    )
    may_have_arrived = response.is_server_error and "failed calling webhook" not in message
    is_about_the_request = status not in (401, 403, 404, 409, 429)
    if is_about_the_request and response.request.method == "PATCH" and "/secrets/" in response.request.url.path:
        # The refusal of a patch may quote the whole object that would have come of it.
        message = f"the change to the Secret failed with {status}. The reason is withheld, as it may quote its values"
    if is_an_outage:
        return OutageError(f"answered: {message}", may_have_arrived=may_have_arrived)
    return RefusedError(status, message)
