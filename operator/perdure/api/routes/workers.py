"""The worker protocol over HTTP. The bearer is an identity token, then the worker's own key, then a lease's token.

These calls are answered ahead of FastAPI, whose routing and middleware would slow a pool by over 5%.
"""

import asyncio
import functools
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Final, TypeAlias, TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from perdure.api import problems
from perdure.api.access import Backend
from perdure.api.ports import compiled_workflows
from perdure.core.model.records import Record
from perdure.engine import protocol
from perdure.engine.errors import UnauthenticatedError
from perdure.engine.workers import conditions
from perdure.engine.workers.checkpoints import Checkpoints
from perdure.engine.workers.tools import Tools
from perdure.primitives.values import BadValueError

_PREFIX: Final = "/worker/v1/"
PING: Final = f"{_PREFIX}ping"
_PART: Final = TypeAdapter(protocol.Part)
_PARTS_AT_ONCE: Final = 16
_PART_SECONDS: Final = 20

_T = TypeVar("_T")
_Call: TypeAlias = Callable[[str, Any], Awaitable[Record | bytes | None]]


def _calls(backend: Backend) -> Mapping[str, tuple[Any, _Call]]:
    """The shape of each message, and what is done with it and the bearer."""
    engine, authenticator = backend.engine, backend.authenticator
    checkpoints = Checkpoints(engine.db, engine.attempts)
    tools = Tools(engine.db, engine.attempts, compiled_workflows(backend.catalog))

    async def register(token: str, registration: protocol.Registration) -> protocol.Registered:
        await engine.workers.register(registration.key, await authenticator.worker(token, registration.pool))
        return protocol.Registered(heartbeat=engine.workers.heartbeat)

    async def claim(key: str, claim: protocol.Claim) -> protocol.Assignments:
        return protocol.Assignments(leases=await engine.claims.claim(key, claim.request))

    async def wait(key: str, _: Record) -> protocol.Waited:
        return protocol.Waited(is_wanted=await engine.idle_workers.wait(await engine.workers.identify(key)))

    async def report(lease: str, report: protocol.Report) -> protocol.Assignments:
        return protocol.Assignments(leases=await engine.attempts.report(lease, report))

    async def reach(key: str, reached: protocol.PointReached) -> protocol.FiredFaults:
        worker = await engine.workers.identify(key)
        return protocol.FiredFaults(strikes=await engine.chaos.reach(worker, reached))

    async def land(key: str, fault: protocol.FaultRef) -> protocol.Landing:
        return await engine.chaos.land(await engine.workers.identify(key), fault.run, fault.seq)

    async def silence(key: str, _: Record) -> protocol.Silence:
        return await engine.chaos.silence_of(await engine.workers.identify(key))

    return {
        "register": (protocol.Registration, register),
        "claim": (protocol.Claim, claim),
        "wait": (Record, wait),
        "heartbeat": (protocol.Heartbeat, lambda key, beat: engine.workers.beat(key, beat.leases, beat.progress)),
        "goodbye": (protocol.Goodbye, lambda key, goodbye: engine.workers.goodbye(key, goodbye.reason)),
        "start": (Record, lambda lease, _: engine.attempts.start(lease)),
        "effects/begin": (protocol.EffectBegin, engine.attempts.begin_effect),
        "effects/record": (protocol.EffectRecord, engine.attempts.record_effect),
        "checkpoints/save": (protocol.NewCheckpoint, checkpoints.save),
        "checkpoints/last": (Record, lambda lease, _: checkpoints.last(lease)),
        "tools/list": (Record, lambda lease, _: tools.describe(lease)),
        "tools/call": (protocol.ToolCall, tools.call),
        "conditions": (protocol.Observation, lambda lease, seen: conditions.evaluate(engine.attempts, lease, seen)),
        "files/begin": (protocol.UploadRequest, engine.transfers.begin),
        "files/reuse": (protocol.ReuseRequest, engine.transfers.reuse),
        "files/locate": (protocol.Wanted, engine.transfers.locate),
        "files/get": (protocol.Part, engine.transfers.get),
        "files/sign": (protocol.SignRequest, engine.transfers.sign),
        "files/authorities": (Record, lambda lease, _: engine.transfers.authorities(lease)),
        "files/corrupt": (protocol.UploadRef, engine.transfers.mark_corrupt),
        "log": (protocol.Log, engine.attempts.log),
        "report": (protocol.Report, report),
        "faults/reach": (protocol.PointReached, reach),
        "faults/land": (protocol.FaultRef, land),
        "faults/silence": (Record, silence),
    }


class WorkerRoutes:
    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app = app
        self._transfers = backend.engine.transfers
        self._receiving = asyncio.Semaphore(_PARTS_AT_ONCE)
        self._routes: dict[tuple[str, str], Callable[[Request, str], Awaitable[Record | bytes | None]]] = {
            ("POST", _PREFIX + name): functools.partial(_answer, TypeAdapter(shape), call)
            for name, (shape, call) in _calls(backend).items()
        }
        self._routes["POST", f"{_PREFIX}files/put"] = self._put

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (route := self._routes.get((scope["method"], scope["path"]))):
            return await self._app(scope, receive, send)
        try:
            request = Request(scope, receive)
            if isinstance(answer := await route(request, _bearer(request)), bytes):
                response = Response(answer, media_type="application/octet-stream")
            else:
                response = Response(answer.model_dump_json() if answer else "null", media_type="application/json")
        except ClientDisconnect:
            return None
        except problems.FORESEEN as error:
            response = problems.explain(error)
        return await response(scope, receive, send)

    async def _put(self, request: Request, lease: str) -> None:
        """The body is a part of a file, and stays in the sender's socket until it is this one's turn."""
        part = _validated(_PART, dict(request.query_params))
        await self._transfers.tenant_of(lease)
        async with self._receiving:
            async with asyncio.timeout(_PART_SECONDS):
                content = await request.body()
            await self._transfers.put(lease, part, content)


def _bearer(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme != "Bearer" or not credential:
        raise UnauthenticatedError("the request has no bearer token")
    return credential


async def _answer(shape: TypeAdapter[Any], call: _Call, request: Request, credential: str) -> Record | bytes | None:
    try:
        # Not pydantic's own parser, which refuses the lone surrogate that an error's message may quote.
        message = json.loads(await request.body() or "{}")
    except (ValueError, RecursionError):
        raise BadValueError("the body is not JSON") from None
    return await call(credential, _validated(shape, message))


def _validated(shape: TypeAdapter[_T], message: object) -> _T:
    try:
        return shape.validate_python(message)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
