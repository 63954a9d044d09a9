"""What can be wrong with an expression, given the place where it is written."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Self

from perdure.expressions.cel import checker, syntax
from perdure.expressions.cel.datatypes import CelError
from perdure.expressions.templates import VARIABLES, Expression, ExpressionError, find_expressions
from perdure.primitives import limits
from perdure.primitives.problems import suggest
from perdure.primitives.values import Path
from perdure.spec.kinds.step import Step
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.shapes import UNREAD_SAVE

_FIELDS: Final = {
    "steps": ("output", "status", "error", "exitCode", "response", "actor", "files"),
    "loops": ("item", "index"),
}
_ONLY_OF: Final = {"exitCode": "run", "response": "http", "actor": "wait"}
_ERROR_FIELDS: Final = ("reason", "message", "exitCode", "response")
_RUN_FIELDS: Final = ("name", "namespace", "uid", "startedAt", "scheduledAt")
_FINAL_RUN_FIELDS: Final = ("status", "error")
_STATUSES: Final = {"steps": ("SUCCEEDED", "SKIPPED", "DEAD", "CANCELLED"), "run": ("SUCCEEDED", "FAILED", "CANCELLED")}
_REASONS: Final = ("Error", "Timeout", "NoAnswer", "OutOfMemory", "OutOfDisk")
_HYPHENATED: Final = re.compile(r"\b(steps|params|loops)\.(\w+(?:-\w+)+)")
_NOUNS: Final = {"steps": "step", "params": "parameter", "loops": "enclosing loop"}


@dataclass(frozen=True, slots=True)
class Scope:
    """What can be named from one place in a workflow."""

    params: Sequence[str]
    steps: dict[str, Step]
    out_of_scope: dict[str, str]
    """Why a step that exists cannot be named, as the end of a sentence."""
    loops: tuple[str, ...] = ()
    finished: dict[str, Step] = field(default_factory=dict)
    """In `finally`, the steps before it."""
    knows_the_ending: bool = False
    knows_the_error: bool = False
    is_of_a_group: bool = False
    """Whether that error is a group's, which has only a message."""
    only: tuple[str, ...] | None = None
    """Outside the steps: the variables that there are."""

    @classmethod
    def of(cls, spec: WorkflowSpec) -> Self:
        hidden = {step.name: 'is in "finally", and so runs later.' for step in spec.finally_}
        for step in spec.every_step():
            inside = f'is inside the loop "{step.name}". Use the loop instead.'
            hidden |= {inner.name: inside for inner in step.loop.steps} if step.loop else {}
        return cls(list(spec.params), _by_name(spec.steps), hidden)

    def inside(self, step: Step) -> Self:
        assert step.loop
        return replace(self, steps=self.steps | _by_name(step.loop.steps), loops=(*self.loops, step.name))

    def in_finally(self, steps: Sequence[Step]) -> Self:
        return replace(self, steps=self.steps | _by_name(steps), finished=self.steps, knows_the_ending=True)

    def after_a_failure(self, *, is_of_a_group: bool = False) -> Self:
        return replace(self, knows_the_error=True, is_of_a_group=is_of_a_group)

    def in_an_undo(self) -> Self:
        """One in a loop may run while the run goes on."""
        return replace(self, knows_the_ending=not self.loops)


def _by_name(steps: Sequence[Step]) -> dict[str, Step]:
    return {step.name: step for step in steps}


def check_template(text: str, scope: Scope) -> Iterator[str]:
    try:
        for expression in find_expressions(text):
            yield from (f"{expression}: {complaint}" for complaint in dict.fromkeys(_error_messages(expression, scope)))
    except ExpressionError as error:
        yield f"{error}."


def _error_messages(expression: Expression, scope: Scope) -> list[str]:
    try:
        tree = expression.tree
    except CelError as error:
        return [*_check_hyphens(expression, scope)] or [_sentence(error)]
    # What follows `.?` may be absent, so only what comes before it has to exist.
    paths = (path for path in syntax.paths(tree, through_optionals=False) if path[0] in VARIABLES)
    misread = (message for path in dict.fromkeys(paths) if (message := _check_read(path, scope)))
    complaints = list(itertools.islice(misread, limits.EXPRESSION_PROBLEMS))
    complaints += _check_comparisons(tree)
    try:
        if not complaints:
            checker.check(tree, VARIABLES)
    except CelError as error:
        complaints.append(_sentence(error))
    return complaints and ([*_check_hyphens(expression, scope)] or complaints)


def _sentence(error: CelError) -> str:
    return str(error) if str(error).endswith("?") else f"{error}."


def _check_hyphens(expression: Expression, scope: Scope) -> Iterator[str]:
    for variable, name in _HYPHENATED.findall(expression.source):
        if name in getattr(scope, variable):
            yield f'a hyphen means "minus" here. Write {variable}["{name}"].'


def _check_comparisons(tree: syntax.Node) -> Iterator[str]:
    for node in syntax.walk(tree):
        match node:
            case syntax.Chain(["==" | "!="], [left, syntax.Literal(str(status))]):
                match syntax.path_of(left):
                    case ("steps" as variable, _, "status") | ("run" as variable, "status"):
                        if status not in (possible := _STATUSES[variable]) and re.fullmatch(r"\w*", status):
                            yield f'this status is never "{status}". It is one of: {", ".join(possible)}.'
                    case ("error", "reason") if status not in _REASONS:
                        yield f'this reason is never "{status}". It is one of: {", ".join(_REASONS)}.'


def _check_read(path: Path, scope: Scope) -> str | None:
    variable, *rest = map(str, path)
    if scope.only is not None and variable not in scope.only:
        return f'"{variable}" is not known here. There is only {" and ".join(scope.only)}.'
    if variable == "request":
        if scope.only is None:
            return '"request" is known only in a webhook. Pass on what you need as a parameter.'
        if rest[:1] == ["headers"] and rest[1:] and not rest[1].islower():
            return f'headers are named in lower case. Write "{rest[1].lower()}".'
        return None if not rest or rest[0] in ("body", "headers") else 'a request has "body" and "headers".'
    if variable == "error":
        if not scope.knows_the_error:
            return '"error" is known only in "retry.if". Elsewhere, read steps.NAME.error or run.error.'
        if scope.is_of_a_group and rest and rest[0] != "message":
            return f'the error of a group has only "message". To test "{rest[0]}", set "retry" on a step in it.'
        is_known = not rest or rest[0] in _ERROR_FIELDS
        return None if is_known else f'an error has no field "{rest[0]}".{suggest(rest[0], _ERROR_FIELDS)}'
    if variable in ("item", "index"):
        return None if scope.loops else f'"{variable}" is known only in the steps, "until" and "output" of a loop.'
    if not rest:
        # What is fetched and waited for comes from what is spelt out, so it cannot be chosen at run time.
        spelling = f'{variable}.NAME or {variable}["NAME"]'
        return f"name the {_NOUNS[variable]}, as in {spelling}." if variable in _FIELDS else None
    if variable == "run":
        return _check_run_field(rest[0], scope)
    name, known = rest[0], getattr(scope, variable)
    if name not in known:
        if variable == "steps" and name in scope.out_of_scope:
            return f'step "{name}" {scope.out_of_scope[name]}'
        return f'there is no {_NOUNS[variable]} "{name}".{suggest(name, known)}'
    if variable == "steps" and rest[1:3] == ["outputs", "artifacts"]:
        return f'a step has no field "outputs". What it stores with "save" is in steps.{name}.files.'
    if variable in _FIELDS and rest[1:] and rest[1] not in _FIELDS[variable]:
        return f'a {variable[:-1]} has no field "{rest[1]}".{suggest(rest[1], _FIELDS[variable])}'
    if variable == "steps" and (kind := _ONLY_OF.get(rest[1] if rest[1:] else "")) and kind not in known[name].kinds:
        return f'only a step of the kind {kind} has "{rest[1]}".'
    return _check_saved(known[name], rest[2:3]) if variable == "steps" and rest[1:2] == ["files"] else None


def _check_saved(step: Step, keys: Sequence[str]) -> str | None:
    if step.loop:
        return f'a loop has no files of its own. Give it an "output" with the file, and read steps.{step.name}.output.'
    if UNREAD_SAVE in step.save:
        return None
    if not step.save:
        fix = "A file that it passes on is in its output" if not step.runs_user_code else 'Give it a "save"'
        return f'step "{step.name}" saves no files. {fix}.'
    missing = next((key for key in keys if key not in step.save), None)
    return missing and f'step "{step.name}" saves no file "{missing}".{suggest(missing, step.save)}'


def _check_run_field(name: str, scope: Scope) -> str | None:
    if name in _FINAL_RUN_FIELDS:
        return None if scope.knows_the_ending else f'run.{name} is known only in "finally", and in undos outside loops.'
    return None if name in _RUN_FIELDS else f'run has no field "{name}".{suggest(name, _RUN_FIELDS)}'
