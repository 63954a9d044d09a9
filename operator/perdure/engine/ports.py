"""What the engine needs from the place it runs in: a cluster, or a laptop."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeAlias

from perdure.core.model.chaos import Chaos
from perdure.core.model.harness import Harness
from perdure.core.model.plan import CompiledWorkflow, Retention, Worker, Workspace
from perdure.core.model.projection import Run, Task
from perdure.core.model.records import Caller, Cause, Failure, Parent, Payload, Resumption, actor_of
from perdure.engine import protocol
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.primitives.values import Json
from perdure.store.dispatch import workers
from perdure.store.dispatch.leases import ExpiredLease
from perdure.store.journal import ResumeClaim
from perdure.store.runs import RunRef


@dataclass(frozen=True, slots=True)
class Tenant:
    """A namespace. History belongs to the UID, so a new namespace with an old name inherits none."""

    name: str
    uid: str

    def origin_key(self, workflow: str, of_a_trigger: str) -> str:
        return f"trigger/{self.uid}/{workflow}/{of_a_trigger}"

    def request_key(self, key: str) -> str:
        """The origin key for the digest of an `Idempotency-Key`."""
        return f"request/{self.uid}/{key}"


@dataclass(frozen=True, slots=True)
class NewRun:
    """What a new run is to do."""

    workflow: str | None
    compiled: CompiledWorkflow
    arguments: dict[str, Json]
    resumes: Resumption | None = None
    claim: ResumeClaim | None = None
    chaos: Chaos | None = None
    harness: Harness | None = None
    origin_key: str | None = None
    """Names a cause that may lead to one run only."""
    parent: Parent | None = None
    cause: Cause | None = None
    is_disposable: bool = False
    """Whether retention may delete its Run object."""
    has_object: bool = True
    actor: str | None = None
    submitters: Sequence[str] = ()
    """Those who have chosen its parameters or outputs through the API, for this run or one that it is part of."""
    labels: Mapping[str, str] = field(default_factory=dict)

    def asked_for_by(self, caller: Caller | None) -> "NewRun":
        """For a run that resumes none. With no caller, it has come through a Kubernetes object."""
        return replace(self, actor=actor_of(caller), submitters=[caller.name] if caller else [])


@dataclass(frozen=True, slots=True)
class Launch:
    name: str
    run: Run
    task: Task
    worker: Worker
    payload: Payload
    workspace: Workspace | None
    first_run: str
    """Of the chain of runs that share the workspace."""
    shares_a_group: bool = False
    """Whether steps of other users may have to change its files in the workspace."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The run's."""
    needs_its_entrypoint: bool = False
    is_ready: bool = True
    """False if the worker starts ahead of its task. The payload then has only the image."""
    retention: Retention | None = None


class Launcher(Protocol):
    async def launch(self, launch: Launch) -> None:
        """Create the worker, unless it exists. What becomes of it is told to `Engine.launches`."""


LossExplainer: TypeAlias = Callable[[ExpiredLease], Awaitable[Failure | str | None]]
"""Asks whoever ran a worker why it is gone: for a failure of the step, for some other reason, or for none known."""


class Injector(Launcher, Protocol):
    """Lands the faults that a worker cannot do to itself. Each is safe to repeat, and raises as `launch` does."""

    async def delete(self, run: Run, worker: str) -> None:
        """End the worker so that nobody hears of it, and only its lease can tell."""

    async def evict(self, run: Run, worker: str) -> None: ...

    async def kill_operator(self) -> None: ...


class ChaosHooks(Protocol):
    """Where a Scenario's faults meet the workers. The engine knows nothing else about chaos."""

    listeners: list[Callable[[], None]]
    """Told when a fault waits to be landed from outside."""

    async def before_report(self, uow: UnitOfWork, task: Task) -> None:
        """Journal the faults that land after this report, since the report may seal the journal."""

    async def reach(self, worker: workers.Worker, reached: protocol.PointReached) -> list[protocol.FiredFault]:
        """The faults for which a worker at this point is to hold."""

    async def land(self, worker: workers.Worker, uid: str, seq: int) -> protocol.Landing: ...

    async def silence_of(self, worker: workers.Worker) -> protocol.Silence: ...


WorkflowSource: TypeAlias = Callable[[Tenant, str], Awaitable[CompiledWorkflow]]
"""Finds a Workflow by its name, as it is now."""


class RunFactory(Protocol):
    async def create_child(self, tenant: Tenant, name: str, new_run: NewRun) -> None:
        """Begin its journal. It raises as a launcher does."""


class RunSink(Protocol):
    async def publish(self, run: RunRef) -> None:
        """Show the run's latest state wherever users look."""
