"""A `Runner` for each kind of step, which starts the step's process and reads its result."""

from __future__ import annotations

import abc
import contextlib
import importlib.util
import os
import shutil
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Union

import perdure_worker
from perdure_worker import _values
from perdure_worker._agent import entrypoints
from perdure_worker._agent.child_processes import Child
from perdure_worker._agent.environment import own_python, step_pythons
from perdure_worker._agent.interpreters import code_of
from perdure_worker._agent.logs import Stream
from perdure_worker._agent.outputs import Output, OutputFile, StandardOutput, value_of
from perdure_worker._agent.slot import SlotContext
from perdure_worker._agent.stops import StepFailedError, Stop
from perdure_worker._values import BadValueError

Ending = Union[int, Stop]
"""An exit code, or a reason to stop."""

_BACKGROUND_SECONDS = 5
_PAUSE_SECONDS = 0.02
_PYTHON_KIND = "perdure_worker._kinds.python"
# As -m, but without the current directory at the head of the import path. -P needs Python 3.11.
_WITHOUT_THE_DIRECTORY = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    f"import runpy; runpy.run_module('{_PYTHON_KIND}', run_name='__main__', alter_sys=True)"
)


class Runner(abc.ABC):
    def __init__(self, lease: dict[str, Any], slot: SlotContext, stdout: Stream) -> None:
        self.lease = lease
        self.action: dict[str, Any] = lease["action"]
        self.slot = slot
        self.stdout = stdout
        """For standard output that is captured. All else that the step prints goes through the worker's tap."""
        self.folder = slot.folder
        """Where the step's script and output are."""
        self.loads: dict[str, Any] = lease.get("load", {})  # A replica of 0.1 sends neither.
        self.saves: dict[str, str] = lease.get("save", {})
        self.optional_saves: list[str] = lease.get("optionalSaves", [])
        self.reads: list[str] = []
        """The paths that its output is read from."""
        self._old: dict[Path, tuple[int, ...] | None] = {}
        self.is_accepted = False
        """After its end: whether a server had taken the step's request, which must then not be sent again."""

    @property
    def has_files(self) -> bool:
        return bool(self.loads or self.saves or self.reads or "$PERDURE_FILES" in str(self.action.get("workingDir")))

    def path(self, written: str) -> Path:
        """Where a path that the step names is, without following a link at its end, which a load replaces."""
        path = Path(os.path.normpath(self._directory() / self.slot.expanded(written)))
        return path.parent.resolve() / path.name

    def note_as_old(self, written: str) -> None:
        """Before the step starts. The file that is there counts as the step's only if the step writes it."""
        self._old[self.path(written)] = _version_of(self.path(written))

    def why_missing(self, written: str) -> str | None:
        """None if the step has left something there."""
        if (version := _version_of(path := self.path(written))) is None:
            return f"the step left nothing at {written if written.startswith('$') else path}"
        is_old = version == self._old.get(path)
        return f"the step did not write {path}, which was there before it" if is_old else None

    def _directory(self) -> Path:
        if not (isinstance(written := self.action.get("workingDir", "."), str) and written.isprintable() and written):
            raise StepFailedError(
                "NonRetryable", f'"workingDir" must be a path, and not {_values.as_text([written])[1:-1][:80]}'
            )
        return self.slot.expanded(written).absolute()

    @abc.abstractmethod
    def start(self, env: dict[str, str], on_end: Callable[[Ending], None]) -> Child:
        """`env` is what the attempt adds to the worker's own."""

    def has_written_too_much(self) -> bool:
        """Asked now and then while the step runs."""
        return False

    def signal_for(self, stop: Stop) -> signal.Signals:
        """What asks the step to stop."""
        return signal.SIGTERM

    @abc.abstractmethod
    def end(self, ending: Ending) -> None:
        """Kill whatever of the step is still running, and tell the slot's meter what it has used."""

    @abc.abstractmethod
    def output(self) -> Any:
        """The result of a step that ended with 0."""

    def result(self, output: Any, saved: dict[str, Any]) -> dict[str, Any]:
        """What the report says of a success. `saved` is by key, with each file and its upload."""
        return {"output": output, "files": saved}

    def clean_up(self) -> None:  # noqa: B027
        """Remove its files."""


def _version_of(path: Path) -> tuple[int, ...] | None:
    if not path.exists():
        return None
    facts = path.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


class ScriptRunner(Runner):
    def __init__(self, lease: dict[str, Any], slot: SlotContext, stdout: Stream) -> None:
        super().__init__(lease, slot, stdout)
        self.folder = slot.folder / os.urandom(6).hex()
        self.folder.mkdir(0o700)
        self._output: Output = OutputFile(self.folder / "output", "$PERDURE_OUTPUT")
        written = self.action.get("output")
        self._sources: dict[str, Any] = written if isinstance(written, dict) else {}
        self._captures = written == "stdout" or any("stdout" in source for source in self._sources.values())
        self.reads = [source["path"] for source in self._sources.values() if "path" in source]
        self._is_whole = False

    def start(self, env: dict[str, str], on_end: Callable[[Ending], None]) -> Child:
        env = self.slot.env | env | {"PERDURE_OUTPUT": str(self.folder / "output")}
        command, directory = self._command(), self._make_the_directory() if "workingDir" in self.action else None
        env |= {"PWD": str(directory)} if directory else {}
        with contextlib.ExitStack() as afterwards:
            sink = None
            if self._captures:
                self._output = captured = StandardOutput(self.stdout, lambda: on_end(Stop.OUTPUT_TOO_LARGE))
                afterwards.callback(os.close, sink := captured.sink)
            self._child = self.slot.children.start(command, env, on_end, stdout=sink, directory=directory)
        return self._child

    def has_written_too_much(self) -> bool:
        return self._output.is_too_large()

    def end(self, ending: Ending) -> None:
        # A process in the background, such as the `tee` of `exec > >(tee file)`, may not have written everything yet.
        deadline = time.monotonic() + _BACKGROUND_SECONDS
        outputs = [self._output, *map(self._file_at, self.reads)]
        while ending == 0 and not (self._is_whole or self._output.is_too_large()) and time.monotonic() < deadline:
            self._is_whole = all(each.await_writers(_PAUSE_SECONDS) for each in outputs)
        self.slot.children.kill(self._child)
        assert self._child.used
        self.slot.children.meter.count_exit(self._child.used)
        self._output.close()

    def output(self) -> Any:
        if self._output.is_too_large():
            raise BadValueError(_values.TOO_LARGE)
        if not self._is_whole:
            raise BadValueError(
                f"may be incomplete: a background process still had it open {_BACKGROUND_SECONDS}s after the script",
                'End the script with "wait", or start that process with >/dev/null',
            )
        if not self._sources:
            return self._value_of(self._output)
        parts = {}
        for key, source in self._sources.items():
            parts[key] = self._part(key, source)
            _values.as_json(parts)  # Each time, so that no more is read once they are too large together.
        return parts

    def _part(self, key: str, source: dict[str, Any]) -> Any:
        if "value" in source:
            return source["value"]
        try:
            if "stdout" in source:
                return self._value_of(self._output)
            if not (why := self.why_missing(source["path"])):
                return self._value_of(self._file_at(source["path"]))
        except BadValueError as error:
            raise BadValueError(f'"{key}" {error.problem}', error.fix) from None
        except OSError as error:
            raise BadValueError(f'"{key}" cannot be read: {error.strerror}') from None
        if "default" not in source:
            raise BadValueError(f'"{key}" is missing: {why}', 'Write it, or give it a "default"')
        return source["default"]

    def _value_of(self, output: Output) -> Any:
        if output.is_too_large():
            raise BadValueError(_values.TOO_LARGE)
        content = output.content()
        return None if content is None else value_of(content, self.action.get("format"))

    def _file_at(self, written: str) -> OutputFile:
        return OutputFile(self.path(written), written)

    def clean_up(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _make_the_directory(self) -> Path:
        """As Kubernetes does with one that is missing."""
        try:
            (directory := self._directory()).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            why = f"{self.action['workingDir']}: {error.strerror}"
            raise StepFailedError("NonRetryable", f'cannot make "workingDir", {why}') from None
        return directory

    def _command(self) -> list[str]:
        arguments: list[str] = self.action.get("args", [])
        command: list[str] = self.action.get("command", [])
        if "script" not in self.action:
            return [*command, *arguments] if command else entrypoints.command_of(self.slot.entrypoint, self.action)
        source, script = self.action["script"].replace("\r\n", "\n"), self.folder / "script"
        script.write_text(source, encoding="utf-8")
        script.chmod(0o700)  # For a command such as `sh -c`.
        # The shebang is read here and not by the kernel, so the folder need not allow executing.
        shebang = source[2:].partition("\n")[0].strip().split(None, 1) if source.startswith("#!") else []
        return [*(command or shebang or ["/bin/sh", "-e"]), str(script), *arguments]


class _InterpretedRunner(Runner):
    def _submit(
        self, command: Callable[[], list[str]], env: dict[str, str], request: Any, on_end: Callable[[int], None]
    ) -> Child:
        code = code_of(self.lease["kind"], request, self.loads)
        self._interpreter = self.slot.interpreters.submit(code, command, env, request, on_end)
        return self._interpreter.child

    def end(self, ending: Ending) -> None:
        if isinstance(ending, Stop) or not self._interpreter.is_idle:
            self._interpreter.kill()
        self._interpreter.count(self.slot.children.meter)
        self.is_accepted = self._interpreter.is_accepted

    def output(self) -> Any:
        outcome = self._interpreter.outcome
        if failure := outcome.get("error"):
            raise StepFailedError(
                failure["reason"],
                failure["message"],
                failure.get("stack"),
                retry_after=failure.get("retryAfter"),
                response=failure.get("response"),
            )
        return outcome.get("output")


class PythonRunner(_InterpretedRunner):
    def __init__(self, lease: dict[str, Any], slot: SlotContext, stdout: Stream) -> None:
        super().__init__(lease, slot, stdout)
        if code := self.action.get("code"):
            self.loads = self.loads | {str(slot.code): code if code.get("folder") else {code["name"]: code}}

    def start(self, env: dict[str, str], on_end: Callable[[Ending], None]) -> Child:
        library = os.path.join(self.folder, "python")  # noqa: PTH118
        others = env.get("PYTHONPATH", self.slot.env.get("PYTHONPATH"))
        code = str(self.slot.code) if "code" in self.action else None
        env = env | {"PYTHONPATH": os.pathsep.join(filter(None, [library, code, others]))}
        request = self.action | {"code": code}
        return self._submit(lambda: self._command(Path(library), env["PATH"]), env, request, on_end)

    def _command(self, library: Path, path: str) -> list[str]:
        python = next(filter(None, (shutil.which(name, path=path) for name in step_pythons())), None)
        if python is None:
            raise StepFailedError("NonRetryable", "a python step needs python3, 3.9 or newer, on the image's PATH")
        library.mkdir(exist_ok=True)
        # Each interpreter keeps its sources in a folder that has its id as the name.
        for ended in {each.name for each in library.iterdir()} - set(map(str, self.slot.interpreters.ids())):
            shutil.rmtree(library / ended, ignore_errors=True)
        # A link, so that the step can import the SDK and none of the packages installed beside it.
        with contextlib.suppress(FileExistsError):
            (library / "perdure_worker").symlink_to(Path(perdure_worker.__file__).parent)
        program = ("-c", _WITHOUT_THE_DIRECTORY) if "code" in self.action else ("-m", _PYTHON_KIND)
        return [python, "-u", *program, str(library)]


class BuiltinRunner(_InterpretedRunner):
    """For the kinds that are Perdure's own code. Each is the module of `_kinds` that has its name."""

    def start(self, env: dict[str, str], on_end: Callable[[Ending], None]) -> Child:
        facts = {name: self.lease.get(name) for name in ("sideEffects", "isResumed", "retryKey")}
        return self._submit(self._command, env, self.action | facts, on_end)

    def _command(self) -> list[str]:
        if importlib.util.find_spec("httpx") is None:
            needs = f'"{self.lease["kind"]}" needs the worker image'
            raise StepFailedError("NonRetryable", f'{needs}, so its pool can have no "image"')
        return [*own_python(), "-u", "-m", f"perdure_worker._kinds.{self.lease['kind']}"]


class KubernetesRunner(BuiltinRunner):
    def start(self, env: dict[str, str], on_end: Callable[[Ending], None]) -> Child:
        # The command may itself be in a Pod, whose ServiceAccount is not the step's.
        if self.slot.memory_limit is None:
            raise StepFailedError("NonRetryable", "a kubernetes step acts as a ServiceAccount. Run it in a cluster")
        return super().start(env, on_end)

    def signal_for(self, stop: Stop) -> signal.Signals:
        """SIGINT has the step delete what it created. A worker that is only leaving keeps that for the next."""
        return signal.SIGINT if stop in (Stop.CANCEL, Stop.TIMEOUT) else signal.SIGTERM


class CopyRunner(BuiltinRunner):
    def __init__(self, lease: dict[str, Any], slot: SlotContext, stdout: Stream) -> None:
        super().__init__(lease, slot, stdout)
        if isinstance(source := self.action["from"], dict):
            self.loads = {
                f"$PERDURE_FILES/{source['name'] if isinstance(source.get('name'), str) else 'files'}": source
            }

    @property
    def has_files(self) -> bool:
        return True

    def output(self) -> Any:
        """What it has fetched is saved, and the reference to that is its output."""
        if "path" in (output := super().output()):
            self.saves = {"file": output.pop("path")}
        return output

    def result(self, output: Any, saved: dict[str, Any]) -> dict[str, Any]:
        return super().result(saved["file"]["file"] | output if saved else output, saved)


RUNNERS: dict[str, type[Runner]] = {
    "run": ScriptRunner,
    "python": PythonRunner,
    "copy": CopyRunner,
    "kubernetes": KubernetesRunner,
    **dict.fromkeys(("http", "notify", "ai"), BuiltinRunner),
}
