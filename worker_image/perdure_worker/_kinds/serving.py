"""The main loop of a process in which steps other than scripts run. Its last argument is a socket to the agent."""

from __future__ import annotations

import functools
import os
import socket
import sys
import threading
from collections.abc import Callable
from json import dumps, loads  # A step may replace the module's.
from typing import TYPE_CHECKING, Any

from perdure_worker import NonRetryable
from perdure_worker._agent import processes, usage
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._values import BadValueError

if TYPE_CHECKING:
    from perdure_worker._isolation.baseline import Baseline


def serve(
    perform: Callable[[Any], Any], *, outlives_errors: bool, isolate: Callable[[Any], Baseline] | None = None
) -> None:
    """One attempt after another, until one leaves something behind. Then the process ends as any program does.

    `isolate` is for a process that runs users' code. It is given the first request, if there may be a second.
    """
    agent, own_id, baseline = _agent(), os.getpid(), None
    for number, line in enumerate(agent.makefile("rb")):
        order = loads(line)
        if number == 0 and not order["isLast"]:
            processes.adopt_orphans()
            baseline = isolate(order["request"]) if isolate else None
        attempt = functools.partial(_outcome, perform, order["request"])
        outcome = (baseline.run if baseline else _run)(order["env"], attempt)
        if os.getpid() != own_id:  # The step forked, and both halves have returned.
            return
        may_go_on = not order["isLast"] and (outlives_errors or "error" not in outcome)
        outcome["goesOn"] = may_go_on and not _has_left_work_running() and (not baseline or baseline.restore())
        outcome["variablesRead"] = baseline.variables_read if baseline else []
        outcome["used"] = usage.read_own()
        agent.sendall(dumps(outcome).encode() + b"\n")
        if not outcome["goesOn"]:
            return


def report_acceptance() -> None:
    """A server has taken this attempt's request. However the attempt fails from now on, it is not retried."""
    _agent().sendall(b'{"isAccepted": true}\n')


@functools.cache
def _agent() -> socket.socket:
    agent = socket.socket(fileno=int(sys.argv.pop()))
    agent.set_inheritable(False)
    return agent


def _run(variables: dict[str, str | None], attempt: Callable[[], Any]) -> Any:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return attempt()


def _outcome(perform: Callable[[Any], Any], request: Any) -> dict[str, Any]:
    try:
        return {"output": perform(request)}
    except StepFailedError as error:
        return {"error": error.failure}
    except (BadValueError, NonRetryable) as error:
        return {"error": {"reason": "NonRetryable", "message": str(error)}}


def _has_left_work_running() -> bool:
    return sum(not thread.daemon for thread in threading.enumerate()) > 1 or processes.has_children()
