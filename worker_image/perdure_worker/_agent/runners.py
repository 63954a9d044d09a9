"""How each kind of step becomes a process, and how that process's result is read."""

from __future__ import annotations

import abc
import json
import math
import os
import shutil
from pathlib import Path
from typing import Any

import perdure_worker
from perdure_worker import _values
from perdure_worker._agent.environment import step_pythons
from perdure_worker._values import BadValueError


class StepFailedError(Exception):
    def __init__(self, reason: str, message: str, stack: str | None = None, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.failure = {"reason": reason, "message": message, "stack": stack, "exitCode": exit_code}


class Runner(abc.ABC):
    def __init__(self, action: dict[str, Any], folder: Path) -> None:
        self.action = action
        self.folder = folder
        self.stdout: Path | None = None
        """Where standard output goes, when not to the log."""

    @abc.abstractmethod
    def prepare(self, env: dict[str, str]) -> list[str]:
        """Write the step's files, add to its environment, and return its command."""

    @abc.abstractmethod
    def output(self) -> Any:
        """The result of a process that exited with 0."""


class ScriptRunner(Runner):
    def prepare(self, env: dict[str, str]) -> list[str]:
        env["PERDURE_OUTPUT"] = str(self.folder / "output")
        if self.action.get("output") == "stdout":
            self.stdout = self.folder / "stdout"
        arguments: list[str] = self.action.get("args", [])
        if "command" in self.action:
            return [*self.action["command"], *arguments]
        source, script = self.action["script"].replace("\r\n", "\n"), self.folder / "script"
        script.write_text(source, encoding="utf-8")
        # The shebang is read here and not by the kernel, so the folder need not allow executing.
        shebang = source[2:].partition("\n")[0].strip().split(None, 1) if source.startswith("#!") else []
        return [*(shebang or ["/bin/sh", "-e"]), str(script), *arguments]

    def output(self) -> Any:
        file = self.stdout or self.folder / "output"
        if not file.is_file() or (self.stdout and not file.stat().st_size):
            return None
        if file.stat().st_size > _values.MOST_BYTES:
            raise BadValueError(_values.TOO_LARGE)
        try:
            text = file.read_bytes().decode()
        except UnicodeDecodeError:
            raise BadValueError("is not UTF-8 text. Encode it, for instance with base64") from None
        try:
            value = json.loads(text, parse_constant=_finite, parse_float=_finite)
        except ValueError:
            value = text.removesuffix("\n")
        except RecursionError:
            raise BadValueError(_values.TOO_DEEP) from None
        return _values.as_json(value)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


class PythonRunner(Runner):
    def prepare(self, env: dict[str, str]) -> list[str]:
        python = next(filter(None, (shutil.which(name, path=env.get("PATH")) for name in step_pythons())), None)
        if python is None:
            raise StepFailedError("NonRetryable", "a python step needs python3, 3.9 or newer, on the image's PATH")
        # A link, so that the step can import the SDK and none of the packages installed beside it.
        library = self.folder / "python"
        library.mkdir()
        (library / "perdure_worker").symlink_to(Path(perdure_worker.__file__).parent)
        if "source" in self.action:
            (library / "perdure_step.py").write_text(self.action["source"], encoding="utf-8")
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(library), env.get("PYTHONPATH")]))
        handler = self.action.get("handler", "perdure_step:main")
        return [python, "-u", "-m", "perdure_worker._invoke", handler, str(self.folder / "outcome")]

    def output(self) -> Any:
        file = self.folder / "outcome"
        outcome = json.loads(file.read_bytes()) if file.exists() else {}
        if "error" in outcome:
            raise StepFailedError(**outcome["error"])
        return outcome.get("output")


RUNNERS: dict[str, type[Runner]] = {"run": ScriptRunner, "python": PythonRunner}
