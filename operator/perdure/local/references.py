"""What a local run refers to: Secrets, ConfigMaps, WorkerPools and Workflows, from manifests in the same files."""

import base64
import itertools
from collections.abc import Iterable, Mapping
from typing import Final, Self

from perdure.compiler import compile_workflow
from perdure.core.model.harness import Harness
from perdure.core.model.plan import Plan
from perdure.engine.errors import CannotStartError, NotFoundError
from perdure.primitives import values
from perdure.primitives.problems import suggest
from perdure.primitives.values import Json
from perdure.spec.fields.env import EnvRef, KeyRef
from perdure.spec.fields.pod import Pod
from perdure.spec.manifests import Manifests
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.workflow import WorkflowSpec

# Of each kind: the field that has values as they are, and the one that has them in base64.
_FIELDS: Final = {"Secret": ("stringData", "data"), "ConfigMap": ("data", "binaryData")}
_SOURCES: Final = (("Secret", "secretRef", "secretKeyRef"), ("ConfigMap", "configMapRef", "configMapKeyRef"))


class References:
    def __init__(
        self,
        manifests: Iterable[dict[str, Json]],
        pools: Mapping[str, WorkerPoolSpec],
        workflows: Mapping[str, WorkflowSpec] = {},
        workflow_labels: Mapping[str, Mapping[str, str]] = {},
    ) -> None:
        self.workflow_labels = workflow_labels
        self.workflows = workflows
        self._pools = pools
        self._objects = {(str(each.get("kind")), str(_map(each, "metadata").get("name"))): each for each in manifests}

    @classmethod
    def among(cls, found: Manifests) -> Self:
        return cls(found.others, found.pools, found.workflows, found.workflow_labels)

    def with_its_callees(self, plan: Plan, harness: Harness | None = None) -> list[Plan]:
        """As far as they are known, and without the steps that mocks replace."""
        found, seen = [(_unmocked(plan, harness), harness)], set()
        for each, its_harness in found:
            for path, name in ((path, name) for path, step in each.steps.items() for name in step.callees):
                if name in self.workflows:
                    below = its_harness and its_harness.for_a_child(path)
                    callee = _unmocked(compile_workflow(self.workflows[name]).plan, below)
                    found += [] if (key := (name, *callee.steps)) in seen else [(callee, below)]
                    seen.add(key)
        return [each for each, _ in found]

    def check(self, plan: Plan, harness: Harness | None = None) -> None:
        for name in (name for each in self.with_its_callees(plan, harness) for name in each.callees()):
            if name not in self.workflows:
                fix = suggest(name, self.workflows) or " Add its file to the command."
                raise NotFoundError(f'the files have no Workflow "{name}".{fix}')
        self.pools_for(plan, harness)

    def pools_for(self, plan: Plan, harness: Harness | None = None) -> dict[str, WorkerPoolSpec]:
        """Refuses one that could never start, since nothing here would bring what is missing."""
        names = {name for each in self.with_its_callees(plan, harness) for name in each.pools()}
        for name in sorted(names):
            if name not in self._pools:
                fix = suggest(name, self._pools) or " Add its file to the command."
                raise NotFoundError(f'the files have no WorkerPool "{name}".{fix}')
            try:
                self.environment(self.env_from(self._pools[name].pod) | self._pools[name].references)
            except CannotStartError as error:
                raise NotFoundError(f'WorkerPool "{name}" cannot start: {error}') from None
        return {name: self._pools[name] for name in names}

    def env_from(self, pod: Pod) -> dict[str, EnvRef]:
        """A reference for each key that `envFrom` brings."""
        references = {}
        for entry, (kind, whole, one) in itertools.product(pod.env_from, _SOURCES):
            if not (ref := _map(entry, whole)):
                continue
            found = self._objects.get((kind, name := str(ref.get("name"))), {})
            if not (found or ref.get("optional")):
                raise _not_found(kind, name)
            for key in (key for field in _FIELDS[kind] for key in _map(found, field)):
                source = {one: KeyRef.model_construct(name=name, key=key), "mask": entry.get("mask")}
                references[f"{entry.get('prefix') or ''}{key}"] = EnvRef.model_validate(source)
        return references

    def environment(self, references: Mapping[str, EnvRef]) -> dict[str, str | None]:
        """The variables that come from Secrets and ConfigMaps. None marks an optional one that is missing."""
        resolved = {}
        for name, source in references.items():
            if source.secret_key_ref:
                resolved[name] = self._read("Secret", source.secret_key_ref)
            elif source.config_map_key_ref:
                resolved[name] = self._read("ConfigMap", source.config_map_key_ref)
        return resolved

    def _read(self, kind: str, ref: KeyRef) -> str | None:
        found = self._objects.get((kind, ref.name), {})
        plain, encoded = _FIELDS[kind]
        if ref.key in _map(found, plain):
            return values.as_text(found[plain][ref.key])
        if ref.key in _map(found, encoded):
            try:
                return base64.b64decode("".join(str(found[encoded][ref.key]).split()), validate=True).decode()
            except ValueError:
                raise CannotStartError(f'key "{ref.key}" of {kind} "{ref.name}" is not text in base64') from None
        if ref.optional:
            return None
        if found:
            raise CannotStartError(f'{kind} "{ref.name}" has no key "{ref.key}"')
        raise _not_found(kind, ref.name)


def _unmocked(plan: Plan, harness: Harness | None) -> Plan:
    if harness is None:
        return plan
    return plan.model_copy(
        update={"steps": {path: step for path, step in plan.steps.items() if not harness.replaces(path)}}
    )


def _not_found(kind: str, name: str) -> CannotStartError:
    return CannotStartError(f'{kind} "{name}" not found. Locally, it must be in the files that are run')


def _map(manifest: dict[str, Json], field: str) -> dict[str, Json]:
    found = manifest.get(field)
    return found if isinstance(found, dict) else {}
