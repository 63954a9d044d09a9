"""How each kind of step becomes a process, and how that process's result is read."""

from __future__ import annotations

import abc
import json
import os
import shutil
from pathlib import Path
from typing import Any

import perdure_worker
from perdure_worker import _values
from perdure_worker._agent.environment import own_python, step_pythons
from perdure_worker._values import BadValueError


class StepFailedError(Exception):
    def __init__(
        self,
        reason: str,
        message: str,
        stack: str | None = None,
        *,
        exit_code: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.failure = {
            "reason": reason,
            "message": message,
            "stack": stack,
            "exitCode": exit_code,
            "retryAfter": retry_after,
        }


class Runner(abc.ABC):
    def __init__(self, lease: dict[str, Any], folder: Path) -> None:
        self.lease = lease
        self.action: dict[str, Any] = lease["action"]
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
            value = _values.parse(text)
        except ValueError:
            value = text.removesuffix("\n")
        return _values.as_json(value)


class _ReportingRunner(Runner):
    """For a process of ours, which writes its outcome to a file."""

    @property
    def outcome_file(self) -> Path:
        return self.folder / "outcome"

    def output(self) -> Any:
        outcome = json.loads(self.outcome_file.read_bytes()) if self.outcome_file.exists() else {}
        if failure := outcome.get("error"):
            raise StepFailedError(
                failure["reason"], failure["message"], failure.get("stack"), retry_after=failure.get("retryAfter")
            )
        return outcome.get("output")


class PythonRunner(_ReportingRunner):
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
        return [python, "-u", "-m", "perdure_worker._invoke", handler, str(self.outcome_file)]


class HttpRunner(_ReportingRunner):
    def prepare(self, env: dict[str, str]) -> list[str]:
        has_effects = self.lease["sideEffects"] or self.action.get("method", "GET") not in ("GET", "HEAD", "OPTIONS")
        request = self.folder / "request.json"
        request.write_text(json.dumps(self.action | {"sendsIdempotencyKey": has_effects}), encoding="ascii")
        return [*own_python(), "-m", "perdure_worker._http", str(request), str(self.outcome_file)]


RUNNERS: dict[str, type[Runner]] = {"run": ScriptRunner, "python": PythonRunner, "http": HttpRunner}
