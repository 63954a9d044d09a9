"""The base of every background controller: it polls for work, and does each job apart from the others."""

import abc
import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Final, TypeAlias

import structlog
from cachetools import TTLCache

from perdure.engine.metrics import Metrics
from perdure.store.database import UnavailableError

Job: TypeAlias = Callable[[], Awaitable[object]]

MAX_JOBS: Final = 32
OUTAGES: Final = (UnavailableError, OSError)
_BACKOFF_SECONDS: Final = 1.0
_SLOW_SECONDS: Final = 1.0
_SUSPENSION_SECONDS: Final = 10.0
_MAX_FAILING: Final = 10_000
_running: Final[set["Controller"]] = set()
_log = structlog.get_logger("perdure")


@dataclass(frozen=True, slots=True)
class Work:
    jobs: Mapping[Hashable, Job] = field(default_factory=dict)
    """By key. A job is not started while another with its key is under way."""
    poll_again_in: float | None = None


@contextlib.asynccontextmanager
async def running(*controllers: "Controller") -> AsyncIterator[None]:
    """Keep the controllers going until the block ends."""
    tasks = [asyncio.create_task(controller.run()) for controller in controllers]
    _running.update(controllers)
    try:
        yield
    finally:
        # A library may swallow a cancellation that comes just as its own wait ends, and its controller would go on.
        while tasks := [task for task in tasks if task.cancel()]:
            await asyncio.wait(tasks, timeout=_BACKOFF_SECONDS)
        _running.difference_update(controllers)


def health_problems() -> list[str]:
    """The controllers of this process that are stuck, which only a restart can fix. An outage does not count."""
    return sorted(filter(None, (controller.health_problem() for controller in _running)))


class Controller(abc.ABC):
    interval: float = 1.0
    """Waking is only a hint. A controller polls this often in any case, and so sees what other processes did."""
    rest: float = 0.0
    """The least time between two jobs with one key."""
    pause: float = 0.0
    """The least time between two polls."""
    stall_timeout: float = 300.0
    """A poll or a job that takes more seconds than this counts as stuck."""
    has_lasting_jobs: bool = False

    def __init__(self, name: str, metrics: Metrics) -> None:
        self._name = name
        self._errors = metrics.loop_errors.labels(name)
        self.has_failed = False
        """Whether the latest poll raised an error."""
        self.is_idle = asyncio.Event()
        """Set from a poll that finds no work until the controller is next woken."""
        self._polled_at = time.monotonic()
        self._woken = asyncio.Event()
        self._busy: dict[Hashable, float] = {}
        """When each running job started, by its key."""
        self._failing: TTLCache[Hashable, None] = TTLCache(_MAX_FAILING, _SUSPENSION_SECONDS)

    @abc.abstractmethod
    async def poll(self) -> Work: ...

    def fetch_limit(self, count: int) -> int:
        """How many to fetch, so that jobs which hang or keep failing cannot crowd out the others."""
        slow = sum(time.monotonic() - started > _SLOW_SECONDS for started in self._busy.values())
        return count + len(self._failing) + slow

    def wake(self) -> None:
        self.is_idle.clear()
        self._woken.set()

    def health_problem(self) -> str | None:
        seconds = time.monotonic() - min([self._polled_at, *(() if self.has_lasting_jobs else self._busy.values())])
        return f"the {self._name} loop has stood still for {seconds:.0f}s" if seconds > self.stall_timeout else None

    async def run(self) -> None:
        """It may be run again after it was cancelled."""
        self._busy.clear()
        async with asyncio.TaskGroup() as group:
            while True:
                self._woken.clear()
                self._polled_at = time.monotonic()
                self.has_failed = bool(await self._failure_of(functools.partial(self._poll_and_start_jobs, group)))
                if self.has_failed:
                    await self._back_off()

    async def _poll_and_start_jobs(self, group: asyncio.TaskGroup) -> None:
        # A job that ends during the poll may be found as it was before. Its end causes another poll.
        under_way = set(self._busy)
        work = await self.poll()
        for key, job in work.jobs.items():
            if key not in under_way and key not in self._failing and len(self._busy) < MAX_JOBS:
                self._busy[key] = time.monotonic()
                group.create_task(self._run_job(key, job))
        if not (self._busy or self._woken.is_set()):
            self.is_idle.set()
        if self.pause:
            await asyncio.sleep(self.pause)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(self.interval, work.poll_again_in or self.interval)):
                await self._woken.wait()

    async def _run_job(self, key: Hashable, job: Job) -> None:
        failure = await self._failure_of(job, job=str(key))
        if isinstance(failure, OUTAGES):
            await self._back_off()
        elif failure:
            self._failing[key] = None
        await asyncio.sleep(self.rest)
        del self._busy[key]
        self.wake()

    async def _failure_of(self, work: Job, **about: str) -> Exception | None:
        try:
            await work()
        except Exception as error:  # noqa: BLE001
            is_a_bug = not isinstance(error, OUTAGES)
            _log.warning("a background loop failed", loop=self._name, **about, error=str(error), exc_info=is_a_bug)
            self._errors.inc()
            return error
        return None

    async def _back_off(self) -> None:
        await asyncio.sleep(min(_BACKOFF_SECONDS, self.interval))
