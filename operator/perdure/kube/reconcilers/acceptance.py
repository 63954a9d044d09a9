"""The first step for a new Run object: its journal begins, or its status says why it must wait or is refused."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Final, TypeAlias
from weakref import WeakValueDictionary

from perdure.compiler import compile_workflow
from perdure.core.model.plan import CompiledWorkflow
from perdure.core.model.statuses import RunPhase
from perdure.engine.engine import Engine
from perdure.engine.errors import ConflictError, ForbiddenError, NotFoundError
from perdure.engine.ports import NewRun, Tenant
from perdure.engine.runs.resume import new_resumed_run
from perdure.kube import identities, run_objects, statuses
from perdure.kube.client import ApiError, Client, Object, controller_of, stub
from perdure.kube.reconcilers.scenarios import ScenarioReconciler
from perdure.kube.reconcilers.workflows import WorkflowReconciler
from perdure.kube.run_objects import ACCEPTED
from perdure.primitives.problems import InvalidError
from perdure.spec.linking import IncompleteError
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.status import RunStatus
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.resources import validate_run
from perdure.store import journal
from perdure.store.dispatch import child_requests

_Age: TypeAlias = tuple[str, int]
_ALREADY_ACCEPTED: Final = (
    "this is a copy of a Run that was already accepted, as a restore makes one, so it does not execute. "
    f"To run it again, remove its annotation {ACCEPTED}"
)


class PendingRuns:
    """The Runs that have no journal yet, so that those under a `concurrency` limit get theirs in the order of creation.

    Runs are reconciled side by side, and after an outage in the order of their names. Under `Replace`, an old
    deployment would then cancel a newer one.
    """

    def __init__(self, reconcile: Callable[[Object], Awaitable[None]]) -> None:
        self._reconcile = reconcile
        self._waiting: dict[str, dict[str, tuple[_Age, str]]] = {}
        """By namespace and UID, each with its name."""
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def add(self, body: Object) -> None:
        about = body["metadata"]
        self._waiting.setdefault(about["namespace"], {}).setdefault(about["uid"], (_age(body), about["name"]))

    def remove(self, namespace: str, uid: str) -> None:
        waiting = self._waiting.get(namespace, {})
        if waiting.pop(uid, None) and not waiting:
            del self._waiting[namespace]

    async def reconcile_older(self, body: Object) -> None:
        """Those of its namespace, oldest first."""
        namespace = body["metadata"]["namespace"]
        async with self._locks.setdefault(namespace, asyncio.Lock()):
            waiting = self._waiting.get(namespace, {})
            own, _ = waiting.get(body["metadata"]["uid"], (_age(body), ""))
            for _, name, uid in sorted((age, name, uid) for uid, (age, name) in waiting.items() if age < own):
                # One that Kubernetes keeps refusing must not hold up the rest.
                with contextlib.suppress(ApiError):
                    await self._reconcile(stub(namespace, name, uid))
                self.remove(namespace, uid)


def _age(body: Object) -> _Age:
    """The time has whole seconds only. Within one, the version at first sight tells the order."""
    return body["metadata"]["creationTimestamp"], int(body["metadata"]["resourceVersion"])


class Acceptance:
    def __init__(
        self,
        cluster: Client,
        engine: Engine,
        workflows: WorkflowReconciler,
        scenarios: ScenarioReconciler,
        barred_namespace: str | None,
    ) -> None:
        self._cluster = cluster
        self._engine = engine
        self._workflows = workflows
        self._scenarios = scenarios
        self._barred_namespace = barred_namespace

    async def accept(self, body: Object, pending: PendingRuns | None, child: NewRun | None) -> RunStatus | None:
        """Returns the status of a Run that is refused or must wait.

        `pending` is None when the Run's turn is known to have come. `child` is given by the controller that has created
        this Run for a parent.
        """
        uid, namespace, name = (body["metadata"][key] for key in ("uid", "namespace", "name"))
        if body["spec"].get("cancel"):
            return statuses.of_unaccepted_run(RunPhase.CANCELLED, "Cancelled", "cancelled before it began")
        if body["metadata"].get("annotations", {}).get(ACCEPTED):
            return statuses.of_stalled_run({"phase": RunPhase.CREATED.value}, "AlreadyAccepted", _ALREADY_ACCEPTED)
        if namespace == self._barred_namespace:
            return statuses.of_unaccepted_run(RunPhase.FAILED, "Forbidden", run_objects.IN_OWN_NAMESPACE)
        engine = self._engine
        try:
            spec = (await validate_run(body["spec"])).valid()
            tenant = await identities.tenant(self._cluster, namespace)
            caller = await run_objects.caller_of(engine.db, tenant, body)
            if child:
                new_run = child
            elif of_a_scenario := await self._scenarios.new_run_for(body):
                new_run = of_a_scenario.asked_for_by(None)
            elif await self._is_left_to_its_parent(body, tenant):
                return None
            elif spec.resume:
                new_run = await new_resumed_run(
                    engine.db, tenant, spec.resume.compile(caller), spec.params, self._compiled
                )
            elif isinstance(definition := await self._await(namespace, spec), RunStatus):
                return definition
            else:
                new_run = NewRun(spec.workflow, compile_workflow(definition), spec.params)
                new_run = new_run if run_objects.is_of_a_tick(body) and not caller else new_run.asked_for_by(caller)
                if definition.concurrency and pending:
                    await pending.reconcile_older(body)
            new_run = await self._workflows.labelled(namespace, new_run)
            await engine.runs.accept(uid, tenant, name, run_objects.with_annotations(new_run, tenant, body))
        except (InvalidError, ConflictError, ForbiddenError, NotFoundError) as error:
            # The one who got there first may have been another reconciliation of this same Run.
            if not await journal.head(engine.db, uid):
                refusal = "CannotResume" if "resume" in body["spec"] else "Refused"
                reason = "Invalid" if isinstance(error, InvalidError) else refusal
                return statuses.of_unaccepted_run(RunPhase.FAILED, reason, str(error))
        return None

    async def _is_left_to_its_parent(self, body: Object, tenant: Tenant) -> bool:
        """Only the parent's journal says what a child is to be, so `ChildRunController` begins the child's."""
        owner = controller_of(body, "Run")
        request = owner and await child_requests.by_name(self._engine.db, owner["uid"], body["metadata"]["name"])
        if not request or request.namespace_uid != tenant.uid:
            return False
        if request.child or request.refusal:
            raise ConflictError("its parent no longer waits for this Run")
        return True

    async def _compiled(self, tenant: Tenant, workflow: str) -> CompiledWorkflow:
        return compile_workflow(await self._workflows.definition(tenant.name, workflow))

    async def _await(self, namespace: str, spec: RunSpec) -> WorkflowSpec | RunStatus:
        """The Run's workflow, or the status of a Run that must wait for that or for one that it uses."""
        if spec.workflow_spec:
            try:
                return await self._workflows.link(namespace, spec.workflow_spec)
            except IncompleteError as error:
                return statuses.of_waiting_run("WorkflowNotFound", f"waiting, because {error.problems[0].message}")
        workflow = spec.workflow
        try:
            return await self._workflows.definition(namespace, workflow or "")
        except NotFoundError:
            return statuses.of_waiting_run("WorkflowNotFound", f'waiting for Workflow "{workflow}" to exist')
        except InvalidError as error:
            return statuses.of_waiting_run("WorkflowInvalid", f'waiting for Workflow "{workflow}" to be valid: {error}')
