"""Prometheus metrics. Counters and histograms follow this process's commits; gauges are read from Postgres."""

import itertools
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from time import monotonic
from typing import Final, TypeAlias

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from perdure import __version__
from perdure.core.model import events as e
from perdure.core.model.entries import Entry
from perdure.core.model.events import Event
from perdure.core.model.projection import Projection, Task
from perdure.core.model.records import Resources
from perdure.core.model.statuses import ENDED
from perdure.store.gauges import Reading

WorkflowLabels: TypeAlias = tuple[str, str]

_OF_A_RUN: Final = ("namespace", "workflow")
_IDLE_SECONDS: Final = 3600
_LONG: Final = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)
_SHORT: Final = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 20, 30, 60, 300)
_SIZES: Final = tuple(2**power for power in range(25, 37))
_SHARES: Final = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 4)
OUTCOMES: Final[Mapping[type[Event], str]] = {
    e.TaskSucceeded: "succeeded",
    e.TaskFailed: "failed",
    e.TaskLeaseExpired: "lost",
    e.TaskCancelled: "cancelled",
}
_GAUGES: Final = {
    "runs": ("Unfinished runs.", (*_OF_A_RUN, "phase")),
    "runs_without_journal": ("Runs that stalled because the database lost events of theirs.", ("namespace",)),
    "workflows_invalid": ("1 for a Workflow that is invalid, and so starts no runs.", _OF_A_RUN),
    "tasks": ("Tasks of unfinished runs.", (*_OF_A_RUN, "status")),
    "pool_tasks": ("Tasks that wait for a pool, or are in it.", ("namespace", "pool", "status")),
    "workers": ("Workers that are live, or were lost in the last hour.", ("namespace", "status")),
    "dead_letters_pending": ("Dead letters that nobody has dealt with.", _OF_A_RUN),
    "oldest_ready_task_age_seconds": ("How long the oldest ready task has waited for a worker.", _OF_A_RUN),
    "file_bytes": ("What files take in Postgres.", ("namespace",)),
    "file_bytes_limit": ("The most that files may take in Postgres, in all or in one namespace.", ("scope",)),
    "last_success_timestamp_seconds": ("When a run of the workflow last succeeded.", _OF_A_RUN),
}


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._of_workflows: list[Counter | Histogram] = []
        self._kept_at: OrderedDict[WorkflowLabels, float] = OrderedDict()

        def counter(name: str, text: str, *labels: str) -> Counter:
            metric = Counter(f"perdure_{name}_total", text, (*_OF_A_RUN, *labels), registry=registry)
            self._of_workflows.append(metric)
            return metric

        def histogram(name: str, text: str, buckets: tuple[float, ...], unit: str = "seconds") -> Histogram:
            metric = Histogram(f"perdure_{name}_{unit}", text, _OF_A_RUN, buckets=buckets, registry=registry)
            self._of_workflows.append(metric)
            return metric

        self._runs = counter("runs_finished", "Runs that ended.", "phase")
        self._attempts = counter("task_attempts", "Attempts that ended.", "outcome")
        self._expirations = counter("lease_expirations", "Leases that were lost.")
        self._skipped = counter("side_effects_skipped", "Recorded effects that were not repeated.")
        self._faults = counter("faults_injected", "Faults that Scenarios fired.", "type")
        self._events = counter("journal_events", "Events appended to journals.")
        self._tokens = counter("ai_tokens", "Tokens that models have read and written.", "direction")
        self._run_duration = histogram("run_duration", "From a run's acceptance to its end.", _LONG)
        self._task_duration = histogram("task_duration", "From an attempt's start to its report.", _LONG)
        self._start_latency = histogram("task_start_latency", "From a task being ready to its start.", _SHORT)
        self._recovery = histogram("recovery", "From a lost attempt's last heartbeat to the next start.", _SHORT)
        self._cpu = counter("task_cpu_seconds", "Processor time that attempts have used.")
        self._cpu_requested = counter("task_cpu_requested_seconds", "Their requests, times their durations.")
        self._memory = histogram("task_peak_memory", "The most memory that an attempt had at once.", _SIZES, "bytes")
        self._memory_share = histogram("task_memory_request", "That peak, divided by its request.", _SHARES, "ratio")
        self.loop_errors = Counter(
            "perdure_loop_errors_total", "Failures in background loops.", ["loop"], registry=registry
        )
        self.removed_events = Counter(
            "perdure_removed_events_total", "Events that retention has removed.", registry=registry
        )
        self.leader = Gauge("perdure_leader", "1 on the replica that leads.", registry=registry)
        Gauge("perdure_build_info", "Always 1.", ["version"], registry=registry).labels(__version__).set(1)

    def count(self, after: Projection, entries: Sequence[Entry]) -> None:
        run = after.run
        labels = (run.namespace, run.workflow or "")
        self.keep(labels)
        self._events.labels(*labels).inc(len(entries))
        for entry in entries:
            if isinstance(event := entry.event, e.TaskEvent):
                self._count_for_task(labels, after.tasks[event.task], event, entry.time)
            elif run.phase in ENDED and entry.seq == run.seq:
                self._runs.labels(*labels, run.phase).inc()
                _observe(self._run_duration.labels(*labels), run.created_at, entry.time)

    def render(self, readings: Iterable[Reading]) -> bytes:
        fresh = CollectorRegistry()
        gauges = {name: Gauge(f"perdure_{name}", *described, registry=fresh) for name, described in _GAUGES.items()}
        for reading in readings:
            gauges[reading.gauge].labels(*reading.labels).set(reading.value)
        return generate_latest(self._registry) + generate_latest(fresh)

    def idle_workflows(self) -> Iterator[WorkflowLabels]:
        """Those whose series have been neither changed nor kept for an hour."""
        return itertools.takewhile(self._is_idle, self._kept_at)

    def keep(self, labels: WorkflowLabels) -> None:
        self._kept_at[labels] = monotonic()
        self._kept_at.move_to_end(labels)

    def drop_if_idle(self, labels: WorkflowLabels) -> None:
        if self._is_idle(labels):
            del self._kept_at[labels]
            for metric in self._of_workflows:
                metric.remove_by_labels(dict(zip(_OF_A_RUN, labels, strict=True)))

    def _is_idle(self, labels: WorkflowLabels) -> bool:
        return monotonic() - self._kept_at[labels] > _IDLE_SECONDS

    def _count_for_task(self, labels: WorkflowLabels, task: Task, event: e.TaskEvent, time: datetime) -> None:
        if event.attempt and (outcome := OUTCOMES.get(type(event))):
            self._attempts.labels(*labels, outcome).inc()
            if isinstance(event, e.HasResources) and event.resources:
                self._count_resources(labels, event.resources)
        match event:
            case e.TaskStarted() if task.worker:
                _observe(self._start_latency.labels(*labels), task.ready_at, time)
                _observe(self._recovery.labels(*labels), task.silent_since, time)
            case e.TaskSucceeded() | e.TaskFailed() if task.worker:
                _observe(self._task_duration.labels(*labels), task.started_at, time)
            case e.TaskLeaseExpired():
                self._expirations.labels(*labels).inc()
            case e.SideEffectSkipped():
                self._skipped.labels(*labels).inc()
            case e.SideEffectRecorded(usage=usage) if usage:
                self._tokens.labels(*labels, "input").inc(usage.input_tokens)
                self._tokens.labels(*labels, "output").inc(usage.output_tokens)
            case e.FaultInjected():
                self._faults.labels(*labels, event.kind).inc()

    def _count_resources(self, labels: WorkflowLabels, used: Resources) -> None:
        self._cpu.labels(*labels).inc(used.cpu_seconds)
        if used.cpu_request:
            self._cpu_requested.labels(*labels).inc(used.cpu_request * used.seconds)
        if used.peak_memory_bytes is not None:
            self._memory.labels(*labels).observe(used.peak_memory_bytes)
            if used.memory_request_bytes:
                self._memory_share.labels(*labels).observe(used.peak_memory_bytes / used.memory_request_bytes)


def _observe(histogram: Histogram, since: datetime | None, until: datetime) -> None:
    if since:
        histogram.observe((until - since).total_seconds())
