"""Starts runs from an application, and waits for them."""

from __future__ import annotations

import http.client
import io
import json
import math
import os
import ssl
import string
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Below the idle timeouts of common load balancers.
_WAIT_SECONDS = 25
_REPLY_SECONDS = 30
_PIECE_BYTES = 8 * 1024 * 1024
_BYTES = "application/octet-stream"
_PASSING_STATUSES = (429, 500, 502, 503, 504)
_SAFE_IN_A_KEY = string.punctuation.replace("%", "")


class ApiError(Exception):
    """Perdure has refused a request. With `status` None it could not be reached, and may have acted on it or not."""

    def __init__(self, status: int | None, detail: str) -> None:
        super().__init__(detail)
        self.status = status


@dataclass(frozen=True)
class Run:
    name: str
    uid: str
    phase: str
    output: Any
    error: str | None

    @property
    def has_ended(self) -> bool:
        return self.phase in ("SUCCEEDED", "FAILED", "CANCELLED")

    @property
    def has_succeeded(self) -> bool:
        return self.phase == "SUCCEEDED"


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would take the token along, and turn a POST into a GET."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Client:
    """Every call is safe to repeat, and is repeated for up to `patience` seconds while Perdure cannot be reached.

    In a Pod, `namespace` and `token` are by default those of its ServiceAccount. `ca_file` is the authority of an
    `https` address, if that is not a public one. Threads may share a client.
    """

    def __init__(
        self,
        url: str,
        *,
        namespace: str | None = None,
        token: str | None = None,
        ca_file: str | None = None,
        patience: float = 60,
    ) -> None:
        if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
            raise ValueError("the address must begin with http:// or https://")
        self._root = f"{url.rstrip('/')}/api/v1/namespaces/{_quoted(namespace or _of_the_pod('namespace'))}"
        self._token = token
        self._patience = patience
        authority = ca_file and Path(ca_file).read_text(encoding="utf-8")
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=authority))
        self._opener = urllib.request.build_opener(tls, _NoRedirects)

    def start(
        self,
        workflow: str,
        params: Mapping[str, Any] | None = None,
        *,
        key: str | int | None = None,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Run:
        """Calls with the same `key` start one run between them, and each returns it."""
        body = {"workflow": workflow, "params": dict(params or {}), "name": name, "labels": dict(labels or {})}
        text = str(uuid.uuid4() if key is None else key)
        return _run(self._call("POST", "runs", body, key=urllib.parse.quote(text, safe=_SAFE_IN_A_KEY)))

    def upload(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Stores a file or a folder. Returns the value for a parameter of type file, to be used within a day."""
        from perdure_worker import _user_files

        with _user_files.as_one_file(Path(path)) as (content, facts):
            return dict(self._call("POST", f"files?{urllib.parse.urlencode(facts)}", content))

    def download(self, run: Run | str, file: Mapping[str, Any], to: str | os.PathLike[str]) -> None:
        """Writes a file of the run, such as one in its output, to the path `to`."""
        from perdure_worker import _user_files

        with _user_files.receiving(file, Path(to)) as write:
            for offset in range(0, file["size"], _PIECE_BYTES):
                query = f"offset={offset}&length={_PIECE_BYTES}"
                write(self._call("GET", f"{_path(run)}/files/{_quoted(file['sha256'])}?{query}"))

    def get(self, run: Run | str) -> Run:
        """`run` may be a UID, or a name, which means the latest run of that name."""
        return _run(self._call("GET", _path(run)))

    def wait(self, run: Run | str, timeout: float | None = None) -> Run:
        """Returns the run once it has ended, well or badly. After `timeout` seconds, raises TimeoutError instead."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            seconds = max(0, min(_WAIT_SECONDS, deadline - time.monotonic()))
            if (run := _run(self._call("GET", f"{_path(run)}?wait={seconds:.3f}s"))).has_ended:
                return run
            if time.monotonic() >= deadline:
                raise TimeoutError(f'run "{run.name}" is still {run.phase}, and goes on')

    def signal(self, run: Run | str, name: str, payload: Any = None) -> None:
        self._call("POST", f"{_path(run)}/signals/{_quoted(name)}", payload)

    def cancel(self, run: Run | str) -> None:
        """Returns at once. The run ends when its steps have stopped and its undos are done."""
        self._call("POST", f"{_path(run)}/cancel")

    def _call(self, method: str, path: str, body: Any = None, *, key: str | None = None) -> Any:
        content = body if body is None or isinstance(body, io.IOBase) else json.dumps(body, allow_nan=False).encode()
        deadline, pause = math.inf, 0.1
        while True:
            try:
                return self._send(method, path, content, key)
            except ApiError as error:
                deadline = min(deadline, time.monotonic() + self._patience)
                if error.status not in (None, *_PASSING_STATUSES) or time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def _send(self, method: str, path: str, content: Any, key: str | None) -> Any:
        # A Pod's token is read each time, since the kubelet replaces it.
        headers = {"X-Perdure-Token": (self._token or _of_the_pod("token")).strip()}
        if isinstance(content, io.IOBase):
            headers |= {"Content-Type": _BYTES, "Content-Length": str(content.seek(0, os.SEEK_END))}
            content.seek(0)
        elif content:
            headers["Content-Type"] = "application/json"
        headers |= {} if key is None else {"Idempotency-Key": key}
        request = urllib.request.Request(f"{self._root}/{path}", content, headers, method=method)
        try:
            with self._opener.open(request, timeout=_WAIT_SECONDS + _REPLY_SECONDS) as reply:
                answer = reply.read()
                return answer if reply.headers.get_content_type() == _BYTES else json.loads(answer or "null")
        except urllib.error.HTTPError as error:
            with error:
                is_ours = error.headers.get_content_type() == "application/problem+json"
                detail = json.load(error)["detail"] if is_ours else f"{self._root} answered {error.code}"
            raise ApiError(error.code, detail) from None
        except (OSError, http.client.HTTPException) as error:
            if isinstance(cause := getattr(error, "reason", error), ssl.SSLCertVerificationError):
                raise cause from None
            raise ApiError(None, f"cannot reach {self._root}: {cause}") from None


def _of_the_pod(name: str) -> str:
    try:
        return (_SERVICE_ACCOUNT / name).read_text(encoding="utf-8")
    except FileNotFoundError:
        raise ValueError(f'give the client a "{name}", since no ServiceAccount is mounted here') from None


def _quoted(name: str) -> str:
    return urllib.parse.quote(name, safe="")


def _path(run: Run | str) -> str:
    return f"runs/{_quoted(run.uid if isinstance(run, Run) else run)}"


def _run(detail: dict[str, Any]) -> Run:
    return Run(detail["name"], detail["uid"], detail["phase"], detail["output"], detail["error"])
