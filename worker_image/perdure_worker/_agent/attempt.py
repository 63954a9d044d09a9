"""One attempt at one task, from its start to its report."""

from __future__ import annotations

import contextlib
import math
import os
import queue
import time
from typing import TYPE_CHECKING, Any

from perdure_worker import _values
from perdure_worker._agent import memory, usage
from perdure_worker._agent.child_processes import Child
from perdure_worker._agent.effects import Effects
from perdure_worker._agent.logs import Log, Stream
from perdure_worker._agent.progress import ProgressFile
from perdure_worker._agent.protocol.client import Client
from perdure_worker._agent.runners import RUNNERS, Ending, Runner
from perdure_worker._agent.slot import SlotContext
from perdure_worker._agent.stops import StepFailedError, Stop
from perdure_worker._values import BadValueError

if TYPE_CHECKING:
    from perdure_worker._agent.faults import Faults
    from perdure_worker._agent.files.step_files import StepFiles

EFFECT_SECONDS = 10.0
"""How long effects under way get to be recorded, before a step that is being stopped gets SIGTERM."""
USUAL_GRACE_SECONDS = 10.0

_LONGEST_ERROR = 200_000
_POLL_SECONDS = 0.05


class _StoppedError(Exception):
    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class Attempt:
    def __init__(self, client: Client, lease: dict[str, Any], slot: SlotContext, faults: Faults | None) -> None:
        self._faults = faults
        self._client = client
        self._lease = lease
        self.grace_period: float = lease.get("gracePeriod", USUAL_GRACE_SECONDS)  # A replica of 0.1 sends none.
        self.has_side_effects: bool = lease["sideEffects"]
        self._slot = slot
        # The first thing to arrive decides how the attempt ends.
        self._endings: queue.SimpleQueue[Ending] = queue.SimpleQueue()
        self._stops: set[Stop] = set()
        self._heeded = frozenset(Stop)
        """Those that cut short the moving of files."""
        self._files: StepFiles | None = None
        self._used: dict[str, Any] | None = None
        self.progress = ProgressFile(slot.folder)
        self._secrets = slot.secrets
        self._log = Log(lambda position, text: self._call("log", {"position": position, "text": text}))
        self._kills = memory.Kills(is_in_a_pod=slot.memory_limit is not None)
        self._effects = Effects(self._call, self._reach, self._secrets, self._kills, self.stop)

    def stop(self, why: Stop) -> None:
        """Safe to call from any thread."""
        self._stops.add(why)
        self._endings.put(why)

    def run(self) -> dict[str, Any] | None:
        """Run the step. Returns its report, or None if it was stopped with nothing to report."""
        report = self._outcome()
        return report | {"resources": self._used | self._slot.requests} if report and self._used else report

    def _outcome(self) -> dict[str, Any] | None:
        runner = RUNNERS[self._lease["kind"]](self._lease, self._slot, Stream(self._secrets, self._log))
        try:
            # Before the start, so that a side effect is not in doubt if this fails or the worker is lost.
            self._load(runner)
            if not self._lease["isStarted"]:
                self._call("start", {})
            self._reach("after-start")
            self._secrets.check(output := self._execute(runner))
            return {"outcome": "succeeded", **runner.result(output, self._save())}
        except BadValueError as error:
            return self._failed(StepFailedError("BadOutput", f"the output {error}"))
        except StepFailedError as error:
            return _final_if_accepted(runner, self._failed(error))
        except _StoppedError as stopped:
            return _final_if_accepted(runner, self._after(stopped.stop))
        finally:
            runner.clean_up()
            if self._files:
                self._files.close()
            self.progress.remove()
            self._slot.after_attempt()
            self._log.close()

    def send_report(self, report: dict[str, Any]) -> Any:
        """Returns the lease that came with the answer, if any."""
        self._reach("before-report", {"output": report["output"]} if "output" in report else None)
        answer = self._call("report", report)
        if self._faults and self._faults.reports_twice:
            self._call("report", report)
        self._reach("after-report")
        return next(iter(answer["leases"]), None)

    def _load(self, runner: Runner) -> None:
        if runner.has_files:
            from perdure_worker._agent.files.parts import Parts
            from perdure_worker._agent.files.step_files import StepFiles

            parts = Parts(self._client, self._lease["token"], self._slot.env | self._lease["env"], self._check)
            self._files = StepFiles(runner, parts, self._check, self._log.add)
            self._files.load()

    def _save(self) -> dict[str, Any]:
        """The step's work is done, so saving goes on for as long as anyone could want it."""
        self._heeded = frozenset({Stop.LEASE_GONE} if self.has_side_effects else {Stop.LEASE_GONE, Stop.CANCEL})
        return self._files.save() if self._files else {}

    def _check(self) -> None:
        for stop in self._heeded & self._stops:
            raise _StoppedError(stop)

    def _execute(self, runner: Runner) -> Any:
        with self._slot.tap.into(printed := Stream(self._secrets, self._log)):
            meter = self._slot.children.meter = usage.Meter()
            ending = self._await_ending(runner, runner.start(self._environment(), self._endings.put))
            runner.end(ending)
            self._used = meter.result(was_stopped=isinstance(ending, Stop))
        # However the step ended, since the effect may have been in a thread or a process that it did not wait for.
        if self._effects.doubt and ending not in (Stop.CANCEL, Stop.LEASE_GONE):
            raise StepFailedError("InDoubt", self._effects.doubt)
        if isinstance(ending, Stop):
            raise _StoppedError(ending)
        if self._kills.has_happened():
            raise _StoppedError(Stop.OUT_OF_MEMORY)
        if ending != 0:
            tail = printed.tail if printed.tail.strip() else runner.stdout.tail
            last_line = tail.strip().rpartition("\n")[2].replace(f"{runner.folder}/", "")[-300:]
            message = f"exit code {ending}: {last_line}".removesuffix(": ")
            raise StepFailedError("Error", message, stack=tail or None, exit_code=ending)
        return runner.output()

    def _await_ending(self, runner: Runner, child: Child) -> Ending:
        ending = self._first_ending(runner)
        began = time.monotonic()
        if ending is Stop.OUT_OF_MEMORY:  # This is its peak, and the last sample may be far below.
            self._slot.children.meter.sample(others=self._slot.interpreters.ids())
        # Cut short, such a step would become a dead letter. So it is given the chance to finish.
        if ending is Stop.SHUTDOWN and self.has_side_effects:
            with contextlib.suppress(queue.Empty):
                ending = self._endings.get(timeout=EFFECT_SECONDS)
        if ending is Stop.IN_DOUBT:
            self._effects.wind_down(EFFECT_SECONDS)
        elif isinstance(ending, Stop) and ending.is_graceful:
            self._effects.wind_down(EFFECT_SECONDS - (time.monotonic() - began))
            child.terminate(self.grace_period, runner.signal_for(ending))
        return ending

    def _first_ending(self, runner: Runner) -> Ending:
        deadline = time.monotonic() + (self._lease["timeout"] or math.inf)
        while (remaining := deadline - time.monotonic()) > 0:
            try:
                return self._endings.get(timeout=min(remaining, _POLL_SECONDS))
            except queue.Empty:
                if runner.has_written_too_much():
                    return Stop.OUTPUT_TOO_LARGE
                self._slot.children.meter.sample_if_due(others=self._slot.interpreters.ids())
        return Stop.TIMEOUT

    def _environment(self) -> dict[str, str]:
        """What the step gets beside the worker's own variables."""
        lease, slot = self._lease, self._slot
        env: dict[str, str] = lease["env"]
        return env | {
            **({"PERDURE_FILES": str(slot.files)} if self._files else {}),
            "PATH": f"{slot.tools}{os.pathsep}{env.get('PATH', slot.env.get('PATH', os.defpath))}",
            "PERDURE_INPUT": slot.write_input(lease["input"]),
            "PERDURE_PROGRESS": self.progress.path,
            "PERDURE_RUN": lease["run"],
            "PERDURE_TASK": lease["task"],
            "PERDURE_ATTEMPT": str(lease["attempt"]),
            "PERDURE_IDEMPOTENCY_SEED": lease["idempotencySeed"],
            "PERDURE_AGENT": slot.effects.open_to(self._effects),
        }

    def _after(self, stop: Stop) -> dict[str, Any] | None:
        if stop is Stop.TIMEOUT:
            return self._failed(StepFailedError("Timeout", f"timed out after {self._lease['timeout']:g}s"))
        if stop is Stop.OUT_OF_MEMORY:
            limit, share = memory.describe_limit(self._slot.memory_limit or 0), self._slot.memory_share
            of_a_slot = f", and a slot of this pool has {share >> 20}Mi" if share else ""
            return self._failed(StepFailedError("OutOfMemory", f"out of memory: {limit}{of_a_slot}"))
        if stop is Stop.OUTPUT_TOO_LARGE:
            return self._failed(StepFailedError("BadOutput", f"the output {_values.TOO_LARGE}"))
        return {"outcome": "cancelled"} if stop is Stop.CANCEL else None

    def _failed(self, error: StepFailedError) -> dict[str, Any]:
        texts = {name: _clipped(self._secrets.masker.value(error.failure[name])) for name in ("message", "stack")}
        response = self._secrets.masker.value(error.failure["response"])
        return {"outcome": "failed", "error": error.failure | texts | {"response": response}}

    def _reach(self, point: str, facts: dict[str, Any] | None = None) -> None:
        if self._faults:
            self._faults.reach(point, self._lease, facts)

    def _call(self, route: str, message: dict[str, Any]) -> Any:
        return self._client.call(route, self._lease["token"], message)


def _final_if_accepted(runner: Runner, report: dict[str, Any] | None) -> dict[str, Any] | None:
    if runner.is_accepted and report and (error := report.get("error")):
        message = f"{error['message']}. The server had taken the request, so it is not sent again"
        error.update(reason="InDoubt", message=message)
    return report


def _clipped(text: str | None) -> str | None:
    """So that the report is never too large. The engine shortens it further."""
    half = _LONGEST_ERROR // 2
    return text if text is None or len(text) <= _LONGEST_ERROR else f"{text[:half]} … {text[-half:]}"
