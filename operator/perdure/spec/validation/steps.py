"""What can be wrong with one step on its own, beyond the shape of its fields."""

import re
from collections.abc import Iterator
from typing import Final

from pydantic.alias_generators import to_camel

from perdure.core.model.names import is_undo
from perdure.expressions.templates import OPEN
from perdure.primitives import values
from perdure.primitives.conversions import read_key
from perdure.primitives.identifiers import RESERVED_ENV_PREFIX
from perdure.primitives.problems import Problem, suggest
from perdure.primitives.values import Json, Path
from perdure.spec.fields.pod import EVALUATED
from perdure.spec.fields.settings import WorkerSettings
from perdure.spec.kinds.action import LOOKS_LIKE_AN_EXPRESSION, check_condition, check_literal
from perdure.spec.kinds.step import KINDS, UNDO_KINDS, WORKER_FIELDS, Step
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.validation.files import check_files

RESERVED_LABEL_PREFIX: Final = "perdure.dev/"

_LACKS_ITS_DOLLAR: Final = re.compile(r"(?<!\$)\{\{\s*(?:params|steps)[.\[](?![\w-]+\.outputs)")
_OF_ARGO: Final = re.compile(r"(?<!\$)\{\{=?(?:\s*(?:workflow|inputs|tasks|steps\.[\w-]+(?=\.outputs))\.\w|item[.}])")
_AN_EXPRESSION: Final = re.compile(r"\$\{\{(?:[^$}]|\}(?!\})|\$(?!\{\{))*+\}\}")
"""Up to its first `}}`. Whoever puts Argo's syntax in a string there means it as text."""
_RETRY_OF_A_GROUP: Final = frozenset({"max_attempts", "delay", "factor", "max_delay", "jitter", "within", "if_"})
_QUANTITY: Final = re.compile(r"\+?(?:\d+\.?\d*|\.\d+)(?:[KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?")


def check_step(step: Step) -> Iterator[Problem]:
    if len(step.kinds) != 1:
        found = f"has both {' and '.join(step.kinds)}" if step.kinds else "does nothing"
        kinds = UNDO_KINDS if is_undo(step.name) else KINDS
        yield Problem((), f'step "{step.name}" {found}. Give it exactly one of: {", ".join(kinds)}.')
    elif not step.worker_action:
        advice, settings = step.actions[step.kind].advice, step.actions[step.kind].settings
        for field in sorted(map(to_camel, step.model_fields_set & WORKER_FIELDS - settings)):
            fix = advice.get(field) or advice.get("*", "Remove it.")
            yield Problem((field,), f'a {step.kind} step runs in the engine, so "{field}" has no meaning. {fix}')
    for kind, action in step.actions.items():
        yield from (problem.under(kind) for problem in action.check())
    yield from _check_image_and_input(step)
    yield from _check_the_settings_of_a_group(step)
    yield from check_files(step)
    for field, limit in (("concurrency", step.concurrency), ("rateLimit", step.rate_limit)):
        yield from (each.under(field) for each in check_literal("key", limit and limit.key, read_key))
    if step.fail and step.continue_on_failure:
        yield Problem(("continueOnFailure",), 'a "fail" that is tolerated does nothing. Remove one of them.')
    yield from check_condition(("if",), step.if_)
    for path, text in values.strings(step.templates()):
        if _LACKS_ITS_DOLLAR.search(text):
            yield Problem(path, "this stays text. An expression begins with ${{, not {{.", is_warning=True)
    for path, text in values.strings(
        step.model_dump(mode="json", exclude_unset=True, exclude={"loop": {"steps"}, "undo": True})
    ):
        if _OF_ARGO.search(_AN_EXPRESSION.sub("", text)):
            fix = 'write ${{ params.NAME }} or ${{ steps.NAME.output }}, and hand it to a script in "env"'
            yield Problem(path, f"this stays text. If it is Argo's syntax, {fix}.", is_warning=True)
    yield from check_settings(step)


def _check_the_settings_of_a_group(step: Step) -> Iterator[Problem]:
    if step.parallelism and not step.uses:
        fix = 'Indent it under "loop".' if step.loop else "To limit the whole run, set it on the workflow."
        yield Problem(("parallelism",), f'only a "uses" step takes "parallelism". {fix}')
    for field in step.pod.templates() if step.uses else ():
        yield Problem(("pod", field), 'the "pod" of a group takes no expression. Pass the value in "uses.params".')
    for field in sorted(map(to_camel, step.retry.model_fields_set - _RETRY_OF_A_GROUP)) if step.uses else ():
        yield Problem(("retry", field), f'"{field}" has no meaning for a group. Set it on the steps in it.')


def _check_image_and_input(step: Step) -> Iterator[Problem]:
    if (action := step.worker_action) is None:
        return
    if step.image and not action.runs_user_code:
        yield Problem(("image",), f'"{step.kind}" always runs in the worker image. Remove "image".')
    if step.input is not None and not action.runs_user_code:
        yield Problem(("input",), f'"{step.kind}" takes no "input". Put expressions in its own fields.')
    elif step.input is not None:
        yield from (problem.under("input") for problem in action.check_input(step.input))


def check_settings(settings: WorkerSettings | WorkerPoolSpec) -> Iterator[Problem]:
    for name in settings.env:
        if name.startswith(RESERVED_ENV_PREFIX):
            yield Problem(("env", name), f"variables that begin with {RESERVED_ENV_PREFIX} are Perdure's own.")
    for label in settings.pod.labels:
        if label.startswith(RESERVED_LABEL_PREFIX):
            yield Problem(("pod", "labels", label), f"labels under {RESERVED_LABEL_PREFIX} are Perdure's own.")
    yield from (problem.under("pod", "resources") for problem in _check_resources(settings.pod.resources or {}))
    for path, text in values.strings(settings.pod.written(), ("pod",)):
        if LOOKS_LIKE_AN_EXPRESSION.search(text) and isinstance(settings, WorkerPoolSpec):
            yield Problem(path, 'expressions are never evaluated in the "pod" of a pool. Write the value itself.')
        elif LOOKS_LIKE_AN_EXPRESSION.search(text) and path[1] not in EVALUATED:
            why = "so that data cannot choose what a Pod may do or read"
            yield Problem(path, f'expressions are never evaluated in "pod.{path[1]}", {why}. Write the value itself.')
        if any(LOOKS_LIKE_AN_EXPRESSION.search(str(key)) for key in path):
            yield Problem(path, "expressions are never evaluated in a key. Write the key itself.")
    if isinstance(settings, WorkerSettings):
        yield from check_condition(("retry", "if"), settings.retry.if_)


def _check_resources(resources: dict[str, Json]) -> Iterator[Problem]:
    for field in resources.keys() - {"requests", "limits", "claims"}:
        yield Problem((field,), f'unknown field "{field}".{suggest(field, ("requests", "limits"))}')
    for path, text in values.strings({field: resources.get(field) for field in ("requests", "limits")}):
        yield from check_quantity(path, text) if OPEN not in text else ()


def check_quantity(path: Path, text: str) -> Iterator[Problem]:
    if not _QUANTITY.fullmatch(text):
        yield Problem(path, f'"{text[:60]}" is not a quantity. Write it like 512Mi, 2Gi or 500m.')
