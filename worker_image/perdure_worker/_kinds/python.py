"""The process of a `python` step: `python -m perdure_worker._kinds.python FOLDER SOCKET`."""

from __future__ import annotations

import functools
import gc
import importlib
import itertools
import json
import os
import re
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perdure_worker import Context, NonRetryable
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._isolation.files import OpenFiles
from perdure_worker._kinds.serving import serve
from perdure_worker._values import BadValueError, as_json

if TYPE_CHECKING:
    from perdure_worker._isolation.baseline import Baseline

_MODULE = "perdure_step"
_MOST_LISTED = 10


class _Sources:
    """Each source is a file, so that a traceback can quote it and a process that the step spawns can import it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._compiled: dict[str, tuple[str, types.CodeType]] = {}
        self._numbers = itertools.count()
        self._on_the_path: str | None = None

    def load(self, source: str) -> types.ModuleType:
        """A new module each time, so that no attempt sees the variables of another."""
        if source not in self._compiled:
            file = self._folder / f"source-{next(self._numbers)}" / f"{_MODULE}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(source, encoding="utf-8")
            self._compiled[source] = str(file.parent), compile(file.read_bytes(), file, "exec", dont_inherit=True)
        folder, code = self._compiled[source]
        sys.path.insert(0, folder)
        self._on_the_path = folder
        module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
        module.__file__ = code.co_filename
        exec(code, vars(module))
        return module

    def unload(self) -> None:
        """As a program's end would, so that a file which is still open in a global is closed before the report."""
        if module := sys.modules.pop(_MODULE, None):
            vars(module).clear()
        if self._on_the_path in sys.path:
            sys.path.remove(self._on_the_path)


def _find(action: dict[str, str], name: str, sources: _Sources) -> Callable[..., Any]:
    try:
        if "source" in action:
            found: object = sources.load(action["source"])
        else:
            found = importlib.import_module(action["handler"].partition(":")[0])
    except (ImportError, SyntaxError) as error:
        _check_the_code_has_the_handler(action, error)
        cause = None if isinstance(error, SyntaxError) else error
        raise NonRetryable(f"{type(error).__name__}: {error}") from cause
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise NonRetryable(f'there is no function "{name}" to call')
    return found


def _check_the_code_has_the_handler(action: dict[str, str], error: Exception) -> None:
    module = action.get("handler", "").partition(":")[0]
    if action.get("code") and isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
        found = (each.relative_to(action["code"]) for each in Path(action["code"]).rglob("*.py"))
        files = [str(each) for each in sorted(found, key=lambda each: (len(each.parts), each))]
        holds = ", ".join([*files[:_MOST_LISTED], *["…"] * (len(files) > _MOST_LISTED)]) or "no .py file"
        raise NonRetryable(f'there is no module "{module}" in "code", which holds {holds}') from None


def _call(action: dict[str, str], sources: _Sources) -> Any:
    name = action.get("handler", ":main").partition(":")[2]
    return _result_of(_find(action, name, sources), name)


def _read_input() -> Any:
    with open(os.environ["PERDURE_INPUT"], "rb", buffering=0) as file:  # noqa: PTH123
        return json.loads(file.read())


def _result_of(function: Callable[..., Any], name: str) -> Any:
    context, arguments = Context(), _read_input()
    if not isinstance(arguments, (dict, type(None))):
        raise NonRetryable("the input of a python step becomes keyword arguments, so it must be a map")
    try:
        result = function(context, **arguments or {})
        if isinstance(result, types.CoroutineType):
            import asyncio

            result = asyncio.run(result)
    except TypeError:
        _check_signature(function, name, arguments or {})
        raise
    finally:
        # Until the step's files are flushed. The collector would close one in a cycle without writing its buffer.
        gc.disable()
    if context._unawaited:
        raise NonRetryable(f'effect "{min(context._unawaited)}" was never performed. Write: await ctx.effect(…)')
    return result


def _check_signature(function: Callable[..., Any], name: str, arguments: dict[str, Any]) -> None:
    import inspect

    try:
        inspect.signature(function).bind(None, **arguments)
    except TypeError as error:
        fix = ". Its first parameter must be ctx" * bool(re.search("multiple values|too many positional", str(error)))
        raise NonRetryable(f"{name}(ctx, **input) cannot be called: {error}{fix}") from None


def _perform(sources: _Sources, action: dict[str, str]) -> Any:
    try:
        return as_json(_call(action, sources))
    except BadValueError as error:
        raise StepFailedError("BadOutput", f"the output {error}") from None
    except Exception as error:  # noqa: BLE001
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        stack = "".join(traceback.format_exception(type(error), error, frames))
        print(stack, end="", file=sys.stderr)
        message = str(error) if type(error) is NonRetryable else f"{type(error).__name__}: {error}".removesuffix(": ")
        reason = "NonRetryable" if isinstance(error, NonRetryable) else "Error"
        raise StepFailedError(reason, message, stack) from None


def _isolate(sources: _Sources, action: dict[str, str]) -> Baseline:
    from perdure_worker._isolation.baseline import Baseline

    return Baseline(action.get("handler"), sources.unload)


def _main() -> None:
    sources, files = _Sources(Path(sys.argv.pop(1), str(os.getpid()))), OpenFiles()
    serve(functools.partial(_perform, sources), outlives_errors=False, isolate=functools.partial(_isolate, sources))
    # Python's own end misses a file that is in a cycle, or that a daemon thread can reach.
    files.flush()
    gc.enable()


if __name__ == "__main__":
    _main()
