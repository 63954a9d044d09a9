"""What the user API does with Workflow and Run objects, once it has checked the caller's rights."""

import base64
from datetime import datetime
from typing import Final

from perdure.api.ports import Created, RunRequest, compiled_workflows
from perdure.compiler import compile_workflow
from perdure.core.model.params import bind
from perdure.core.model.projection import Run
from perdure.core.views import Page, WorkflowBrief
from perdure.engine.errors import CannotStartError, ConflictError, NotYetError
from perdure.engine.ports import NewRun, Tenant
from perdure.engine.runs.resume import new_resumed_run
from perdure.kube import run_objects, statuses
from perdure.kube.client import (
    RUNS,
    SCENARIOS,
    SECRETS,
    WORKFLOWS,
    ApiError,
    Client,
    Object,
    controller_of,
    named_after,
    owned_by,
    stub,
)
from perdure.kube.objectless import ObjectlessRuns
from perdure.kube.reconcilers.runs import RunReconciler
from perdure.kube.reconcilers.scenarios import ScenarioReconciler, run_name
from perdure.kube.reconcilers.workflows import WorkflowReconciler
from perdure.primitives import identifiers
from perdure.primitives.values import BadValueError, Json
from perdure.spec.fields.base import API_VERSION, GROUP
from perdure.spec.labels import inherited_labels
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import journal, projections, runs
from perdure.store.database import Database
from perdure.store.dispatch import submissions

# The labels of a Scenario that was created with an `Idempotency-Key`.
_KEY: Final = f"{GROUP}/idempotency-key"
_FINGERPRINT: Final = f"{GROUP}/fingerprint"


class ClusterCatalog:
    def __init__(
        self,
        cluster: Client,
        db: Database,
        workflows: WorkflowReconciler,
        runs: RunReconciler,
        scenarios: ScenarioReconciler,
        objectless: ObjectlessRuns,
        own_namespace: str | None,
    ) -> None:
        """`own_namespace` is the operator's, unless Runs are allowed there."""
        self._own_namespace = own_namespace
        self._scenarios = scenarios
        self._objectless = objectless
        self._cluster = cluster
        self._db = db
        self._workflows = workflows
        self._runs = runs

    async def workflows(self, tenant: Tenant, cursor: str | None, limit: int) -> Page[WorkflowBrief]:
        try:
            rows, rest = await self._cluster.table(WORKFLOWS.path(tenant.name), cursor, limit)
        except ApiError as error:
            raise BadValueError(f"Kubernetes refused to list them: {error}") from None
        items = [
            WorkflowBrief(
                name=row["Name"],
                problem=row["Message"] if row["Ready"] == "False" else None,
                next_tick=row["Next"] or None,
            )
            for row in rows
        ]
        return Page(items=items, next=rest)

    async def workflow(self, tenant: Tenant, name: str, like: str | None = None) -> WorkflowSpec:
        return await self._workflows.definition(tenant.name, name)

    async def create_run(self, tenant: Tenant, request: RunRequest) -> str:
        if uid := await self._start_without_an_object(tenant, request):
            return uid
        try:
            run = await self._create_run(tenant, request)
        except ApiError as error:
            raise ConflictError(str(error)) from None
        return await self._begin(tenant, run)

    async def trigger(self, tenant: Tenant, request: RunRequest) -> str:
        if uid := await self._start_without_an_object(tenant, request):
            return uid
        try:
            run = await self._create_run(tenant, request)
        except ApiError as error:
            refusal = ConnectionError if error.may_pass else BadValueError
            raise refusal(f"Kubernetes refused the Run: {error}") from None
        return await self._begin(tenant, run)

    async def secret(self, tenant: Tenant, name: str, key: str) -> bytes:
        cannot = f'the signature cannot be checked, as Secret "{name}"'
        if tenant.name == self._own_namespace:
            raise ConnectionError(f"{cannot} is in the operator's own namespace")
        try:
            body = await self._cluster.get(SECRETS.path(tenant.name, name))
        except ApiError:
            raise ConnectionError(f"{cannot} is not granted to the operator. Bind it a Role that may get it") from None
        # One that was made from a file usually ends with a line break, which its sender knows nothing of.
        if not (value := base64.b64decode((body or {}).get("data", {}).get(key, "")).strip()):
            raise ConnectionError(f'{cannot} has nothing under the key "{key}"' if body else f"{cannot} does not exist")
        return value

    async def show_a_pause(self, run: Run, *, is_paused: bool) -> None:
        body = run.has_object and await run_objects.fetch(self._cluster, stub(run.namespace, run.name, run.uid))
        if body and body["spec"].get("paused", False) != is_paused:
            await self._patch(body, {"paused": is_paused})

    async def next_tick(self, tenant: Tenant, workflow: str) -> datetime | None:
        return statuses.next_tick(await self._workflows.read(tenant.name, workflow))

    async def create_child(self, tenant: Tenant, name: str, new_run: NewRun) -> None:
        assert new_run.parent
        # An object could have no owner, if its parent has none.
        if not (new_run.compiled.plan.run_objects and (await projections.run(self._db, new_run.parent.uid)).has_object):
            await self._objectless.start(tenant, name, await self._workflows.labelled(tenant.name, new_run))
            return
        owner = owned_by("Run", {"name": new_run.parent.name, "uid": new_run.parent.uid})
        manifest = run_objects.manifest(
            RunSpec(workflow=new_run.workflow), "parent", {"name": name, "ownerReferences": [owner]}
        )
        try:
            run = await self._cluster.create_once(RUNS, tenant.name, manifest)
        except ApiError as error:
            raise (NotYetError if error.may_pass else CannotStartError)(str(error)) from None
        if controller_of(run, "Run") != owner:
            raise CannotStartError(f'there is already a Run "{name}"')
        await self._begin(tenant, run, child=new_run)

    async def create_scenario(
        self, tenant: Tenant, spec: ScenarioSpec, prefix: str, key: str | None, fingerprint: str, like: str | None
    ) -> str:
        # Tried first, so that a request which cannot be met leaves no failed Scenario behind.
        await self._scenarios.check(tenant.name, spec.written())
        metadata = named_after(prefix)
        if key:
            metadata = {"name": identifiers.suffixed(prefix, key), "labels": {_KEY: key, _FINGERPRINT: fingerprint}}
        manifest = {"apiVersion": API_VERSION, "kind": "Scenario", "metadata": metadata, "spec": spec.written()}
        try:
            body = await self._cluster.send("POST", SCENARIOS.path(tenant.name), manifest)
        except ApiError as error:
            raise ConflictError(str(error)) from None
        return await self._begin_scenario(tenant, body)

    async def find_scenario(self, tenant: Tenant, key: str) -> Created | None:
        listed = await self._cluster.send("GET", SCENARIOS.path(tenant.name), None, labelSelector=f"{_KEY}={key}")
        for body in listed["items"]:
            # Its Run object may have been deleted since.
            uid = body.get("status", {}).get("runUid") or await self._begin_scenario(tenant, body)
            return Created(uid, body["metadata"]["labels"].get(_FINGERPRINT))
        return None

    async def _begin_scenario(self, tenant: Tenant, body: Object) -> str:
        await self._scenarios.reconcile(body)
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
        if body is None or run_objects.is_accepted(body):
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

    async def _start_without_an_object(self, tenant: Tenant, request: RunRequest) -> str | None:
        """None if the run is to have one."""
        if (new_run := await self._without_an_object(tenant, request)) is None:
            if request.name:
                await self._objectless.check_the_name(tenant, request.name)
            return None
        # Its Workflow may have had objects until a moment ago.
        if request.name and await self._cluster.get(RUNS.path(tenant.name, request.name)):
            raise ConflictError(f'there is already a Run "{request.name}"')
        return await self._objectless.start(tenant, run_objects.name_for(request), new_run)

    async def _without_an_object(self, tenant: Tenant, request: RunRequest) -> NewRun | None:
        """A resumed run has an object if the run before it had one."""
        spec, caller = request.spec, request.caller
        if spec.resume and not (await projections.run(self._db, spec.resume.run)).has_object:
            latest = compiled_workflows(self)
            return await new_resumed_run(self._db, tenant, spec.resume.compile(caller), spec.params, latest)
        if not spec.workflow:
            return None
        definition = await self._workflows.definition_of(body := await self._workflows.read(tenant.name, spec.workflow))
        if definition.run_objects:
            # Tried first, so that a request which cannot be met leaves no failed Run behind.
            bind(definition.parameters, spec.params)
            return None
        return request.new_run(tenant, compile_workflow(definition), inherited_labels(body)).asked_for_by(caller)

    async def _create_run(self, tenant: Tenant, request: RunRequest) -> Object:
        name = run_objects.name_for(request)
        manifest = run_objects.of_a_request(
            request, name, await submissions.add(self._db, tenant.uid, name, request.caller)
        )
        try:
            return await self._cluster.send("POST", RUNS.path(tenant.name), manifest)
        except ApiError:
            # Whatever the refusal, since quota is checked before the name.
            if not (first := await self._cluster.get(RUNS.path(tenant.name, name))):
                raise
        # It may have been made a moment ago for the same key, and then the caller is about to look for its journal.
        await self._runs.reconcile(first)
        why = await self.why_unaccepted(tenant, name)
        raise ConflictError(f'there is already a Run "{name}"' + (f", which has not begun: {why}" if why else ""))

    async def _begin(self, tenant: Tenant, run: Object, child: NewRun | None = None) -> str:
        name, uid = run["metadata"]["name"], str(run["metadata"]["uid"])
        await self._runs.reconcile_unless_begun(run, child, is_fresh=True)
        if not await journal.head(self._db, uid) and (why := await self.why_unaccepted(tenant, name)):
            raise ConflictError(f'Run "{name}" was created, but has not begun: {why}')
        return uid
