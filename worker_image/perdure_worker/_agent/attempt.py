"""One attempt at one task, from its start to its report."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import shlex
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perdure_worker._agent import environment, memory
from perdure_worker._agent.child import Child
from perdure_worker._agent.client import Client
from perdure_worker._agent.effects import EffectServer
from perdure_worker._agent.logs import Log
from perdure_worker._agent.masking import MASK, Masker
from perdure_worker._agent.runners import RUNNERS, StepFailedError
from perdure_worker._agent.stops import Stop
from perdure_worker._values import BadValueError

if TYPE_CHECKING:
    from perdure_worker._agent.faults import Faults

GRACE_SECONDS = 10.0
"""How long effects under way get to be recorded, and then how long the step gets to heed SIGTERM."""

# The Pod repeats each `envFrom` Secret under this prefix, which is how the agent learns what to mask.
_SECRET_PREFIX = "PERDURE_SECRET_"
_LONGEST_ERROR = 200_000


class _StoppedError(Exception):
    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class Attempt:
    def __init__(
        self, client: Client, lease: dict[str, Any], scratch: Path, memory_limit: str | None, faults: Faults | None
    ) -> None:
        self._faults = faults
        self._client = client
        self._lease = lease
        self._memory_limit = memory_limit
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        # The first thing to arrive decides how the attempt ends: an exit code, or a reason to stop.
        self._endings: queue.SimpleQueue[int | Stop] = queue.SimpleQueue()
        self._env = environment.original_environment()
        secrets = [self._env.pop(name) for name in list(self._env) if name.startswith(_SECRET_PREFIX)]
        self._masker = Masker([*secrets, *(self._env.get(name, "") for name in lease["secretEnv"])])
        self._log = Log(self._masker, lambda position, text: self._call("log", {"position": position, "text": text}))
        self._effects = EffectServer(self._call, self._reach, self._masker, self._log.note, self.stop)

    def stop(self, why: Stop) -> None:
        """Safe to call from any thread."""
        self._endings.put(why)

    def run(self) -> str | None:
        """Run the step and report. Returns the outcome, or None if the step was stopped with nothing to report."""
        self._call("start", {})
        self._reach("after-start")
        report: dict[str, Any] | None
        try:
            report = {"outcome": "succeeded", "output": self._masked(self._execute())}
        except BadValueError as error:
            report = self._failed(StepFailedError("BadOutput", f"the output {error}"))
        except StepFailedError as error:
            report = self._failed(error)
        except _StoppedError as stopped:
            report = self._after(stopped.stop)
        self._log.close()
        if report is None:
            return None
        self._reach("before-report")
        self._call("report", report)
        if self._faults and self._faults.reports_twice:
            self._call("report", report)
        self._reach("after-report")
        return str(report["outcome"])

    def _execute(self) -> Any:
        runner = RUNNERS[self._lease["kind"]](self._lease, self._folder)
        kills_before = memory.out_of_memory_kills()
        try:
            env = self._environment()
            child = Child(runner.prepare(env), env, log=self._log.sink, stdout=runner.stdout, on_exit=self._endings.put)
            ending = self._await_ending(child)
        finally:
            self._log.drain()
        if isinstance(ending, Stop):
            raise _StoppedError(ending)
        if self._memory_limit and memory.out_of_memory_kills() > kills_before:
            raise StepFailedError("OutOfMemory", f"out of memory: the limit is {self._memory_limit}")
        if ending != 0:
            last_line = self._log.tail.strip().rpartition("\n")[2].replace(f"{self._folder}/", "")[-300:]
            message = f"exit code {ending}: {last_line}".removesuffix(": ")
            raise StepFailedError("Error", message, stack=self._log.tail or None, exit_code=ending)
        return runner.output()

    def _await_ending(self, child: Child) -> int | Stop:
        try:
            ending = self._endings.get(timeout=self._lease["timeout"])
        except queue.Empty:
            ending = Stop.TIMEOUT
        began = time.monotonic()
        # Cut short, such a step would become a dead letter. So it is given the chance to finish.
        if ending is Stop.SHUTDOWN and self._lease["sideEffects"]:
            with contextlib.suppress(queue.Empty):
                ending = self._endings.get(timeout=GRACE_SECONDS)
        if isinstance(ending, Stop) and ending.is_graceful:
            self._effects.wind_down(GRACE_SECONDS - (time.monotonic() - began))
            child.terminate(GRACE_SECONDS)
        child.kill()
        return ending

    def _environment(self) -> dict[str, str]:
        lease, tools, input_file = self._lease, self._folder / "bin", self._folder / "input.json"
        input_file.write_text(json.dumps(lease["input"], ensure_ascii=False), encoding="utf-8")
        tools.mkdir()
        command = shlex.join([*environment.own_python(), "-m", "perdure_worker._effect"])
        (tools / "perdure-effect").write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
        (tools / "perdure-effect").chmod(0o755)
        env: dict[str, str] = self._env | lease["env"]
        return env | {
            "PATH": os.pathsep.join([str(tools), env.get("PATH", os.defpath)]),
            "PERDURE_INPUT": str(input_file),
            "PERDURE_RUN": lease["run"],
            "PERDURE_TASK": lease["task"],
            "PERDURE_ATTEMPT": str(lease["attempt"]),
            "PERDURE_IDEMPOTENCY_SEED": lease["idempotencySeed"],
            "PERDURE_AGENT": self._effects.address,
        }

    def _after(self, stop: Stop) -> dict[str, Any] | None:
        if stop is Stop.TIMEOUT:
            return self._failed(StepFailedError("Timeout", f"timed out after {self._lease['timeout']:g}s"))
        if stop is Stop.IN_DOUBT:
            message = f'outcome unknown: effect "{self._effects.doubted}" was begun before, and never recorded'
            return self._failed(StepFailedError("InDoubt", message))
        return {"outcome": "cancelled"} if stop is Stop.CANCEL else None

    def _failed(self, error: StepFailedError) -> dict[str, Any]:
        texts = {name: _clipped(self._masker.value(error.failure[name])) for name in ("message", "stack")}
        return {"outcome": "failed", "error": error.failure | texts}

    def _masked(self, output: Any) -> Any:
        masked = self._masker.value(output)
        if masked != output:
            self._log.note(f"the output held the value of a Secret, which was replaced by {MASK}")
        return masked

    def _reach(self, point: str) -> None:
        if self._faults:
            self._faults.reach(point, self._lease)

    def _call(self, route: str, message: dict[str, Any]) -> Any:
        return self._client.call(route, self._lease["token"], message)


def _clipped(text: str | None) -> str | None:
    """So that the report is never too large. The engine shortens it further."""
    half = _LONGEST_ERROR // 2
    return text if text is None or len(text) <= _LONGEST_ERROR else f"{text[:half]} … {text[-half:]}"
