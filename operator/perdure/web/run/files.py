"""A run's files: their list, downloads and previews, and the upload of a parameter."""

import mimetypes
from typing import Annotated, Final
from urllib.parse import quote

from fastapi import APIRouter, Header, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from perdure.core.views import FileView, Page, RunView
from perdure.primitives import limits
from perdure.primitives.files import SHA256, FileName, begun, verified
from perdure.web.pages import IN_A_NAMESPACE, IN_A_RUN, Named, Requested

router = APIRouter()

# A file is a tenant's, so it gets an origin of its own, and may neither run, submit nor fetch anything.
_SANDBOX: Final = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
_DRAWN: Final = ("text/html", "image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp")
_MOST_DRAWN_BYTES: Final = 32 * limits.MIB
_MOST_TEXT_BYTES: Final = 256 * 1024
_TASKS: Final = 100


@router.get(IN_A_RUN + "/files")
async def list_files(page_request: Requested, run: Named, cursor: str | None = None) -> Response:
    brief = await page_request.api.get(RunView, f"runs/{run}", brief=True)
    files = await page_request.api.get(Page[FileView], f"runs/{brief.uid}/files", cursor=cursor, limit=_TASKS)
    return await page_request.show("files.html", run=brief, files=files, cursor=cursor)


@router.get(IN_A_RUN + "/files/{sha256}")
async def show_a_file(
    page_request: Requested,
    run: Named,
    sha256: Annotated[str, Path(pattern=SHA256)],
    name: Annotated[FileName, Query()],
    size: Annotated[int, Query(ge=0)],
    preview: bool = False,
) -> Response:
    pieces = await begun(verified(page_request.api.download(run, sha256, size), sha256, size))
    kind, compression = mimetypes.guess_type(name)
    if preview and not (kind in _DRAWN and not compression and size <= _MOST_DRAWN_BYTES):
        text = _as_text(await anext(pieces, b""), size)
        return Response(text, media_type="text/plain", headers={"Content-Security-Policy": _SANDBOX})
    headers = {"Content-Security-Policy": _SANDBOX, "Content-Length": str(size)}
    headers["Content-Disposition"] = f"{'inline' if preview else 'attachment'}; filename*=UTF-8''{quote(name, safe='')}"
    return StreamingResponse(pieces, headers=headers, media_type=kind if preview else "application/octet-stream")


@router.post(IN_A_NAMESPACE + "/files")
async def upload_a_file(
    page_request: Requested, request: Request, name: str, content_length: Annotated[int, Header()]
) -> Response:
    try:
        file = await page_request.api.upload(request.stream(), content_length, {"name": name})
    except HTTPException as error:
        return JSONResponse({"detail": error.detail}, error.status_code)
    return JSONResponse(file.model_dump())


def _as_text(start: bytes, size: int) -> str:
    if b"\0" in (shown := start[:_MOST_TEXT_BYTES]):
        return "This file is not text. Download it instead."
    more = f"\n… and {size - len(shown):,} more bytes. Download it to see them." if size > len(shown) else ""
    return shown.decode(errors="replace") + more
