"""The worker protocol over HTTP. The bearer is an identity token, then the worker's own key, then a lease's token."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Header

from perdure.engine import protocol
from perdure.engine.engine import Engine
from perdure.engine.ports import Authenticator, UnauthenticatedError


async def _bearer(authorization: Annotated[str, Header()] = "") -> str:
    scheme, _, credential = authorization.partition(" ")
    if scheme != "Bearer" or not credential:
        raise UnauthenticatedError("the request has no bearer token")
    return credential


Bearer = Annotated[str, Depends(_bearer)]


def router(engine: Engine, authenticator: Authenticator) -> APIRouter:
    routes = APIRouter(prefix="/worker/v1", include_in_schema=False)

    @routes.get("/ping")
    async def ping() -> None:
        await engine.workers.ping()

    @routes.post("/register")
    async def register(token: Bearer, registration: protocol.Registration) -> protocol.Welcome:
        await engine.workers.register(registration.key, await authenticator.worker(token))
        return protocol.Welcome(heartbeat=engine.workers.heartbeat)

    @routes.post("/claim")
    async def claim(key: Bearer, claim: protocol.Claim) -> protocol.Assignments:
        return protocol.Assignments(leases=await engine.workers.claim(key, claim.request))

    @routes.post("/heartbeat")
    async def heartbeat(key: Bearer, beat: protocol.Heartbeat) -> protocol.HeartbeatReply:
        return await engine.workers.beat(key, beat.leases)

    @routes.post("/goodbye")
    async def goodbye(key: Bearer, goodbye: protocol.Goodbye) -> None:
        await engine.workers.goodbye(key, goodbye.reason)

    @routes.post("/start")
    async def start(lease: Bearer) -> None:
        await engine.attempts.start(lease)

    @routes.post("/effects/begin")
    async def begin_effect(lease: Bearer, effect: protocol.EffectBegin) -> protocol.EffectVerdict:
        return await engine.attempts.begin_effect(lease, effect)

    @routes.post("/effects/record")
    async def record_effect(lease: Bearer, effect: protocol.EffectRecord) -> None:
        await engine.attempts.record_effect(lease, effect)

    @routes.post("/log")
    async def log(lease: Bearer, chunk: protocol.Log) -> None:
        await engine.attempts.log(lease, chunk)

    @routes.post("/report")
    async def report(lease: Bearer, report: Annotated[protocol.Report, Body()]) -> None:
        await engine.attempts.report(lease, report)

    @routes.post("/faults/reach")
    async def reach(key: Bearer, arrival: protocol.Arrival) -> protocol.Strikes:
        worker = await engine.workers.identify(key)
        return protocol.Strikes(strikes=await engine.faults.reach(worker, arrival.point, arrival.lease))

    @routes.post("/faults/land")
    async def land(key: Bearer, fault: protocol.FaultRef) -> protocol.Landing:
        return await engine.faults.land(await engine.workers.identify(key), fault.run, fault.seq)

    return routes
