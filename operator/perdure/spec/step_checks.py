"""What can be wrong with one step on its own, beyond the shape of its fields."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Final

from pydantic.alias_generators import to_camel

from perdure.spec import values
from perdure.spec.expressions import OPEN, VARIABLES
from perdure.spec.problems import Problem
from perdure.spec.steps import KINDS, WORKER_FIELDS, PythonAction, RunAction, Step, WorkerSettings
from perdure.spec.values import Path

RESERVED_ENV_PREFIX: Final = "PERDURE_"
RESERVED_LABEL_PREFIX: Final = "perdure.dev/"

_LOOKS_LIKE_OURS: Final = re.compile(rf"\$\{{\{{\s*(?:{'|'.join(VARIABLES)})\b")
# Programs that run an argument as code, and the option after which that argument comes.
_CODE_OPTIONS: Final = {
    r"(?:a|ba|da|k|z)?sh|python[\d.]*": r"-[A-Za-z]*c[a-z]*",
    r"node|perl|ruby": r"-[a-z]*[ep]|--eval",
}


def check_step(step: Step) -> Iterator[Problem]:
    if len(step.kinds) != 1:
        found = f"has both {' and '.join(step.kinds)}" if step.kinds else "does nothing"
        yield Problem((), f'step "{step.name}" {found}. Give it exactly one of: {", ".join(KINDS)}.')
    elif not step.needs_worker:
        for field in sorted(map(to_camel, step.model_fields_set & WORKER_FIELDS)):
            yield Problem((field,), f'a {step.kind} step runs in the engine, so "{field}" has no meaning. Remove it.')
    if step.run:
        yield from (problem.under("run") for problem in _check_run(step.run))
    if step.python:
        yield from (problem.under("python") for problem in _check_python(step.python))
        if step.input is not None and not isinstance(step.input, dict) and OPEN not in str(step.input):
            yield Problem(("input",), "the input of a python step becomes keyword arguments, so it must be a map.")
    yield from check_settings(step)


def check_settings(settings: WorkerSettings) -> Iterator[Problem]:
    for name in settings.env:
        if name.startswith(RESERVED_ENV_PREFIX):
            yield Problem(("env", name), f"variables that begin with {RESERVED_ENV_PREFIX} are Perdure's own.")
    for label in settings.pod.labels:
        if label.startswith(RESERVED_LABEL_PREFIX):
            yield Problem(("pod", "labels", label), f"labels under {RESERVED_LABEL_PREFIX} are Perdure's own.")
    for path, text in values.strings(settings.pod.written(), ("pod",)):
        if _LOOKS_LIKE_OURS.search(text):
            yield Problem(path, 'expressions are never evaluated in "pod". Write the value itself.')


def _check_run(run: RunAction) -> Iterator[Problem]:
    if (run.script is None) == (run.command is None):
        yield Problem((), '"run" needs exactly one of "script" and "command".')
    if run.script and _LOOKS_LIKE_OURS.search(run.script):
        fix = 'Set env: {NAME: "${{ … }}"} and write "$NAME".'
        yield Problem(("script",), f"a script is never interpolated, so this stays text. {fix}", is_warning=True)
    if not run.command:
        return
    words: list[tuple[Path, str]] = [
        *((("command", index), word) for index, word in enumerate(run.command)),
        *((("args", index), word) for index, word in enumerate(run.args)),
    ]
    code = _code_positions([word for _, word in words])
    for position, (path, word) in enumerate(words):
        if OPEN in word and position in code:
            fix = 'Set env: {NAME: "${{ … }}"} and read the variable NAME instead.'
            yield Problem(path, f"an expression here would let data run as code. {fix}")
        elif path[0] == "command" and _LOOKS_LIKE_OURS.search(word):
            yield Problem(path, '"command" is never interpolated. Move this argument to "args".')


def _code_positions(words: list[str]) -> set[int]:
    """Where `sh -c` and its kin take their code from, also behind a wrapper such as `env` or `timeout`."""
    positions = set()
    option, is_due = None, False
    for position, word in enumerate(words):
        if option and re.fullmatch(option, word):
            is_due = True
        elif is_due and not re.fullmatch(r"-[-A-Za-z]*", word):
            positions.add(position)
            option, is_due = None, False
        else:
            program = PurePosixPath(word).name
            option = next((flag for name, flag in _CODE_OPTIONS.items() if re.fullmatch(name, program)), option)
    return positions


def _check_python(python: PythonAction) -> Iterator[Problem]:
    if (python.source is None) == (python.handler is None):
        yield Problem((), '"python" needs exactly one of "source" and "handler".')
    if python.handler is not None and not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", python.handler):
        yield Problem(("handler",), f'"{python.handler[:80]}" is not a handler. Write it as pkg.module:function.')
    if python.source is None:
        return
    # The source is not parsed, because the step's image may have a newer Python than this one.
    if not re.search(r"\bmain\b", python.source):
        yield Problem(("source",), 'the source must define "main", as in: def main(ctx): …')
    if _LOOKS_LIKE_OURS.search(python.source):
        fix = 'Pass the value in "input", and take it as an argument of main.'
        yield Problem(("source",), f"source is never interpolated, so this stays text. {fix}", is_warning=True)
