"""What one slot of a worker sets up once and every attempt uses, so that in a pool an attempt costs next to nothing."""

from __future__ import annotations

import argparse
import json
import os
import shlex
from pathlib import Path
from typing import Any

from perdure_worker._agent import environment, memory, usage
from perdure_worker._agent.child_processes import Children
from perdure_worker._agent.effects import EffectPort
from perdure_worker._agent.interpreters import Interpreters
from perdure_worker._agent.logs import Tap
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._secrets.sources import Secrets


class SlotContext:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder = folder
        self.memory_limit: int | None = options.memory_bytes
        self.entrypoint: dict[str, Any] | None = options.entrypoint
        self.memory_share = memory.share(options)
        self.requests = usage.requests(options)
        self.env = environment.for_steps(options.home, options.user_name)
        self.secrets = Secrets(options.secret, self.env)
        self._input = str(folder / "input.json")
        self.files = folder / "files"
        self.code = folder / "code"
        """Where a step's `python.code` is loaded."""
        self.claims = _folder_of_claims(options)
        """None in a Pod of the attempt's own, where no other can use its paths."""
        self.tap = Tap()
        self.effects = EffectPort()
        self.children = Children(self.tap.sink)
        self.interpreters = Interpreters(self.children, self.env, keeps_them=bool(options.pool))
        self.tools = folder / "bin"
        self.tools.mkdir(exist_ok=True)
        command = shlex.join([*environment.own_python(), "-m", "perdure_worker._effect"])
        (self.tools / "perdure-effect").write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
        (self.tools / "perdure-effect").chmod(0o755)

    def expanded(self, written: str) -> Path:
        """A path as a step writes it, which may begin with a variable."""
        first, _, rest = written.partition("/")
        roots = {"$PERDURE_FILES": str(self.files), "$PERDURE_WORKSPACE": self.env.get("PERDURE_WORKSPACE")}
        if first in roots and not roots[first]:
            raise StepFailedError(
                "NonRetryable", f"{written} is in the workspace, and there is none. Add workspace: {{}}"
            )
        return Path(f"{roots[first]}/{rest}" if first in roots else written)

    def write_input(self, value: object) -> str:
        """Returns the path. The file is written over, which costs far less than making or emptying one."""
        with os.fdopen(os.open(self._input, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            file.truncate(file.write(json.dumps(value, ensure_ascii=False).encode()))
        return self._input

    def is_over_its_share(self) -> bool:
        own = os.getpid()
        return (
            self.memory_share is not None and memory.of_families([own], memory.owed_to_process)[own] > self.memory_share
        )

    def after_attempt(self) -> None:
        """After an attempt. A slow leak must not cost a later attempt its memory."""
        if self.memory_share and sum(map(memory.of_process, self.interpreters.ids())) > self.memory_share / 2:
            self.interpreters.dismiss()


def _folder_of_claims(options: argparse.Namespace) -> Path | None:
    if options.lifeline:
        return Path("/tmp", f"perdure-{os.geteuid()}-claims")
    return Path(options.scratch, "claims") if options.pool else None
