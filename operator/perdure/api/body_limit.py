"""Refuses a request that is too large, having read no more of it than the limit."""

import re
from typing import Final

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from perdure.api.problems import problem
from perdure.primitives import limits

# Escaping can triple the size of a value.
_PATHS_WITH_A_VALUE: Final = ("/worker/v1/report", "/worker/v1/effects/record", "/worker/v1/tools/call")
_WEBHOOK: Final = re.compile(r"/workflows/[^/]+/hooks/[^/]+$")
# Of the API and of the dashboard. These stream their body, once they know who sends it.
_UPLOAD: Final = re.compile(r"(?:/api/v1/namespaces|/ui/(?:[^/]+/)*?ns)/[^/]+/files")
_MAX_BYTES_WITH_A_VALUE: Final = 4 * limits.VALUE_BYTES


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if _UPLOAD.fullmatch(scope["path"]):
            return await self._app(scope, receive, send)
        headers, app = dict(scope["headers"]), self._app
        has_a_value = scope["path"] in _PATHS_WITH_A_VALUE or _WEBHOOK.search(scope["path"])
        max_bytes = _MAX_BYTES_WITH_A_VALUE if has_a_value else limits.MANIFEST_BYTES
        size = int(headers.get(b"content-length", 0))
        if b"transfer-encoding" in headers:
            size, receive = await _read_ahead(receive, max_bytes)
        if size > max_bytes:
            app = problem(413, f"the request is larger than the limit of {max_bytes // limits.MIB} MiB")
        return await app(scope, receive, send)


async def _read_ahead(receive: Receive, max_bytes: int) -> tuple[int, Receive]:
    """Read a chunked body until it ends or passes the limit. Returns the size read, and a `Receive` to replay it."""
    last = await receive()
    body = bytearray(last.get("body", b""))
    while last.get("more_body") and len(body) <= max_bytes:
        last = await receive()
        body += last.get("body", b"")
    unread: list[Message] = [{**last, "body": bytes(body)}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return len(body), again
