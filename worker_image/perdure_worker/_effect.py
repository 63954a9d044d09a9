"""`perdure-effect`, which is `ctx.effect` for scripts."""

from __future__ import annotations

import argparse
import subprocess
import sys

from perdure_worker import Context, NonRetryable
from perdure_worker._agent.environment import original_environment


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="perdure-effect",
        description="Run a command and record its output, unless this task has recorded one under the key. "
        "Print the record. The command finds a stable token in $PERDURE_IDEMPOTENCY_KEY.",
    )
    parser.add_argument("--on-doubt", choices=["repeat", "park"], default="repeat")
    parser.add_argument("key")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("a command is required")
    context = Context()

    def perform() -> str:
        env = original_environment() | {"PERDURE_IDEMPOTENCY_KEY": context.idempotency_key(options.key)}
        return subprocess.check_output(options.command, env=env).decode(errors="replace")

    try:
        sys.stdout.buffer.write((context.effect(options.key, perform, on_doubt=options.on_doubt) or "").encode())
    except subprocess.CalledProcessError as error:
        sys.stdout.buffer.write(error.output)
        return error.returncode if error.returncode > 0 else 128 - error.returncode
    except (NonRetryable, OSError) as error:
        print(f"perdure-effect: {error}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
