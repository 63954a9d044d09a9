"""Creates the Pod for a launch, and tells the refusals that pass from those that last."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Final

from cachetools import TTLCache

from perdure.core.model.projection import Run
from perdure.engine.engine import Engine
from perdure.engine.errors import CannotStartError, NotYetError
from perdure.engine.ports import Launch
from perdure.kube.client import PODS, ApiError, Client, Object, stub
from perdure.kube.events import EventRecorder
from perdure.kube.pods import admission, attempt_pod, entrypoints
from perdure.kube.pods.holdups import Holdup, Kind
from perdure.kube.pods.template import Installation
from perdure.kube.pods.users import RootImages
from perdure.kube.pods.workspaces import Workspaces
from perdure.store.dispatch import workers

# Until Kubernetes has noticed the trouble of a node for itself.
_AVOID_SECONDS: Final = 120
_MAX_REMEMBERED: Final = 100_000
_QUOTA_TRIES: Final = 20
_QUOTA_PAUSE_SECONDS: Final = 0.1
_NO_ACCOUNT: Final = "error looking up service account"


class _OverQuotaError(NotYetError):
    pass


class PodLauncher:
    def __init__(
        self,
        cluster: Client,
        engine: Engine,
        may_execute: Callable[[Run], Awaitable[bool]],
        workspaces: Workspaces,
        installation: Installation,
        recorder: EventRecorder,
    ) -> None:
        self.root_images = RootImages()
        self._cluster = cluster
        self._engine = engine
        self._may_execute = may_execute
        self._workspaces = workspaces
        self._installation = installation
        self._recorder = recorder
        self._avoided_at: TTLCache[str, float] = TTLCache(_MAX_REMEMBERED, _AVOID_SECONDS)
        self._refused_since: TTLCache[str, datetime] = TTLCache(_MAX_REMEMBERED, _AVOID_SECONDS)
        self._injecting: TTLCache[str, bool] = TTLCache(_MAX_REMEMBERED, 5 * _AVOID_SECONDS)
        """For each namespace, whether admission has lately added to a Pod what an earlier step could change."""

    def avoid(self, node: str) -> None:
        self._avoided_at[node] = time.monotonic()

    async def launch(self, launch: Launch) -> None:
        if _starts_ahead_unasked(launch) and self._injecting.get(launch.run.namespace):
            raise NotYetError("admission would add to it")
        try:
            if not await self._may_execute(launch.run):
                raise NotYetError("its Run is gone, or is at odds with its journal")
            await self._create_within_quota(launch)
        except (ConnectionError, ApiError) as error:
            raise NotYetError(str(error)) from error

    async def _create_within_quota(self, launch: Launch) -> None:
        tries = 0
        while True:
            try:
                return await self._create(launch, await self._build(launch))
            except _OverQuotaError as error:
                has_made_room = await admission.make_room(self._cluster, self._engine, launch.run.namespace, str(error))
                # A quota's count follows a deletion a moment later.
                tries = _QUOTA_TRIES if has_made_room else tries - 1
                if tries <= 0:
                    self._record(launch, str(error))
                    raise
            await asyncio.sleep(_QUOTA_PAUSE_SECONDS)

    async def _build(self, launch: Launch) -> Object:
        installation = await admission.for_namespace(self._cluster, self._installation, launch.run.namespace)
        suspects = await workers.silent_nodes(self._engine.db, self._engine.driver, _AVOID_SECONDS)
        suspects |= {node: time.monotonic() - then for node, then in list(self._avoided_at.items())}
        return attempt_pod.build_pod(launch, installation, suspects, self.root_images.of(launch.run.namespace))

    async def _create(self, launch: Launch, pod: Object) -> None:
        try:
            await self._workspaces.provide(launch)
            path = PODS.path(launch.run.namespace)
            if lookup := entrypoints.lookup_of(pod):
                entrypoints.mount_pull_secrets(pod, lookup, await self._cluster.send("POST", path, pod, dryRun="All"))
            if _starts_ahead_unasked(launch) and launch.run.namespace not in self._injecting:
                self._refuse_if_injected(launch, pod, await self._cluster.send("POST", path, pod, dryRun="All"))
            admitted = await self._cluster.send("POST", path, pod, fieldValidation="Strict")
        except ApiError as error:
            cause = str(error).removeprefix(f'pods "{launch.name}" is forbidden: ')
            # Quota is checked before the name, and this very Pod may be what has used it up.
            if error.reason == "AlreadyExists" or ("quota" in cause and await self._cluster.get(PODS.path_of(pod))):
                return
            if not launch.is_ready or not error.may_pass:
                raise CannotStartError(f"Kubernetes refused the Pod: {cause}") from None
            await admission.free_quota(self._cluster, self._engine, launch.run.namespace, cause)
            raise self._held_up(launch, pod, cause) from None
        if _starts_ahead_unasked(launch):
            self._refuse_if_injected(launch, pod, admitted)

    def _refuse_if_injected(self, launch: Launch, pod: Object, admitted: Object) -> None:
        is_injected = self._injecting[launch.run.namespace] = _needs_of(admitted) != _needs_of(pod)
        if is_injected:
            raise NotYetError("admission adds to it")

    def _held_up(self, launch: Launch, pod: Object, cause: str) -> Exception:
        why = f"waiting for quota ({cause})" if "quota" in cause else cause
        since = self._refused_since[launch.name] = self._refused_since.get(launch.name, datetime.now(UTC))
        if complaint := Holdup(Kind.FAULT if _NO_ACCOUNT in cause else Kind.WAIT, why).lateness(pod, since):
            return CannotStartError(complaint)
        if "quota" in cause:
            return _OverQuotaError(why)
        self._record(launch, why)
        return NotYetError(why)

    def _record(self, launch: Launch, why: str) -> None:
        if (run := launch.run).has_object:
            self._recorder.record_holdup(stub(run.namespace, run.name, run.uid), launch.task.name, why)


def _starts_ahead_unasked(launch: Launch) -> bool:
    return not (launch.is_ready or launch.worker.asks_to_start_ahead)


def _needs_of(pod: Object) -> list[int]:
    """How many containers and volumes it has, and how many variables that come from other objects."""
    containers = [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]
    sources = [each.get("valueFrom", ()) for container in containers for each in container.get("env", ())]
    return [
        len(containers),
        len(pod["spec"]["volumes"]),
        sum(len(container.get("envFrom", ())) for container in containers),
        sum("secretKeyRef" in source or "configMapKeyRef" in source for source in sources),
    ]
