"""Workflows and ClusterWorkflows. Each is validated with all that it uses, and a Run takes its own copy."""

import functools
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Final, TypeAlias

from cachetools import LRUCache

from perdure.core.model.names import is_undo
from perdure.engine.engine import Engine
from perdure.engine.errors import NotFoundError
from perdure.engine.ports import NewRun
from perdure.kube import statuses
from perdure.kube.client import CLUSTER_WORKFLOWS, WORKFLOWS, Client, Object, Resource, stub
from perdure.kube.objectless import ObjectlessRuns
from perdure.kube.reconcilers.cron import Schedules
from perdure.primitives.problems import InvalidError
from perdure.spec import linking
from perdure.spec.kinds.uses import Reference
from perdure.spec.labels import inherited_labels
from perdure.spec.resources.scenario import LibraryEntry
from perdure.spec.resources.status import WorkflowStatus
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.resources import Checked, validate_cluster_workflow, validate_workflow

_REMEMBERED: Final = 64

Key: TypeAlias = tuple[str, str]
"""A namespace and a name. For a ClusterWorkflow, the namespace is empty."""
_Version: TypeAlias = tuple[str, int] | None
"""A UID and a generation, or None for an object that does not exist."""


def key_of(body: Object) -> Key:
    return body["metadata"].get("namespace", ""), body["metadata"]["name"]


def _version_of(body: Object | None) -> _Version:
    return (body["metadata"]["uid"], body["metadata"]["generation"]) if body else None


def _resource_in(namespace: str) -> Resource:
    return WORKFLOWS if namespace else CLUSTER_WORKFLOWS


class Dependencies:
    """Which versions of other Workflows each status rests on, so that it can follow them."""

    def __init__(self) -> None:
        self._used: dict[Key, tuple[Object, dict[Key, _Version]]] = {}
        self._users: defaultdict[Key, set[Key]] = defaultdict(set)

    def record(self, user: Object, used: dict[Key, _Version]) -> None:
        self._forget(key := key_of(user))
        self._used[key] = stub(*key, user["metadata"]["uid"]), used
        for each in used:
            self._users[each].add(key)

    def are_unknown(self, body: Object) -> bool:
        """As after a restart, during which anything that it uses may have changed."""
        return key_of(body) not in self._used and '"uses":' in json.dumps(body["spec"])

    def outdated_by(self, key: Key, body: Object | None) -> list[Object]:
        """Those that were checked against another version of this one. `body` is None if it is gone."""
        if body is None:
            self._forget(key)
        users = (self._used[user] for user in self._users.get(key, ()))
        return [user for user, used in users if used[key] != _version_of(body)]

    def absent_from(self, listed: Collection[Key]) -> list[Key]:
        return [key for key in {*self._used, *self._users} if key not in listed]

    def _forget(self, user: Key) -> None:
        for each in self._used.pop(user)[1] if user in self._used else ():
            self._users[each].remove(user)
            if not self._users[each]:
                del self._users[each]


class WorkflowReconciler:
    def __init__(self, cluster: Client, engine: Engine, objectless: ObjectlessRuns) -> None:
        self.dependencies = Dependencies()
        self._cluster = cluster
        self._schedules = Schedules(cluster, engine.db, objectless)
        self._checked: LRUCache[_Version, Checked[WorkflowSpec]] = LRUCache(_REMEMBERED)

    async def read(self, namespace: str, name: str) -> Object:
        """Afresh, so that a Run applied together with a change to its Workflow gets that change."""
        if body := await self._cluster.get(WORKFLOWS.path(namespace, name)):
            return body
        raise NotFoundError(f'there is no Workflow "{name}" in namespace "{namespace}"')

    async def definition(self, namespace: str, name: str) -> WorkflowSpec:
        """Linked to what it uses, as that is now."""
        return await self.definition_of(await self.read(namespace, name))

    async def definition_of(self, workflow: Object) -> WorkflowSpec:
        return await self._linked(workflow, {})

    async def labelled(self, namespace: str, new_run: NewRun) -> NewRun:
        """With the labels that it has from its Workflow."""
        body = (
            new_run.workflow
            and not new_run.resumes
            and await self._cluster.get(WORKFLOWS.path(namespace, new_run.workflow))
        )
        return replace(new_run, labels={**inherited_labels(body), **new_run.labels}) if body else new_run

    async def link(self, namespace: str, inline: WorkflowSpec, library: Sequence[LibraryEntry] = ()) -> WorkflowSpec:
        return await linking.link(inline, linking.preferring(library, functools.partial(self._find, namespace, {})))

    async def reconcile(self, ref: Object) -> None:
        resource = _resource_in(key_of(ref)[0])
        body = await self._cluster.get(resource.path_of(ref))
        if body is None or "deletionTimestamp" in body["metadata"]:
            return
        used: dict[Key, _Version] = {}
        try:
            status = await self._status_of(body, await self._linked(body, used))
        except InvalidError as error:
            status = statuses.of_workflow(None, str(error), [])
        if await statuses.write(self._cluster, resource, body, status):
            self.dependencies.record(body, used)

    async def _status_of(self, body: Object, definition: WorkflowSpec) -> WorkflowStatus:
        advanced = [await self._schedules.advance(body, definition, each) for each in definition.triggers if each.cron]
        warnings = [*(refusal for _, refusal in advanced if refusal), *map(str, (await self._check(body)).problems)]
        steps = sum(not is_undo(step.name) for step in definition.every_step())
        said = "; ".join(f"warning: {each}" for each in warnings)
        return statuses.of_workflow(steps, said, [schedule for schedule, _ in advanced])

    async def _linked(self, body: Object, used: dict[Key, _Version]) -> WorkflowSpec:
        """Notes in `used` what it has looked at."""
        namespace, name = key_of(body)
        find = functools.partial(self._find, namespace, used)
        return await linking.link((await self._check(body)).valid(), find, Reference(name, not namespace))

    async def _find(self, namespace: str, used: dict[Key, _Version], reference: Reference) -> WorkflowSpec:
        home = "" if reference.is_of_the_cluster else namespace
        body = await self._cluster.get(_resource_in(home).path(home, reference.name))
        used[home, reference.name] = _version_of(body)
        if body is None:
            raise linking.MissingError("which does not exist.")
        return (await self._check(body)).valid()

    async def _check(self, body: Object) -> Checked[WorkflowSpec]:
        if (checked := self._checked.get(version := _version_of(body))) is None:
            validate = validate_workflow if key_of(body)[0] else validate_cluster_workflow
            checked = self._checked[version] = await validate(body["spec"])
        return checked
