"""What the user API does with Workflow and Run objects, once it has checked the caller's rights."""

from perdure.core.views import Page, WorkflowBrief
from perdure.engine.ports import ConflictError, Tenant
from perdure.kube import statuses
from perdure.kube.client import RUNS, SCENARIOS, WORKFLOWS, ApiError, Client, Object, Resource, named_after
from perdure.kube.runs import Runs, is_accepted
from perdure.kube.scenarios import Scenarios, run_name
from perdure.kube.workflows import Workflows
from perdure.spec.base import API_VERSION, Model
from perdure.spec.resources import RunSpec, WorkflowSpec
from perdure.spec.scenario import ScenarioSpec
from perdure.spec.values import BadValueError, Json
from perdure.store import journal, runs
from perdure.store.database import Database


class ClusterCatalog:
    def __init__(self, cluster: Client, db: Database, workflows: Workflows, runs: Runs, scenarios: Scenarios) -> None:
        self._scenarios = scenarios
        self._cluster = cluster
        self._db = db
        self._workflows = workflows
        self._runs = runs

    async def workflows(self, tenant: Tenant, cursor: str | None, limit: int) -> Page[WorkflowBrief]:
        try:
            page = await self._cluster.send(
                "GET", WORKFLOWS.path(tenant.name), None, limit=limit, **{"continue": cursor or ""}
            )
        except ApiError as error:
            raise BadValueError(f"Kubernetes refused to list them: {error}") from None
        items = [WorkflowBrief(name=body["metadata"]["name"], problem=_problem_of(body)) for body in page["items"]]
        return Page(items=items, next=page["metadata"].get("continue") or None)

    async def workflow(self, tenant: Tenant, name: str, like: str | None = None) -> WorkflowSpec:
        return await self._workflows.definition(tenant.name, name)

    async def create_run(self, tenant: Tenant, spec: RunSpec, name: str | None, like: str | None = None) -> str:
        metadata = {"name": name} if name else named_after(spec.workflow or "run")
        return await self._begin(tenant, await self._create(tenant, RUNS, "Run", metadata, spec))

    async def create_scenario(self, tenant: Tenant, spec: ScenarioSpec, prefix: str) -> str:
        # Tried first, so that a request which cannot be met leaves no failed Scenario behind.
        await self._scenarios.check(tenant.name, spec.written())
        body = await self._create(tenant, SCENARIOS, "Scenario", named_after(prefix), spec)
        await self._scenarios.refresh(body)
        if run := await self._cluster.get(RUNS.path(tenant.name, run_name(body))):
            return await self._begin(tenant, run)
        raise ConflictError(f'Scenario "{body["metadata"]["name"]}" was created, but has no Run. Its status says why')

    async def cancel_unaccepted(self, tenant: Tenant, name: str) -> bool:
        by_uid = await runs.view(self._db, name)
        body = await self._cluster.get(RUNS.path(tenant.name, by_uid.name if by_uid else name))
        if by_uid and body and body["metadata"]["uid"] != by_uid.uid:
            return False
        if body is None or ((head := await journal.head(self._db, body["metadata"]["uid"])) and head.driver):
            return False
        if statuses.is_finished(body) and not body["spec"].get("cancel"):
            raise ConflictError(f'run "{name}" has already ended as {body["status"]["phase"]}')
        await self._patch(body, {"cancel": True})
        return True

    async def signal_unaccepted(self, tenant: Tenant, name: str, signal: str, payload: Json) -> bool:
        body = await self._cluster.get(RUNS.path(tenant.name, name))
        if body is None or is_accepted(body):
            return False
        if statuses.is_finished(body):
            raise ConflictError(f'run "{name}" has already ended as {body["status"]["phase"]}')
        if body["spec"].get("signals", {}).get(signal, payload) != payload:
            raise ConflictError(f'run "{name}" already has signal "{signal}", with another payload')
        await self._patch(body, {"signals": {signal: payload}})
        return True

    async def why_unaccepted(self, tenant: Tenant, name: str) -> str | None:
        body = await self._cluster.get(RUNS.path(tenant.name, name))
        if body is None or await journal.head(self._db, body["metadata"]["uid"]):
            return None
        unsaid = "the database no longer has it" if statuses.is_finished(body) else "the operator has not seen it yet"
        return str(body.get("status", {}).get("message", unsaid))

    async def _patch(self, body: Object, spec: Object) -> None:
        patch = {"metadata": {"uid": body["metadata"]["uid"]}, "spec": spec}
        await self._cluster.change("PATCH", RUNS.path_of(body), patch)

    async def _create(self, tenant: Tenant, resource: Resource, kind: str, metadata: Object, spec: Model) -> Object:
        manifest = {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec.written()}
        try:
            return await self._cluster.send("POST", resource.path(tenant.name), manifest)
        except ApiError as error:
            is_taken = error.reason == "AlreadyExists" and "name" in metadata
            raise ConflictError(f'there is already a {kind} "{metadata["name"]}"' if is_taken else str(error)) from None

    async def _begin(self, tenant: Tenant, run: Object) -> str:
        await self._runs.refresh(run)
        if why := await self.why_unaccepted(tenant, name := run["metadata"]["name"]):
            raise ConflictError(f'Run "{name}" was created, but has not begun: {why}')
        return str(run["metadata"]["uid"])


def _problem_of(workflow: Object) -> str | None:
    conditions = workflow.get("status", {}).get("conditions", ())
    return next((each["message"] for each in conditions if (each["type"], each["status"]) == ("Stalled", "True")), None)
