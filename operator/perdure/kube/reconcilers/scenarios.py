"""Scenario objects. Each generation of one gets a Run of its own, and shows that run's verdict."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import replace

from perdure.api.trials import new_trial_run
from perdure.core.model.chaos import OF_THE_ENGINE
from perdure.engine.engine import Engine
from perdure.engine.errors import ConflictError, NotFoundError
from perdure.engine.ports import NewRun
from perdure.kube import scenario_statuses, statuses
from perdure.kube.client import RUNS, SCENARIOS, ApiError, Client, Object, controller_of, owned_by
from perdure.kube.reconcilers import pools
from perdure.kube.reconcilers.workflows import WorkflowReconciler
from perdure.primitives import identifiers
from perdure.primitives.problems import InvalidError, Problem, errors
from perdure.spec.fields.base import API_VERSION
from perdure.spec.linking import IncompleteError
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.status import ScenarioStatus
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.resources import check_fit, paths_among, validate_scenario
from perdure.store import runs
from perdure.store.chaos import verdicts
from perdure.store.runs import RunRef


class _NoPoolError(NotFoundError):
    """Without it, nobody can tell whether it allows chaos."""


def has_its_verdict(body: Object) -> bool:
    return statuses.is_current(body) and body["status"].get("phase") in ("PASSED", "FAILED")


def run_name(body: Object) -> str:
    digest = hashlib.sha256(_origin_key(body).encode()).hexdigest()[:8]
    return identifiers.suffixed(body["metadata"]["name"], digest)


def _origin_key(body: Object) -> str:
    return f"scenario/{body['metadata']['uid']}/{body['metadata']['generation']}"


def _only_for_a_laptop(spec: ScenarioSpec, definition: WorkflowSpec) -> Iterator[Problem]:
    if spec.skip_time:
        yield Problem(("skipTime",), 'time is not skipped in a cluster. Remove "skipTime", and mock the long waits.')
    files = (path for mock in spec.mocks for path in mock.files.values() if isinstance(path, str))
    for path in (*paths_among(spec.params, definition).values(), *files):
        yield Problem((), f'a cluster cannot read "{path}". `perdure chaos --cluster` uploads it.')


class ScenarioReconciler:
    def __init__(
        self, cluster: Client, engine: Engine, workflows: WorkflowReconciler, *, may_hit_the_engine: bool
    ) -> None:
        self._cluster = cluster
        self._engine = engine
        self._workflows = workflows
        self._may_hit_the_engine = may_hit_the_engine

    async def publish(self, run: RunRef) -> None:
        if run.scenario:
            await self.reconcile({"metadata": {"namespace": run.namespace, "name": run.scenario}})

    async def reconcile(self, ref: Object) -> None:
        while (body := await self._cluster.get(SCENARIOS.path_of(ref))) and not has_its_verdict(body):
            if "deletionTimestamp" in body["metadata"]:
                return
            if await statuses.write(self._cluster, SCENARIOS, body, await self._advance(body)):
                return

    async def check(self, namespace: str, raw: Object) -> tuple[ScenarioSpec, WorkflowSpec]:
        spec = (await validate_scenario(raw)).valid()
        inline = spec.workflow_spec and await self._workflows.link(namespace, spec.workflow_spec, spec.library)
        definition = inline or await self._workflows.definition(namespace, spec.workflow or "")
        forbidden = (
            Problem(
                ("faults", index), f"{fault.type} hits every tenant, so it needs the Helm value chaos.engineFaults."
            )
            for index, fault in enumerate(spec.faults)
            if fault.type in OF_THE_ENGINE and not self._may_hit_the_engine
        )
        named = {name: await pools.definition(self._cluster, namespace, name) for name in definition.pools()}
        known = {name: pool for name, pool in named.items() if pool}
        fit = check_fit(spec, definition, known, await self._callees_of(namespace, definition) if spec.mocks else {})
        if problems := errors([*fit, *forbidden, *_only_for_a_laptop(spec, definition)]):
            raise InvalidError(problems)
        if missing := sorted(named.keys() - known.keys()):
            raise _NoPoolError(f'there is no valid WorkerPool "{missing[0]}" in namespace "{namespace}"')
        return spec, definition

    async def new_run_for(self, run: Object) -> NewRun | None:
        """What a Run that a Scenario owns is to do. All of it comes from the Scenario, as anyone can claim an owner."""
        if not (owner := controller_of(run, "Scenario")):
            return None
        namespace = run["metadata"]["namespace"]
        body = await self._cluster.get(SCENARIOS.path(namespace, owner["name"]))
        if body is None or run_name(body) != run["metadata"]["name"]:
            raise ConflictError(f'Scenario "{owner["name"]}" is gone, or has changed since it made this Run')
        spec, definition = await self.check(namespace, body["spec"])
        return replace(new_trial_run(owner["name"], spec, definition, is_local=False), origin_key=_origin_key(body))

    async def _callees_of(self, namespace: str, definition: WorkflowSpec) -> dict[str, WorkflowSpec]:
        """As far as they exist, so that a misspelt mock does not let its step run."""
        found: dict[str, WorkflowSpec] = {}
        remaining = [definition]
        while remaining:
            for name in {name for step in remaining.pop().every_step() for name in step.callees} - found.keys():
                with contextlib.suppress(InvalidError, NotFoundError):
                    found[name] = await self._workflows.definition(namespace, name)
                    remaining.append(found[name])
        return found

    async def _advance(self, body: Object) -> ScenarioStatus:
        db, name = self._engine.db, run_name(body)
        run = await self._cluster.get(RUNS.path(body["metadata"]["namespace"], name))
        said = run.get("status", {}).get("message") if run else None
        if (uid := await runs.by_origin_key(db, _origin_key(body))) and (verdict := await verdicts.of_run(db, uid)):
            return scenario_statuses.of_verdict(verdict, said)
        if statuses.is_current(body) and "runUid" in body["status"]:
            return scenario_statuses.of_failure("JournalLost", "the database has lost the journal of its Run", name)
        if run and statuses.is_finished(run):
            return scenario_statuses.of_failure("RunRefused", said or "its Run ended before it began", name)
        return scenario_statuses.of_waiting("Starting", said, name) if run else await self._create_run(body)

    async def _create_run(self, body: Object) -> ScenarioStatus:
        namespace, name = body["metadata"]["namespace"], run_name(body)
        try:
            spec, _ = await self.check(namespace, body["spec"])
            metadata = {"name": name, "ownerReferences": [owned_by("Scenario", body["metadata"])]}
            run = {"apiVersion": API_VERSION, "kind": "Run", "metadata": metadata, "spec": spec.run().written()}
            await self._cluster.change("POST", RUNS.path(namespace), run)
        except _NoPoolError as error:
            return scenario_statuses.of_waiting("WorkerPoolNotFound", f"waiting, because {error}", None)
        except NotFoundError:
            message = f'waiting for Workflow "{body["spec"]["workflow"]}" to exist'
            return scenario_statuses.of_waiting("WorkflowNotFound", message, None)
        except IncompleteError as error:
            return scenario_statuses.of_waiting(
                "WorkflowNotFound", f"waiting, because {error.problems[0].message}", None
            )
        except InvalidError as error:
            return scenario_statuses.of_failure("Invalid", str(error), None)
        except ApiError as error:
            return scenario_statuses.of_waiting("RunRefused", f"Kubernetes refused its Run: {error}", None)
        return scenario_statuses.of_waiting("Starting", None, name)
