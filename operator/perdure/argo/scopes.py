"""A Workflow that is being made, and what Argo's variables stand for at one place in it."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Self, TypeAlias

from perdure.argo.language import cel, tags
from perdure.argo.language.cel import PARAMS, RUN, STEPS, Value
from perdure.argo.source.leftovers import UNAVAILABLE
from perdure.argo.source.library import Library, Resource, Template
from perdure.argo.source.nodes import Node
from perdure.primitives.identifiers import LABEL_CHARACTERS
from perdure.primitives.problems import suggest
from perdure.primitives.values import Json
from perdure.spec.yaml_writer import Commented

Step: TypeAlias = dict[str, Json]
Lazy: TypeAlias = Callable[[], Value]
"""What nothing reads is never translated, and so adds no step and no parameter."""

PLACE: Final = "place"
"""As if a variable of Argo's: a name for where a template is called, which nothing else in its run has."""
GLOBAL: Final = "workflow.outputs."

_TIME_LAYOUTS: Final = {"RFC3339": "%Y-%m-%dT%H:%M:%SZ", "F": "%Y-%m-%d"} | {each: f"%{each}" for each in "YymdHMSjs"}
_OF_THE_RUN: Final = {f"workflow.{field}": RUN[field].of_kind("string") for field in ("name", "uid", "namespace")} | {
    f"workflow.{name}": cel.formatted(RUN[field], _TIME_LAYOUTS["RFC3339"])
    for name, field in (("scheduledTime", "scheduledAt"), ("creationTimestamp", "startedAt"))
}
_TRAITS: Final[dict[str, dict[str, Json]]] = {
    "workflow.failures": {"is_quoted": True},
    "workflow.status": {"samples": ("Succeeded", "Failed")},
}
"""What is known of a variable although it arrives as a parameter."""


@dataclass(frozen=True, slots=True)
class Settings:
    """A workflow's `spec`, above that of the template which it refers to."""

    specs: Sequence[Node]

    def __getitem__(self, field: str) -> Node:
        return next(filter(None, (spec[field] for spec in self.specs)), self.specs[0][field])

    def named(self, *path: str) -> dict[str, Node]:
        found: dict[str, Node] = {}
        for node in reversed(self.specs):
            for key in path:
                node = node[key]
            found |= node.by_name()
        return found


@dataclass(eq=False)
class Unit:
    """One Workflow. In Argo a template sees the whole workflow, and here it must be given what it reads."""

    name: str
    home: Resource
    """The resource in whose place it is written."""
    settings: Settings
    root: "Unit | None" = None
    """The only Workflow that calls it. None if any may."""
    params: dict[str, Json] = field(default_factory=dict)
    inherited: dict[str, str] = field(default_factory=dict)
    """For each variable of the whole workflow that it reads, the parameter that carries it."""
    outputs: dict[str, str] = field(default_factory=dict)
    """The keys of its output, by Argo's names such as `outputs.result`."""
    steps: list[Step] = field(default_factory=list)
    fields: dict[str, Json] = field(default_factory=dict)
    callees: list["Unit"] = field(default_factory=list)
    volumes: set[str] = field(default_factory=set)
    """Those that it mounts and its caller must have."""
    pod_fields: set[str] = field(default_factory=set)
    """Those that its templates set themselves."""
    may_be_in_a_child: bool = False
    """Then `run` is not what Argo calls the workflow."""
    has_the_workspace: bool = False
    has_recursion: bool = False
    is_finished: bool = False
    step_names: set[str] = field(default_factory=set)

    def name_for_a_step(self, wanted: str) -> str:
        self.step_names.add(name := unused(wanted.replace(".", "-"), self.step_names))
        return name

    def inherit(self, variable: str, at: Node) -> Value:
        if variable not in self.inherited:
            is_a_parameter = variable.startswith(("workflow.parameters.", GLOBAL)) and not variable.endswith(".json")
            stem = variable.rpartition(".")[2] if is_a_parameter else variable.replace(".", "-").replace("/", "-")
            self.inherited[variable] = name = unused(f"workflow-{stem}" if stem in self.params else stem, self.params)
            declared: Json = {"type": "file" if ".artifacts." in variable else "string"}
            if variable == PLACE:
                declared = {Commented("default", "Tells the calls of this Workflow in one run apart."): self.name}
            elif self.root and variable.startswith("workflow.parameters."):
                declared = self.root.params.get(stem, declared)
            self.params[name] = declared
        return replace(self.parameter(self.inherited[variable]), **_TRAITS.get(variable, {}))

    def parameter(self, name: str) -> Value:
        declared = self.params[name]
        samples = [declared["default"]] if "default" in declared else []
        return replace(PARAMS[name], kind="string", samples=(*samples, *declared.get("enum", ())))

    def literal(self, value: Value, at: Node) -> str:
        """For a field that data may not set. A parameter in it is held to its default."""
        pieces = []
        for part in value.parts or [value]:
            param: Json = next((param for name, param in self.params.items() if PARAMS[name].source == part.source), {})
            if not part.is_known and "default" not in param:
                why = "Data cannot choose what a Pod may do or read"
                raise at.refusal(f'"{at.field}" cannot hold a tag here. {why}, so write it outright.')
            if not part.is_known:
                param.pop("enum", None)
                param[Commented("enum", f'Its value is written out in a "{at.field}".')] = [param["default"]]
                at.note(f'"{at.field}" takes no expression, so its parameter can now have only its default.')
            pieces.append(cel.text(part).constant if part.is_known else param["default"])
        return "".join(pieces)


@dataclass(frozen=True, eq=False)
class Scope:
    """Calling it looks up a variable."""

    library: Library
    unit: Unit
    template: Template
    step: str = ""
    """The name of the one that is being made."""
    before: list[Step] = field(default_factory=list)
    """Steps that fetch what it needs."""
    after: list[Step] = field(default_factory=list)
    values: Mapping[str, Lazy] = field(default_factory=dict)
    exports: Sequence[Mapping[str, Value]] = ()
    """The outputs of the steps before it, in order, of which some are global."""
    is_in_a_loop: bool = False

    def __call__(self, variable: str, at: Node) -> Value:
        name = "steps." + variable.removeprefix("tasks.") if variable.startswith("tasks.") else variable
        if name in self.values:
            return self.values[name]()
        if name.startswith("item.") and "item" in self.values:
            return self.values["item"]()[name.removeprefix("item.")]
        if name.startswith(GLOBAL):
            own = self.latest(name)
            return cel.or_else(own, self.unit.inherit(name, at)) if own.absent else own
        if name == PLACE:
            outer = [] if self.unit.root is self.unit else [self.unit.inherit(PLACE, at), cel.constant("-")]
            index = [cel.constant("-"), Value("index", "int")] if self.is_in_a_loop else []
            return cel.text(cel.joined([*outer, cel.constant(self.step), *index]))
        if name in ("pod.name", "node.name"):
            at.note(f'"{name}" is now a name that no other task has. It is not that of a Pod.')
            return cel.joined([self("workflow.name", at), cel.constant("-"), self(PLACE, at)])
        if name in ("steps.name", "tasks.name"):
            return cel.constant(self.step)
        return self._of_the_workflow(variable, at)

    def _of_the_workflow(self, name: str, at: Node) -> Value:
        stem, _, last = name.rpartition(".")
        if name in _OF_THE_RUN and not self.unit.may_be_in_a_child:
            return _OF_THE_RUN[name]
        if stem == "workflow.creationTimestamp" and last in _TIME_LAYOUTS:
            return cel.formatted(self(stem, at), _TIME_LAYOUTS[last])
        if name.startswith("workflow."):
            return self.unit.inherit(name, at)
        if last in UNAVAILABLE and (not stem or re.fullmatch(r"(steps|tasks)\.[\w-]+", stem)):
            raise at.refusal(f'"{name}" cannot be converted. {UNAVAILABLE[last]}')
        hint = suggest(name.replace("tasks.", "steps.", 1), self.values) or " Remove it, or pass it as a parameter."
        raise at.refusal(f'the variable "{name}" has no value here.{hint}')

    def latest(self, name: str) -> Value:
        """A global output, as the last step of this Workflow that has set it left it."""
        found = cel.NULL
        for value in (each[name] for each in self.exports if name in each):
            found = value if found is cel.NULL else cel.or_else(value, found)
        return found

    def text(self, node: Node) -> Value:
        return cel.text(tags.value_of(node, self))

    def literal(self, node: Node) -> Json:
        return tags.within(node, lambda each: self.unit.literal(tags.value_of(each, self), each))

    def evaluated(self, node: Node) -> Json:
        return tags.within(node, lambda each: self.text(each).field)

    def knowing(self, known: Mapping[str, Value]) -> Self:
        return replace(self, values={**self.values, **{name: (lambda it=it: it) for name, it in known.items()}})

    def for_a_step(self, name: str) -> Self:
        return replace(self, step=name, before=[], after=[])

    @property
    def output(self) -> Value:
        return STEPS[self.step]["output"]


@dataclass(frozen=True, slots=True)
class Work:
    """What a template comes to in one step."""

    fields: Step
    outputs: dict[str, Value] = field(default_factory=dict)
    """By Argo's names, such as `outputs.result`."""
    defaults: dict[str, Value] = field(default_factory=dict)
    """What some of them are if the step does not run."""


def unused(wanted: str, taken: Mapping[str, object] | set[str]) -> str:
    names = (f"{wanted[: LABEL_CHARACTERS - 4]}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted[:LABEL_CHARACTERS]], names) if name not in taken)


def present(fields: Mapping[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}
