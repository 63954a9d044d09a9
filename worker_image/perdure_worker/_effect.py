"""`perdure-effect`, which is `ctx.effect` for scripts.

The record of a command is what it printed: a string, or `{"base64": …}` for bytes that are not UTF-8 text. A command
that read a pipe to its end has `{"text": …}` in place of the string, and `"readsInput": true`.
"""

from __future__ import annotations

import argparse
import binascii
import contextlib
import os
import select
import signal
import stat
import subprocess
import sys
from pathlib import Path
from typing import Any

from perdure_worker import Context, NonRetryable, _values
from perdure_worker._agent.environment import original_environment
from perdure_worker._sdk import AgentEffect
from perdure_worker._values import BadValueError

_CHUNK_BYTES = 64 * 1024


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="perdure-effect",
        description="Run a command and record its output, unless this task has recorded one under the key. "
        "Print the record. The command finds a stable token in $PERDURE_IDEMPOTENCY_KEY.",
    )
    parser.add_argument("--on-doubt", choices=["repeat", "park"], default="repeat")
    parser.add_argument("--idempotent", action="store_true", help="a repeat does no harm")
    parser.add_argument("key")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("a command is required")
    try:
        code, output = _perform_once(options.key, options.command, options.on_doubt, options.idempotent)
    except NonRetryable as error:
        return _print_error(str(error), 1)
    except OSError as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        return _print_error(f"cannot run {options.command[0]}: {error.strerror}", code)
    if len(output) > _values.MAX_BYTES:
        return _print_error(f"the command failed, and its output {_values.TOO_LARGE}", code)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        with open(1, "wb", closefd=False) as stdout:
            stdout.write(output)
    except OSError as error:
        return _print_error(f"cannot print the output: {error.strerror}", code or 1)
    return code


def _perform_once(key: str, command: list[str], on_doubt: str, is_idempotent: bool) -> tuple[int, bytes]:
    """The exit code, and what to print."""
    with AgentEffect(os.environ["PERDURE_AGENT"], key, is_command=True) as effect:
        if not effect.begin(on_doubt, is_idempotent=is_idempotent):
            return 0, _replay(effect.result)
        code, output = _run(command, {"PERDURE_IDEMPOTENCY_KEY": Context().idempotency_key(key)})
        if code == 0 and len(output) > _values.MAX_BYTES:
            effect.record_problem(BadValueError(_values.TOO_LARGE))
        elif code == 0:
            effect.record(_record_of(output))
        return code, output


def _run(command: list[str], env: dict[str, str]) -> tuple[int, bytes]:
    """Keeps one byte more than the limit. The command still runs to its end, since half an effect is worse."""
    # Other descriptors stay open, because the command's arguments may name them, as `<(…)` does.
    with subprocess.Popen(
        command, env=original_environment() | env, stdout=subprocess.PIPE, close_fds=False
    ) as process:
        assert process.stdout
        output = process.stdout.read(_values.MAX_BYTES + 1)
        while process.stdout.read(_CHUNK_BYTES):
            pass
    return process.returncode if process.returncode >= 0 else 128 - process.returncode, output


def _record_of(output: bytes) -> Any:
    about_input = {"readsInput": True} if _input_is_used_up() else {}
    # Text that is full of control characters is smaller in base64 than in JSON's escapes.
    with contextlib.suppress(UnicodeDecodeError, BadValueError):
        return _values.as_json({"text": output.decode(), **about_input} if about_input else output.decode())
    return {"base64": binascii.b2a_base64(output, newline=False).decode(), **about_input}


def _replay(record: Any) -> bytes:
    if isinstance(record, str):
        return record.encode()
    # A pipeline's earlier commands would otherwise be cut short by SIGPIPE, which they were not the first time.
    if record.get("readsInput") and _input_is_a_pipe_of_its_own():
        while os.read(0, _CHUNK_BYTES):
            pass
    return binascii.a2b_base64(record["base64"]) if "base64" in record else str(record["text"]).encode()


def _input_is_used_up() -> bool:
    poll = select.poll()
    poll.register(0, select.POLLIN)
    return _input_is_a_pipe_of_its_own() and poll.poll(0) == [(0, select.POLLHUP)]


def _input_is_a_pipe_of_its_own() -> bool:
    """False for one that the shell reads too, as in `… | while read line`, where the rest is not the command's."""
    with contextlib.suppress(OSError):
        own, shells = os.fstat(0), Path(f"/proc/{os.getppid()}/fd/0").stat()
        return stat.S_ISFIFO(own.st_mode) and not os.path.samestat(own, shells)
    return False


def _print_error(message: str, code: int) -> int:
    print(f"perdure-effect: {message}", file=sys.stderr)
    return code


if __name__ == "__main__":
    sys.exit(main())
