"""Creates the Pod for a launch, and tells the refusals that pass from those that last."""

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
_NO_ACCOUNT: Final = "error looking up service account"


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

    def avoid(self, node: str) -> None:
        self._avoided_at[node] = time.monotonic()

    async def launch(self, launch: Launch) -> None:
        try:
            if not await self._may_execute(launch.run):
                raise NotYetError("its Run is gone, or is at odds with its journal")
            await self._create(launch, await self._build(launch))
        except (ConnectionError, ApiError) as error:
            raise NotYetError(str(error)) from error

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
            await self._cluster.send("POST", path, pod, fieldValidation="Strict")
        except ApiError as error:
            cause = str(error).removeprefix(f'pods "{launch.name}" is forbidden: ')
            # Quota is checked before the name, and this very Pod may be what has used it up.
            if error.reason == "AlreadyExists" or ("quota" in cause and await self._cluster.get(PODS.path_of(pod))):
                return
            if not error.may_pass:
                raise CannotStartError(f"Kubernetes refused the Pod: {cause}") from None
            await admission.free_quota(self._cluster, self._engine, launch.run.namespace, cause)
            raise self._held_up(launch, pod, cause) from None

    def _held_up(self, launch: Launch, pod: Object, cause: str) -> Exception:
        why = f"waiting for quota ({cause})" if "quota" in cause else cause
        since = self._refused_since[launch.name] = self._refused_since.get(launch.name, datetime.now(UTC))
        if complaint := Holdup(Kind.FAULT if _NO_ACCOUNT in cause else Kind.WAIT, why).lateness(pod, since):
            return CannotStartError(complaint)
        self._recorder.record_holdup(stub(launch.run.namespace, launch.run.name, launch.run.uid), launch.task.name, why)
        return NotYetError(why)
