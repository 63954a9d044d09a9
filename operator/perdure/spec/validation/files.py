"""What can be wrong with a step's `load` and `save`."""

import itertools
import posixpath
import re
from collections.abc import Iterator
from typing import Final

from perdure.expressions.templates import OPEN, holds_an_expression
from perdure.primitives import files, limits, values
from perdure.primitives.problems import Problem
from perdure.primitives.values import BadValueError
from perdure.spec.kinds.action import check_literal
from perdure.spec.kinds.step import Step

# One word, since a longer text may be code for a shell.
_IN_THE_ATTEMPTS_FOLDER: Final = re.compile(r"(?:[-\w]+=)?(\$PERDURE_FILES|\$\{PERDURE_FILES\})(?:/\S*)?")


def check_files(step: Step) -> Iterator[Problem]:
    if step.worker_action is None:
        return
    for field, entries in (("load", step.load), ("save", step.save)):
        if entries and not step.runs_user_code:
            yield Problem((field,), f'"{step.kind}" takes no "{field}". Only "run" and "python" steps have files.')
            return
        if len(entries) > limits.FILES_OF_A_STEP:
            why = f"has {len(entries):,} entries, and the limit is {limits.FILES_OF_A_STEP}"
            yield Problem((field,), f'"{field}" {why}. Put the files in one folder.')
            return
    yield from _check_unexpanded(step)
    yield from (problem.under("load") for problem in _check_load(step))
    for key, path in ((key, files.path_of(place)) for key, place in step.save.items()):
        yield from (problem.under("save") for problem in check_literal(key, path, files.read_path))
        if "*" in path and OPEN not in path:
            why = "a path is no pattern, so this * stays text. Write the files to one folder, and save that."
            yield Problem(("save", key), why, is_warning=True)


def _check_unexpanded(step: Step) -> Iterator[Problem]:
    for path, text in values.strings({"env": step.env, "run": {"args": step.run.args if step.run else []}}):
        if step.runs_user_code and (found := _IN_THE_ATTEMPTS_FOLDER.fullmatch(text)):
            fix = 'Read the variable in the step\'s code, or set "workingDir" to it and use a relative path'
            yield Problem(path, f"{found[1]} is not expanded here, so this stays text. {fix}.", is_warning=True)


def _check_load(step: Step) -> Iterator[Problem]:
    for path, template in step.load.items():
        try:
            files.read_path(path)
        except BadValueError as error:
            yield Problem((path,), f'a key of "load" {error}.')
        if OPEN in path:
            yield Problem((path,), 'a key of "load" is a path, and is never interpolated. Write PATH: ${{ file }}.')
        elif not holds_an_expression(template):
            yield from check_literal(path, template, files.read_load)
    # Or a link in one folder could lead the other anywhere.
    for outer, inner in itertools.permutations(step.load, 2):
        if f"{posixpath.normpath(inner)}/".startswith(f"{posixpath.normpath(outer)}/"):
            yield Problem((inner,), f'"{inner}" is within "{outer}", which is loaded too. Load them side by side.')
