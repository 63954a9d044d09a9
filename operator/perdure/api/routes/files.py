"""The routes for files. One is read through a run that holds it, so its SHA-256 alone gives nothing away."""

from typing import Annotated, Final

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from perdure.api.access import PREFIX, BackendDep, Cursor, Limit, Reader, RunUid, allowed
from perdure.api.ports import Access
from perdure.core.views import Count, FileView, Page
from perdure.engine.errors import ConflictError, NotFoundError
from perdure.engine.files.listing import list_files
from perdure.engine.ports import Tenant
from perdure.primitives.files import SHA256, File, FileName, begun, verified
from perdure.store import runs
from perdure.store.files import holds

router = APIRouter(prefix=PREFIX)

_BYTES: Final = "application/octet-stream"
_Size = Annotated[int | None, Query(ge=0, lt=2**62)]


@router.post("/files", status_code=201, openapi_extra={"requestBody": {"content": {_BYTES: {}}}})
async def upload_file(
    request: Request,
    backend: BackendDep,
    tenant: Annotated[Tenant, Depends(allowed(Access("create"), takes_bytes=True))],
    name: Annotated[FileName, Query()],
    folder: Annotated[bool, Query(description="The body is a tar archive, which is loaded as a folder.")] = False,
    executable: bool = False,
    content_length: Annotated[int, Header(include_in_schema=False, lt=2**62)] = 0,
) -> File:
    """The body is the content. The answer is the value for a parameter of type file, for use within a day."""
    try:
        sha256, size = await backend.engine.files.receive(tenant, request.stream(), content_length)
    except ClientDisconnect:
        raise ConflictError("the upload was cut short") from None
    return File(sha256=sha256, size=size, name=name, folder=folder, executable=executable)


@router.get("/runs/{run}/files")
async def list_the_files(
    backend: BackendDep,
    uid: RunUid,
    task: Annotated[
        str | None, Query(pattern=r"^[^\x00]+$", description="A task, or a step for all its tasks.")
    ] = None,
    cursor: Cursor = None,
    limit: Limit = 200,
) -> Page[FileView]:
    """`limit` counts tasks."""
    return await list_files(backend.engine.db, uid, task, cursor, limit)


@router.get("/runs/{run}/files/{sha256}", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
async def download_file(
    backend: BackendDep,
    tenant: Reader,
    uid: RunUid,
    sha256: Annotated[str, Path(pattern=SHA256)],
    offset: _Size = None,
    length: _Size = None,
) -> Response:
    """The content, or some of it. If the whole turns out to be corrupt, the answer is cut short."""
    db = backend.engine.db
    if not (
        await holds.held_by(db, uid, [sha256]) and (file := (await holds.find(db, tenant.uid, [sha256])).get(sha256))
    ):
        raise NotFoundError("the run has no such file, or it has been deleted")
    start = min(offset or 0, file.size)
    end = file.size if length is None else min(start + length, file.size)
    pieces = backend.engine.files.read(file, start, end)
    pieces = verified(pieces, sha256, end) if end - start == file.size else pieces
    headers = {"Content-Length": str(end - start), "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(await begun(pieces), headers=headers, media_type=_BYTES)


@router.post("/runs/{run}/files/delete")
async def delete_files(
    backend: BackendDep, _: Annotated[Tenant, Depends(allowed(Access("delete")))], uid: RunUid
) -> Count:
    """Also those of its children, and of the runs that it has resumed. Another run keeps what it holds."""
    if (run := await runs.summary(backend.engine.db, uid)).finished_at is None:
        raise ConflictError(f'run "{run.name}" has not ended, and may need its files')
    released = await holds.release(backend.engine.db, uid)
    await backend.engine.files.collect()
    return Count(count=released)
