"""What the API needs from the place it runs in: a cluster, or a laptop."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from perdure.compiler import compile_workflow
from perdure.core.model.plan import CompiledWorkflow
from perdure.core.model.projection import Run
from perdure.core.model.records import Caller, Cause
from perdure.core.views import Page, WorkflowBrief
from perdure.engine.ports import NewRun, Tenant, WorkflowSource
from perdure.primitives.values import Json
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store.dispatch.workers import Identity


@dataclass(frozen=True, slots=True)
class Created:
    """The run that the first request with some `Idempotency-Key` has led to."""

    uid: str
    fingerprint: str | None


@dataclass(frozen=True, slots=True)
class RunRequest:
    spec: RunSpec
    caller: Caller
    name: str | None = None
    like: str | None = None
    """The run that it repeats or resumes."""
    cause: Cause | None = None
    key: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def trigger_kind(self) -> Literal["webhook", "backfill"] | None:
        cause = self.cause or Cause()
        return "webhook" if cause.webhook else "backfill" if cause.is_backfill else None

    def origin_key(self, tenant: Tenant) -> str | None:
        if self.key and self.trigger_kind:
            return tenant.origin_key(self.spec.workflow or "", self.key)
        return self.key and tenant.request_key(self.key)

    def new_run(self, tenant: Tenant, compiled: CompiledWorkflow, inherited_labels: Mapping[str, str]) -> NewRun:
        """Of one that resumes none."""
        labels, key = {**inherited_labels, **self.labels}, self.origin_key(tenant)
        return NewRun(self.spec.workflow, compiled, self.spec.params, cause=self.cause, origin_key=key, labels=labels)


@dataclass(frozen=True, slots=True)
class Access:
    verb: Literal["get", "list", "create", "patch", "delete"]
    resource: Literal["runs", "workflows", "scenarios"] = "runs"


class Authenticator(Protocol):
    async def worker(self, token: str, pool: str | None) -> Identity:
        """`pool` is the one that the worker says it is in."""

    async def tenant(self, namespace: str) -> Tenant:
        """For a caller who proves itself in another way."""

    async def caller(self, token: str | None) -> Caller: ...

    async def user(self, token: str | None, namespace: str, access: Access) -> Tenant: ...


class Catalog(Protocol):
    """The Workflow and Run objects, which exist apart from any journal."""

    async def workflows(self, tenant: Tenant, cursor: str | None, limit: int) -> Page[WorkflowBrief]: ...

    async def workflow(self, tenant: Tenant, name: str, like: str | None = None) -> WorkflowSpec:
        """`like` is a run of it. On a laptop, that tells which of several projects is meant."""

    async def create_run(self, tenant: Tenant, request: RunRequest) -> str:
        """Returns the new run's UID, once it has a journal.

        A second request with the same `key` raises ConflictError, by when the first one's run has its journal.
        """

    async def trigger(self, tenant: Tenant, request: RunRequest) -> str:
        """Like `create_run`, for a webhook."""

    async def secret(self, tenant: Tenant, name: str, key: str) -> bytes:
        """For a webhook's signature. Raises ConnectionError if it cannot be read, so that the sender tries again."""

    async def show_a_pause(self, run: Run, *, is_paused: bool) -> None:
        """Make the Run's `spec.paused` say what its journal now does."""

    async def next_tick(self, tenant: Tenant, workflow: str) -> datetime | None: ...

    async def create_scenario(
        self, tenant: Tenant, spec: ScenarioSpec, prefix: str, key: str | None, fingerprint: str, like: str | None
    ) -> str:
        """Returns the UID of its run, once that has a journal. A second call with the `key` raises ConflictError."""

    async def find_scenario(self, tenant: Tenant, key: str) -> Created | None: ...

    async def cancel_unaccepted(self, tenant: Tenant, name: str) -> bool:
        """Cancel a Run that has no journal, or one that was set aside. False if there is no such Run."""

    async def signal_unaccepted(self, tenant: Tenant, name: str, signal: str, payload: Json) -> bool:
        """Keep a signal for a Run that has no journal yet. False if there is no such Run."""

    async def why_unaccepted(self, tenant: Tenant, name: str) -> str | None:
        """Why a Run has no journal. None if there is no such Run."""


def compiled_workflows(catalog: Catalog, like: str | None = None) -> WorkflowSource:
    """A catalog's Workflows, as the engine takes them."""

    async def find(tenant: Tenant, name: str) -> CompiledWorkflow:
        return compile_workflow(await catalog.workflow(tenant, name, like))

    return find
