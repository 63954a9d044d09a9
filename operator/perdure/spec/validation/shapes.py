"""Reads JSON into a model, and says in the manifest's own terms what does not fit."""

import copy
import itertools
from collections.abc import Iterator
from typing import Final, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from perdure.expressions.templates import OPEN
from perdure.primitives import values
from perdure.primitives.problems import Problem, closest, suggest
from perdure.primitives.values import BadValueError, Json, Path
from perdure.spec.fields.base import Model
from perdure.spec.resources.crds import structural

_M = TypeVar("_M", bound=Model)

_EXPECTED: Final = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
}
_REFERENCE_FIELDS: Final = {
    "secretKeyRef": ["name", "key", "optional"],
    "configMapKeyRef": ["name", "key", "optional"],
    "fieldRef": ["fieldPath"],
    "resourceFieldRef": ["resource", "divisor"],
}
_CALLED_ELSEWHERE: Final = {
    "when": "if",
    "withItems": "loop",
    "withParam": "loop",
    "withSequence": "loop",
    "dependencies": "needs",
    "depends": "needs",
    "retryStrategy": "retry",
    "continueOn": "continueOnFailure",
    "onExit": "finally",
    "Forbid": "Skip",
}
_FILES_ELSEWHERE: Final = {
    "outputs": 'Store files with "save", and read them as steps.NAME.files.KEY. For values, see "run.output"',
    "inputs": 'Put files in place with "load", and pass values in "input" or "env"',
}
_LISTS_OF_STEPS: Final = ("steps", "finally")
_MAX_REPAIRS: Final = 5

UNREAD_SAVE: Final = "unread-save"
"""The key that stands in for a `save` with a fault, so that whatever reads its files gets no second error."""


def read(model: type[_M], data: Json) -> tuple[_M | None, list[Problem]]:
    """The model and no problems, or else the problems and whatever could be read around them.

    Reading around a fault lets the later checks run, so that one pass reports every error.
    """
    try:
        values.check(data)
    except BadValueError as error:
        return None, [Problem((), f"the manifest {error}.")]
    problems: list[Problem] = []
    for _ in range(_MAX_REPAIRS):
        try:
            return model.model_validate(data), problems
        except ValidationError as error:
            faults = error.errors(include_url=False)
        problems = problems or list(_explain_all(model, faults))
        data = copy.deepcopy(data)
        for fault in faults:
            _repair(model, data, fault)
    return None, problems


def _explain_all(model: type[Model], faults: list[ErrorDetails]) -> Iterator[Problem]:
    misspelt = {
        (*fault["loc"][:-1], _closest_field(model, fault["loc"]))
        for fault in faults
        if fault["type"] == "extra_forbidden"
    }
    for fault in faults:
        if not (fault["type"] == "missing" and fault["loc"] in misspelt):
            path = tuple(part for part in fault["loc"] if part != "[key]")
            yield Problem(path, _explain(model, path, fault))


def _explain(model: type[Model], path: Path, fault: ErrorDetails) -> str:
    named = max((index for index, part in enumerate(path) if isinstance(part, str)), default=0)
    field = f'"{values.format_path(path[named:])}"' if path else '"spec"'
    found = fault["input"]
    match fault["type"]:
        case "extra_forbidden":
            return f"unknown field {field}.{_instead_of(model, path)}"
        case "missing":
            return f"{field} is required here. Add it."
        case kind if isinstance(found, str) and OPEN in found and _wants_a_plain_value(fault):
            return f"an expression is not evaluated in {field}. Write its value out."
        case "value_error":
            return f"{'a name' if '[key]' in fault['loc'] else field} {fault['ctx']['error']}."
        case "literal_error" if (ours := _CALLED_ELSEWHERE.get(str(found))) and repr(ours) in fault["ctx"]["expected"]:
            return f'{field} cannot be "{found}". Here that is "{ours}".'
        case "too_short" | "string_too_short":
            return f"{field} must not be empty."
        case kind if kind in _EXPECTED:
            fix = _fix(kind, found, _fields_at(model, path) if kind == "model_type" and path else [])
            return f"{field} must be {_EXPECTED[kind]}, but is {values.brief(found)}.{fix}"
    return f"{field} {fault['msg'].partition(' ')[2].replace('should', 'must', 1)}."


def _wants_a_plain_value(fault: ErrorDetails) -> bool:
    return fault["type"] in ("int_type", "float_type", "bool_type") or "is not a duration" in fault["msg"]


def _instead_of(model: type[Model], path: Path) -> str:
    name, known = str(path[-1]), _fields_at(model, path[:-1])
    if _CALLED_ELSEWHERE.get(name) in known:
        return f' Here that is "{_CALLED_ELSEWHERE[name]}".'
    if name in _FILES_ELSEWHERE and "save" in known:
        return f" {_FILES_ELSEWHERE[name]}."
    if len(path) > 2 and isinstance(path[-3], int) and name in _fields_at(model, path[:-2]):
        return f' It belongs beside "{path[-2]}", not under it.'
    return suggest(name, known)


def _fix(kind: str, found: Json, fields: list[str]) -> str:
    if isinstance(found, dict | list) or found is None:
        return ""
    if kind == "string_type":
        return " Quote it."
    if kind == "list_type":
        return f" Write [{', '.join(values.as_text(found)[:60].replace(',', ' ').split())}]."
    if fields:
        return f" Put it under one of: {', '.join(fields)}."
    return " Remove the quotes." if isinstance(found, str) and (found.isdigit() or found in ("true", "false")) else ""


def _fields_at(model: type[Model], path: Path) -> list[str]:
    node = structural(model)
    for part in path:
        node = node.get("properties", {}).get(part) or node.get("items") or node.get("additionalProperties") or {}
    if "properties" in node:
        return list(node["properties"])
    # The schema is open below `env`, since a variable is either text or a reference.
    return _REFERENCE_FIELDS.get(str(path[-1]), [*_REFERENCE_FIELDS, *["mask"] * ("env" in path)])


def _closest_field(model: type[Model], path: Path) -> str | None:
    return closest(str(path[-1]), _fields_at(model, path[:-1]))


def _repair(model: type[Model], data: Json, fault: ErrorDetails) -> None:
    """Respell or remove what a fault is about."""
    path = tuple(part for part in fault["loc"] if part != "[key]")
    while path and isinstance(path[-1], int) and path[-2] not in _LISTS_OF_STEPS:
        path = path[:-1]
    if is_in_a_save := any(part == "save" and isinstance(before, int) for before, part in itertools.pairwise(path)):
        path = path[: path.index("save") + 1]
    try:
        parent = data
        for part in path[:-1]:
            parent = parent[part]
        if len(path) > 2 and path[-3] in _LISTS_OF_STEPS and path[-1] == "name":
            parent["name"] = f"step-{path[-2]}"
        elif is_in_a_save:
            parent["save"] = {UNREAD_SAVE: "."}
        elif isinstance(path[-1], int):
            parent[path[-1]] = {}
        elif fault["type"] == "missing":
            _repair(model, data, {**fault, "type": "incomplete", "loc": path[:-1]})
        elif fault["type"] == "extra_forbidden" and (meant := _closest_field(model, path)):
            parent.setdefault(meant, parent.pop(path[-1]))
        else:
            del parent[path[-1]]
    except LookupError:
        pass  # The fault is about the whole, or an earlier repair took this part away.
