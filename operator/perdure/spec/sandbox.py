"""Runs CEL in child processes, so that no expression can stall or crash the process that asked.

Both compiling and evaluating can take exponential time and memory. Children start on demand, are reused, and end when
the sandbox closes or its owner dies.
"""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping
from typing import Final

from perdure.spec import limits, values
from perdure.spec.expressions import Expression, ExpressionError
from perdure.spec.values import Json

_MOST_PROCESSES: Final = 8
_MOST_IDLE: Final = 2
_TOO_SLOW: Final = f"it took longer than the limit of {limits.EXPRESSION_SECONDS} s. Do this work in a python step"
_TOO_BIG: Final = (
    f"it needed more than the limit of {limits.EXPRESSION_MEMORY_BYTES // limits.MIB} MiB of memory. "
    "Do this work in a python step"
)


class Sandbox:
    def __init__(self) -> None:
        self._idle: list[Process] = []
        self._room = asyncio.Semaphore(_MOST_PROCESSES)

    async def compile(self, expression: Expression) -> None:
        await self._ask({"source": expression.source})

    async def evaluate(self, expression: Expression, data: Mapping[str, Json]) -> Json:
        return await self._ask({"source": expression.source, "data": data})

    async def aclose(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    async def _ask(self, request: dict[str, Json]) -> Json:
        async with self._room:
            process = await self._take()
            assert process.stdin
            assert process.stdout
            try:
                process.stdin.write(values.dumps(request).encode() + b"\n")
                line = await process.stdout.readline()
            except asyncio.CancelledError:
                await _end(process)
                raise
            if not line:
                raise _cause_of_death(await process.wait())
            if len(self._idle) < _MOST_IDLE:
                self._idle.append(process)
            else:
                await _end(process)
        answer = json.loads(line)
        if "error" in answer:
            raise ExpressionError(answer["error"])
        return answer["value"]

    async def _take(self) -> Process:
        while self._idle:
            if (process := self._idle.pop()).returncode is None:
                return process
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "perdure.spec.cel"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            limit=2 * limits.VALUE_BYTES,
            start_new_session=True,
        )


def _cause_of_death(status: int) -> Exception:
    if status in (-signal.SIGKILL, -signal.SIGTERM):
        # Somebody else's doing, so the expression is not to blame and the caller should try again.
        return ChildProcessError("the expression process was killed")
    return ExpressionError(_TOO_SLOW if status == -signal.SIGPROF else _TOO_BIG)


async def _end(process: Process) -> None:
    if process.returncode is None:
        process.kill()
    await process.communicate()
