"""Generates the manual's reference pages from the models: `python -m perdure.app.reference FOLDER`."""

import pathlib
import sys
from collections.abc import Iterable, Iterator
from typing import Final

from pydantic import BaseModel

from perdure.core import glossary
from perdure.core.model import events
from perdure.core.model.transitions import RUN_TRANSITIONS, TASK_TRANSITIONS
from perdure.primitives.times import format_duration
from perdure.primitives.values import Json
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.status import RunStatus, ScenarioStatus, WorkerPoolStatus, WorkflowStatus
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.workflow import WorkflowSpec

_HEADER: Final = "<!-- Generated from the models by `make generate`. -->\n"
_FIELDS: Final = """# Fields

Every field of `perdure.dev/v1alpha1`. `kubectl explain` gives the same text. A field of the type "JSON" takes what its
description says.

| Kind | `spec` | `status` |
|---|---|---|
| Workflow | [WorkflowSpec](#workflowspec) | [WorkflowStatus](#workflowstatus) |
| ClusterWorkflow | [WorkflowSpec](#workflowspec) | [WorkflowStatus](#workflowstatus) |
| Run | [RunSpec](#runspec) | [RunStatus](#runstatus) |
| Scenario | [ScenarioSpec](#scenariospec) | [ScenarioStatus](#scenariostatus) |
| Test | [TestSpec](#testspec) | None. It is not applied to a cluster |
| WorkerPool | [WorkerPoolSpec](#workerpoolspec) | [WorkerPoolStatus](#workerpoolstatus) |
"""
_EVENTS: Final = """# Events

`perdure journal RUN -o json` prints each event as `{seq, time, type, task, attempt, data}`. `seq` counts from 1, and
`time` is the database's, in RFC 3339 to the microsecond. A later release may add types and keys.

An `error` is text in the events of a run or an iteration. In `TASK_FAILED` and `TASK_DEAD_LETTERED` it is
`{reason, message, stack, exitCode, retryAfter}`. A `payload` is `{input, env, image, action}`, where `action` holds the
evaluated fields of the step's kind. The events of an iteration have its loop or group as their `task`.

`resources` is [what an attempt used](monitoring.md#what-an-attempt-used), and is absent when that is not known. It is
`{seconds, cpuSeconds, peakMemoryBytes, cpuRequest, memoryRequestBytes}`, of which the last three may be null.
"""
_GLOSSARY: Final = """# Glossary

The dashboard explains its words with this same text. [Events](events.md) have a page of their own.
"""


def files() -> dict[str, str]:
    """The content of each page, by name."""
    return {
        "fields.md": _page(_FIELDS, _models()),
        "events.md": _page(_EVENTS, _events()),
        "glossary.md": _page(_GLOSSARY, _glossary()),
    }


def _page(introduction: str, lines: Iterable[str]) -> str:
    return f"{_HEADER}\n{introduction}" + "".join(f"{line}\n" for line in lines)


def _models() -> Iterator[str]:
    schemas: dict[str, Json] = {}
    roots: tuple[type[BaseModel], ...] = (
        WorkflowSpec,
        RunSpec,
        ScenarioSpec,
        TestSpec,
        WorkerPoolSpec,
        WorkflowStatus,
        RunStatus,
        ScenarioStatus,
        WorkerPoolStatus,
    )
    for model in roots:
        schema = model.model_json_schema()
        schemas |= {model.__name__: schema, **schema.get("$defs", {})}
    order = [model.__name__ for model in roots]
    for name in dict.fromkeys([order[0], "Step", *schemas]):
        yield from ("", f"## {name}", "", "| Field | Type | Default | Meaning |", "|---|---|---|---|")
        for field, node in sorted(schemas[name]["properties"].items(), key=lambda each: each[0] != "name"):
            default = "required" if field in schemas[name].get("required", ()) else _default(node)
            yield f"| `{field}` | {_type(node)} | {default} | {node['description']} |"


def _type(node: Json) -> str:
    match node:
        case {"anyOf": [only, {"type": "null"}]}:
            return _type(only)
        case {"$ref": reference}:
            name = reference.rpartition("/")[2]
            return f"[{name}](#{name.lower()})"
        case {"enum": options}:
            return ", ".join(f"`{option}`" for option in options)
        case {"const": only}:
            return f"`{only}`"
        case {"x-kubernetes-int-or-string": True}:
            return "integer"
        case {"items": item}:
            return f"list of {_type(item)}"
        case {"additionalProperties": dict(value)}:
            return f"map of {_type(value)}"
    return str(node.get("type", "JSON"))


def _default(node: Json) -> str:
    match node.get("default"):
        case None | "" | dict() | list():
            return ""
        case bool(flag):
            return f"`{str(flag).lower()}`"
        case int(seconds) | float(seconds) if "x-kubernetes-preserve-unknown-fields" in node:
            return f"`{format_duration(seconds)}`"
        case default:
            return f"`{default}`"


def _events() -> Iterator[str]:
    for title, is_of_a_task in (("Of a run", False), ("Of a task", True)):
        yield from ("", f"## {title}", "", "| Type | Leads to | Keys of `data` | Meaning |", "|---|---|---|---|")
        for name, kind in events.TYPES.items():
            if issubclass(kind, events.TaskEvent) == is_of_a_task:
                status = {**RUN_TRANSITIONS, **TASK_TRANSITIONS}.get(kind, ((), None))[1]
                fields = (field for name, field in kind.model_fields.items() if name not in ("task", "attempt"))
                keys = ", ".join(f"`{field.alias}`" for field in fields)
                yield f"| `{name}` | {f'`{status}`' if status else ''} | {keys} | {glossary.EVENTS[name]} |"


def _glossary() -> Iterator[str]:
    yield from ("", "| Term | Meaning |", "|---|---|")
    yield from (f"| {term} | {meaning} |" for term, meaning in glossary.TERMS.items())
    for subject, meanings in glossary.STATUSES.items():
        yield from ("", f"## Statuses of a {subject}", "", "| Status | Meaning |", "|---|---|")
        yield from (f"| `{status}` | {meaning} |" for status, meaning in meanings.items())


if __name__ == "__main__":
    for page, content in files().items():
        pathlib.Path(sys.argv[1], page).write_text(content, encoding="utf-8")
