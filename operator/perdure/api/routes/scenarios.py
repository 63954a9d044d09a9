"""The routes for Scenarios. Reading needs `get` on runs, and starting one `create` on scenarios."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from perdure.api import idempotency
from perdure.api.access import PREFIX, Backend, BackendDep, Cursor, Limit, Reader, RequestBody, RunUid, allowed
from perdure.api.idempotency import IdempotencyKey
from perdure.api.ports import Access, Created
from perdure.core.model.chaos import Chaos
from perdure.core.views import Page, ScenarioView, Verdict
from perdure.engine.errors import NotFoundError
from perdure.engine.ports import Tenant
from perdure.primitives.identifiers import ObjectName
from perdure.primitives.values import Json
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.validation.resources import validate_scenario
from perdure.store.chaos import verdicts

router = APIRouter(prefix=PREFIX)


class ScenarioSubmission(RequestBody):
    name: ObjectName
    spec: dict[str, Json]


@router.get("/scenarios")
async def list_scenarios(
    backend: BackendDep, tenant: Reader, cursor: Cursor = None, limit: Limit = 50
) -> Page[ScenarioView]:
    """Each run of a Scenario, newest first."""
    return await verdicts.page(backend.engine.db, tenant.uid, before=cursor, limit=limit)


@router.post("/scenarios", status_code=201)
async def create_scenario(
    backend: BackendDep,
    tenant: Annotated[Tenant, Depends(allowed(Access("create", "scenarios")))],
    submission: ScenarioSubmission,
    response: Response,
    given_key: IdempotencyKey,
) -> Verdict:
    """Creates a Scenario whose name begins with `name`."""
    key = given_key and idempotency.digest(given_key)
    return await get_verdict(backend, await create_once(backend, tenant, submission, response, key, None))


async def create_once(
    backend: Backend,
    tenant: Tenant,
    submission: ScenarioSubmission,
    response: Response,
    key: str | None,
    like: str | None,
) -> str:
    """Returns the UID of its run. `like` is a run that it repeats."""
    asked = idempotency.fingerprint(dict(submission))

    async def find() -> Created | None:
        return await backend.catalog.find_scenario(tenant, key) if key else None

    async def create() -> str:
        spec = (await validate_scenario(submission.spec)).valid()
        return await backend.catalog.create_scenario(tenant, spec, submission.name, key, asked, like)

    return await idempotency.create_once(response, asked, find, create)


def like(chaos: Chaos, run: RunSpec) -> ScenarioSubmission:
    """A Scenario that does to this run what an earlier one did."""
    own = ScenarioSpec.model_validate(chaos.model_dump(mode="json", exclude={"scenario"}))
    return ScenarioSubmission(
        name=chaos.scenario, spec=own.model_dump(mode="json", exclude_defaults=True) | run.written()
    )


@router.get("/runs/{run}/verdict")
async def get_verdict(backend: BackendDep, uid: RunUid) -> Verdict:
    """Its phase is RUNNING until the run has ended and every fault has played out."""
    if verdict := await verdicts.of_run(backend.engine.db, uid):
        return verdict
    raise NotFoundError("no Scenario made this run, so it has no verdict")
