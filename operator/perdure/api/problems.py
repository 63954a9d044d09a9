"""Every error that the API returns is an RFC 9457 problem document."""

import http
from collections.abc import Mapping
from typing import Final

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from perdure.engine.errors import (
    ConflictError,
    ForbiddenError,
    LeaseGoneError,
    NotFoundError,
    NotOursError,
    UnauthenticatedError,
)
from perdure.primitives import values
from perdure.primitives.files import CorruptFileError
from perdure.primitives.problems import InvalidError
from perdure.primitives.values import BadValueError
from perdure.store.database import RunRemovedError, UnavailableError
from perdure.store.files.stores import StoreError, StoreFullError

_STATUSES: Final[Mapping[type[Exception], int]] = {
    UnauthenticatedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    RunRemovedError: 404,
    ConflictError: 409,
    CorruptFileError: 409,
    LeaseGoneError: 410,
    StoreFullError: 413,
    InvalidError: 422,
    BadValueError: 422,
    StoreError: 424,
    NotOursError: 503,
    UnavailableError: 503,
    OSError: 503,
}
FORESEEN: Final[tuple[type[Exception], ...]] = (*_STATUSES, HTTPException, RequestValidationError)


def problem(status: int, detail: str) -> JSONResponse:
    return JSONResponse(
        {"title": http.HTTPStatus(status).phrase, "status": status, "detail": detail.encode(errors="replace").decode()},
        status_code=status,
        media_type="application/problem+json",
        headers={"WWW-Authenticate": "Bearer"} if status == 401 else None,
    )


def install(app: FastAPI) -> None:
    for kind in (*FORESEEN, Exception):
        app.add_exception_handler(kind, _handle)


async def _handle(_: Request, error: Exception) -> JSONResponse:
    return explain(error)


def explain(error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        return problem(
            422, "; ".join(f"{values.format_path(fault['loc'])}: {fault['msg']}" for fault in error.errors())
        )
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None)
    return problem(status, str(error)) if status else problem(500, "something went wrong. The operator's log says what")
