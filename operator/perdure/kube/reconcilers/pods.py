"""Acts on what becomes of the Pods: explains a slow start or a loss, cuts a loss short, and cleans up.

Once a task is claimed, none of this is needed for it to recover. Its lease sees to that.
"""

import asyncio
import contextlib
import functools
from collections.abc import Callable
from datetime import datetime
from typing import Final

from perdure.core.model.names import AHEAD
from perdure.core.model.records import Failure
from perdure.core.model.statuses import BEATS_TO_LOST, WorkerStatus
from perdure.engine.controller import MAX_JOBS, Controller, Work
from perdure.engine.controllers.lease_expiry import LeaseMonitor
from perdure.engine.engine import Engine
from perdure.engine.protocol import SHUT_DOWN
from perdure.kube.client import PODS, ApiError, Client, Object, controller_of, stub
from perdure.kube.events import EventRecorder
from perdure.kube.pods import admission, endings, holdups, secrets, states
from perdure.kube.pods.attempt_pod import OWNERLESS, RUN_UID_LABEL
from perdure.kube.pods.endings import Ending
from perdure.kube.pods.holdups import Kind
from perdure.kube.pods.launcher import PodLauncher
from perdure.kube.pods.states import (
    Doomed,
    Exited,
    Exiting,
    PodState,
    RefusedAsRoot,
    Running,
    Starting,
    Unacknowledged,
    Unscheduled,
)
from perdure.store import runs
from perdure.store.dispatch import launches, leases, workers
from perdure.store.dispatch.launches import WantedLaunch
from perdure.store.dispatch.leases import ExpiredLease
from perdure.store.dispatch.workers import Identity

_KEEP_FAILED_SECONDS: Final = 600
_SIDECAR_GRACE_SECONDS: Final = 30
_STOPPED: Final = {"activeDeadlineSeconds": 1}
# A worker with little processor time is slow to begin, and has no heartbeat until then.
_LEASES_TO_CLAIM: Final = 4
# Looking more often would slow a burst of Pods, all of which are slow.
_PROMPT_START_SECONDS: Final = 3.0
# How long a recovery may wait to learn the cause of its loss.
_SECONDS_AFTER_A_GOODBYE: Final = 10
_SECONDS_AFTER_SILENCE: Final = 1


class PodReconciler:
    def __init__(
        self,
        cluster: Client,
        engine: Engine,
        lease_monitor: LeaseMonitor,
        launcher: PodLauncher,
        recorder: EventRecorder,
        wake_dispatcher: Callable[[], None],
    ) -> None:
        self.refusal_listeners: list[Callable[[WantedLaunch], None]] = []
        """Told of a launch that should be inspected at once."""
        self._wake_dispatcher = wake_dispatcher
        self._cluster = cluster
        self._engine = engine
        self._lease_monitor = lease_monitor
        self._launcher = launcher
        self._recorder = recorder
        self._lease = engine.workers.heartbeat * BEATS_TO_LOST

    async def reconcile(self, pod: Object) -> None:
        """The body may be stale, so only what cannot be undone is taken from it."""
        if not _is_of_an_attempt(pod):
            return
        self._launcher.root_images.observe(pod)
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        wanted = await self._engine.launches.wanted(namespace, name)
        match state := states.read(pod):
            case _ if wanted and not wanted.is_ready:
                await self._give_up_if_troubled(pod, state, wanted)
            case Unscheduled() if wanted and state.why:
                await admission.make_room(self._cluster, self._engine, namespace, state.why)
            case Exited():
                if wanted:
                    await self._end(pod, wanted, state.ending)
                await self._engine.launches.ended(namespace, name, state.ending.message)
                if state.code == 0 or not await self._is_worth_keeping(pod, state.at):
                    # The step's grace period may be long, and is not meant for its sidecars.
                    await self._delete(pod, gracePeriodSeconds=_SIDECAR_GRACE_SECONDS)
            case Doomed() if wanted is None:
                if not await self._is_worth_keeping(pod, state.at):
                    await self._delete(pod)
            case Doomed() if wanted and wanted.is_unclaimed:
                await self._end(pod, wanted, state.ending)
            case RefusedAsRoot() if wanted:
                for listener in self.refusal_listeners:
                    listener(wanted)
            case _ if wanted is None:
                await self._stop_if_abandoned(pod)

    async def inspect(self, launch: WantedLaunch) -> None:
        """Find out why a launch has not claimed its task. Never twice at once for one, or it could miss its own Pod."""
        wanted = await self._engine.launches.wanted(launch.namespace, launch.worker)
        if not (wanted and wanted.is_created):
            return
        if (pod := await self._cluster.get(PODS.path(wanted.namespace, wanted.worker))) is None:
            await self._engine.launches.replace(wanted, endings.DELETED.message)
            return
        waiting_for = None
        match state := states.read(pod):
            case Exited() | Doomed():
                await self.reconcile(pod)
            case RefusedAsRoot():
                await self._create_again(pod, wanted)
                return
            case Unscheduled() | Starting():
                waiting_for = await self._held_up(pod, state, wanted)
            case Unacknowledged() if self._waited(state.since) > self._lease:
                await self._unacknowledged(pod, state, wanted)
            case Running() if self._waited(state.since) > self._lease * _LEASES_TO_CLAIM:
                await self._give_up(pod, wanted, "its Pod started, and never reached the operator")
        await launches.mark_created(self._engine.db, wanted, waiting_for=waiting_for)

    async def explain_loss(self, lease: ExpiredLease) -> Failure | str | None:
        """A worker knows only that it got SIGTERM. Its Pod shows why, at the latest a moment after the goodbye."""
        has_left = lease.reason == SHUT_DOWN
        if lease.lost_worker is None or (lease.has_ended and not has_left):
            return None
        with contextlib.suppress(ApiError, ConnectionError, TimeoutError):
            async with asyncio.timeout(_SECONDS_AFTER_A_GOODBYE if has_left else _SECONDS_AFTER_SILENCE):
                while pod := await self._cluster.get(PODS.path(lease.namespace, lease.lost_worker)):
                    if ending := _ending_since(pod, lease.last_heartbeat):
                        self._avoid_if_blamed(pod, ending)
                        # In a pool, another task may be the one that has used up a limit.
                        return (ending.failure if _is_of_an_attempt(pod) else None) or ending.message
                    if not has_left:
                        break
                    await asyncio.sleep(0.25)
        return None

    async def _give_up_if_troubled(self, pod: Object, state: PodState, wanted: WantedLaunch) -> None:
        """A Pod that has started ahead of its task is given up at the first sign of trouble, which may pass by then."""
        is_held_up = state.why if isinstance(state, Unscheduled) else holdups.in_containers(pod)
        if is_held_up or isinstance(state, Exited | Exiting | Doomed | RefusedAsRoot):
            await launches.postpone(self._engine.db, wanted)
            await self.reconcile(pod)
            self._wake_dispatcher()

    async def _is_worth_keeping(self, pod: Object, ended_at: datetime) -> bool:
        """For people to look at. Without an owner, nothing else would delete it once its run is over."""
        db, name, uid = self._engine.db, pod["metadata"]["name"], pod["metadata"]["labels"][RUN_UID_LABEL]
        if not _may_stay(pod, ended_at) or (name.endswith(AHEAD) and not await leases.was_any_held_by(db, uid, name)):
            return False
        return bool(controller_of(pod, "Run") or await runs.under_way_among(db, [uid]))

    async def _end(self, pod: Object, wanted: WantedLaunch, ending: Ending) -> None:
        self._avoid_if_blamed(pod, ending)
        if ending.failure:
            await self._engine.launches.fail(wanted, ending.failure)
        elif wanted.is_unclaimed:
            await self._engine.launches.replace(wanted, ending.message, backs_off=ending.backs_off)

    def _avoid_if_blamed(self, pod: Object, ending: Ending) -> None:
        if ending.blames_the_node:
            self._launcher.avoid(pod["spec"]["nodeName"])

    async def _create_again(self, pod: Object, wanted: WantedLaunch) -> None:
        """Under the same name, and at no cost to the task. With no grace, the name is free at once."""
        self._launcher.root_images.observe(pod)
        await self._cluster.delete(PODS, pod, gracePeriodSeconds=0)
        await launches.postpone(self._engine.db, wanted)
        self._wake_dispatcher()

    async def _unacknowledged(self, pod: Object, state: Unacknowledged, wanted: WantedLaunch) -> None:
        engine, node = self._engine, pod["spec"]["nodeName"]
        # Then its kubelet is more likely busy than dead.
        is_alive = await workers.is_heard_on(engine.db, engine.driver, node)
        if not is_alive or self._waited(state.since) > self._lease * _LEASES_TO_CLAIM:
            await engine.workers.never_came(Identity(wanted.namespace, wanted.namespace_uid, wanted.worker, node))
            await self._give_up(pod, wanted, f"node {node} never took up its Pod")

    async def _held_up(self, pod: Object, state: Unscheduled | Starting, wanted: WantedLaunch) -> str | None:
        holdup = await holdups.diagnose(self._cluster, pod, state)
        if not (complaint := holdup.lateness(pod, state.since)):
            if holdup.why and (run := controller_of(pod, "Run")):
                self._recorder.record_holdup(stub(wanted.namespace, run["name"], run["uid"]), wanted.task, holdup.why)
        elif holdup.kind is Kind.DELAY:
            self._launcher.avoid(pod["spec"]["nodeName"])
            await self._give_up(pod, wanted, complaint)
        else:
            await self._engine.launches.fail(wanted, await holdups.as_a_failure(self._cluster, pod, holdup, complaint))
            await self.reconcile(pod)
        return holdup.why

    async def _stop_if_abandoned(self, pod: Object) -> None:
        """Of a Pod whose attempt is over. A worker that is in touch ends by itself, and its Pod may be worth a look."""
        worker = await workers.latest_named(self._engine.db, pod["metadata"]["namespace"], pod["metadata"]["name"])
        if (worker and worker.status is not WorkerStatus.LOST) or _STOPPED.items() <= pod["spec"].items():
            return
        holdup = None if worker else holdups.in_containers(pod)
        if holdup and holdup.sidecar and secrets.is_any_given_to_a_sidecar(pod):
            # This stops its containers, and keeps the only copy of that sidecar's log.
            await self._cluster.change(
                "PATCH", PODS.path_of(pod), {"metadata": {"uid": pod["metadata"]["uid"]}, "spec": _STOPPED}
            )
        else:
            await self._delete(pod)

    async def _give_up(self, pod: Object, wanted: WantedLaunch, why: str) -> None:
        await self._engine.launches.replace(wanted, why)
        await self.reconcile(pod)

    async def _delete(self, pod: Object, **options: int) -> None:
        if "deletionTimestamp" not in pod["metadata"]:
            await self._cluster.delete(PODS, pod, **options)

    def _waited(self, since: datetime) -> float:
        """Our own outage is not the Pod's fault."""
        return min(states.age(since), self._lease_monitor.listening_for)


def _is_of_an_attempt(pod: Object) -> bool:
    """Someone's copy, as from `kubectl debug`, has no owner and another name."""
    about = pod["metadata"]
    return bool(controller_of(pod, "Run") or about.get("annotations", {}).get(OWNERLESS) == about["name"])


def _may_stay(pod: Object, ended_at: datetime) -> bool:
    """Not if it holds on to quota: with a volume, or with a container that has had its time to stop."""
    if any("ephemeral" in each for each in pod["spec"]["volumes"]):
        return False
    has_stopped = pod.get("status", {}).get("phase") in ("Failed", "Succeeded")
    return states.age(ended_at) <= (_KEEP_FAILED_SECONDS if has_stopped else _SIDECAR_GRACE_SECONDS)


def _ending_since(pod: Object, last_heartbeat: datetime) -> Ending | None:
    if isinstance(state := states.read(pod), Exited | Doomed):
        return state.ending
    # A pool's container is restarted in its Pod.
    earlier = states.step_status(pod).get("lastState", {}).get("terminated", {})
    is_this_one = earlier.get("finishedAt") and datetime.fromisoformat(earlier["finishedAt"]) >= last_heartbeat.replace(
        microsecond=0
    )
    return endings.of_container(pod, earlier) if is_this_one else None


class PendingPodMonitor(Controller):
    """Inspects each Pod that is slow to claim its task, again and again until it does."""

    interval = 0.5
    rest = 1.0

    def __init__(self, engine: Engine, pods: PodReconciler) -> None:
        super().__init__("pending-pods", engine.metrics)
        self._engine = engine
        self._pods = pods
        self._urgent: list[WantedLaunch] = []
        pods.refusal_listeners.append(self._hurry)

    async def poll(self) -> Work:
        db, driver = self._engine.db, self._engine.driver
        urgent, self._urgent = self._urgent, []
        slow = await launches.unclaimed(
            db, driver, untouched_for=_PROMPT_START_SECONDS, limit=self.fetch_limit(MAX_JOBS)
        )
        return Work({wanted.name: functools.partial(self._pods.inspect, wanted) for wanted in (*urgent, *slow)})

    def _hurry(self, wanted: WantedLaunch) -> None:
        self._urgent.append(wanted)
        self.wake()
