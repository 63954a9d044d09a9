"""The worker's first process. It forks the agent, passes signals on to it, and clears up after it.

The agent must not be process 1 of a container, which ignores SIGKILL and SIGSTOP from inside. And on a laptop, where
no container ends with it, somebody has to kill the step of an agent that was killed.
"""

from __future__ import annotations

import os
import signal
import sys

from perdure_worker._agent import processes


def main() -> None:
    processes.adopt_orphans()
    agent = os.fork()
    if agent == 0:
        from perdure_worker._agent.worker import work

        status = work(sys.argv[1:])
        sys.stdout.flush()
        os._exit(status)  # Threads may still be waiting for an engine that no longer matters.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: os.kill(agent, received))
    while (ended := os.wait())[0] != agent:
        pass
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    processes.kill_descendants()
    os._exit(processes.exit_code(ended[1]))
