"""Runs CEL in child processes, so that no expression can stall or crash the process that asked.

Both compiling and evaluating can take exponential time and memory. An expression is first given a moment in the quick
lane. One that needs more starts again in the slow lane, where it queues only behind its like. Children start on demand,
are reused, and end when the sandbox closes or its owner dies.
"""

import asyncio
import contextlib
import json
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping
from typing import Final

from perdure.spec import limits, values
from perdure.spec.expressions import Expression, ExpressionError
from perdure.spec.values import Json

# The chart's memory limit allows for these.
_QUICK_PROCESSES: Final = 3
_SLOW_PROCESSES: Final = 2
_QUICK_SECONDS: Final = 0.1
_QUICK_BYTES: Final = 256 * 1024
_TOO_SLOW: Final = f"it took longer than the limit of {limits.EXPRESSION_SECONDS} s. Do this work in a python step"
_TOO_BIG: Final = (
    f"it needed more than the limit of {limits.EXPRESSION_MEMORY_BYTES // limits.MIB} MiB of memory. "
    "Do this work in a python step"
)


class Sandbox:
    def __init__(self) -> None:
        self._quick = _Lane(_QUICK_PROCESSES, _QUICK_SECONDS)
        self._slow = _Lane(_SLOW_PROCESSES, limits.EXPRESSION_SECONDS)

    async def compile(self, expression: Expression) -> None:
        await self._ask({"source": expression.source})

    async def evaluate(self, expression: Expression, data: Mapping[str, Json]) -> Json:
        return await self._ask({"source": expression.source, "data": data})

    async def aclose(self) -> None:
        await self._quick.aclose()
        await self._slow.aclose()

    async def _ask(self, request: dict[str, Json]) -> Json:
        line, reply = values.dumps(request).encode() + b"\n", b""
        if len(line) <= _QUICK_BYTES:
            with contextlib.suppress(ExpressionError):
                reply = await self._quick.ask(line)
        answer = json.loads(reply or await self._slow.ask(line))
        if "error" in answer:
            raise ExpressionError(answer["error"])
        return answer["value"]


class _Lane:
    def __init__(self, processes: int, seconds: float) -> None:
        self._room = asyncio.Semaphore(processes)
        self._seconds = seconds
        self._idle: list[Process] = []

    async def ask(self, line: bytes) -> bytes:
        async with self._room:
            process = await self._take()
            assert process.stdin
            assert process.stdout
            try:
                process.stdin.write(line)
                reply = await process.stdout.readline()
            except asyncio.CancelledError:
                await _end(process)
                raise
            if not reply.endswith(b"\n"):
                raise _cause_of_death(await process.wait())
            self._idle.append(process)
            return reply

    async def aclose(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    async def _take(self) -> Process:
        while self._idle:
            if (process := self._idle.pop()).returncode is None:
                return process
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "perdure.spec.cel", str(self._seconds)),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            limit=2 * limits.VALUE_BYTES,
            start_new_session=True,
        )


def _cause_of_death(status: int) -> Exception:
    if status >= 0 or status in (-signal.SIGKILL, -signal.SIGTERM):
        # The expression is not to blame, and the caller should try again.
        return ChildProcessError(f"the process for expressions (python -m perdure.spec.cel) ended with status {status}")
    return ExpressionError(_TOO_SLOW if status == -signal.SIGPROF else _TOO_BIG)


async def _end(process: Process) -> None:
    if process.returncode is None:
        process.kill()
    await process.communicate()
