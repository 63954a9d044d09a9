"""All the resources that were given: how they refer to each other, and what their Workflows are called."""

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final, TypeVar

from perdure.argo.source.nodes import Node, taking_notes
from perdure.primitives import values
from perdure.primitives.identifiers import LABEL_CHARACTERS
from perdure.primitives.problems import suggest

SHARED_KINDS: Final = ("WorkflowTemplate", "ClusterWorkflowTemplate")
KINDS: Final = (*SHARED_KINDS, "CronWorkflow", "Workflow")
GROUP: Final = "argoproj.io"

_Vertex = TypeVar("_Vertex")
_GLOBAL_OUTPUT: Final = re.compile(r"workflow\.outputs\.(?:parameters|artifacts)\W+([\w-]+)")
_RESULT: Final = re.compile(r"(?:steps|tasks)\W+([\w-]+)\W+outputs\.result")


@dataclass(frozen=True, eq=False)
class Resource:
    node: Node
    part: str
    """Names what it is converted or refused with: its file, or in a List only itself."""

    @property
    def kind(self) -> str:
        return str(self.node.value.get("kind"))

    @property
    def is_argos(self) -> bool:
        return str(self.node.value.get("apiVersion")).startswith(f"{GROUP}/")

    @property
    def is_a_workflow(self) -> bool:
        return self.is_argos and self.kind in KINDS

    @property
    def is_of_the_cluster(self) -> bool:
        return self.kind == "ClusterWorkflowTemplate"

    @property
    def name(self) -> str:
        about = self.node["metadata"]
        return about["name"].text_or("") or about["generateName"].text_or("workflow").rstrip("-.")

    @property
    def namespace(self) -> str:
        return "" if self.is_of_the_cluster else self.node["metadata"]["namespace"].text_or("")

    @property
    def spec(self) -> Node:
        return self.node["spec"]["workflowSpec"] if self.kind == "CronWorkflow" else self.node["spec"]

    @cached_property
    def templates(self) -> dict[str, "Template"]:
        return {name: Template(node, self, name) for name, node in self.spec["templates"].by_name().items()}

    def template(self, name: Node) -> "Template":
        if found := self.templates.get(name.text):
            return found
        hint = " Name it outright." if "{{" in name.text else suggest(name.text, self.templates)
        raise name.refusal(f'{self.kind} "{self.name}" has no template "{name.text}".{hint}')


@dataclass(frozen=True, eq=False)
class Template:
    node: Node
    home: Resource
    name: str

    @property
    def is_inline(self) -> bool:
        return self.home.templates.get(self.name) is not self

    def members(self) -> Iterator[Node]:
        """Its steps or its tasks."""
        yield from itertools.chain.from_iterable(self.node["steps"])
        yield from self.node["dag"]["tasks"]


def _reached(start: _Vertex, edges: Mapping[_Vertex, set[_Vertex]]) -> set[_Vertex]:
    """By at least one edge."""
    found, pending = set[_Vertex](), [start]
    while pending:
        pending += (new := edges.get(pending.pop(), set()) - found)
        found |= new
    return found


class Library:
    def __init__(self, resources: Iterable[Resource]) -> None:
        self.referred_to: set[Template] = set()
        """By another resource, or by name from its own."""
        self.read_globals: set[str] = set()
        self.refused_parts: set[str] = set()
        self._parts_used: defaultdict[str, set[str]] = defaultdict(set)
        self._callees: defaultdict[Template, set[Template]] = defaultdict(set)
        self._with_results: set[Template] = set()
        self._inline: dict[Hashable, Template] = {}
        self._by_name: defaultdict[tuple[str, str], list[Resource]] = defaultdict(list)
        self._names: dict[Hashable, str] = {}
        self._taken: defaultdict[str, set[str]] = defaultdict(set)
        workflows = []
        # What is wrong with a resource is said when its turn comes to be converted.
        for resource in resources:
            with taking_notes():
                self._by_name[resource.kind, resource.name].append(resource)
                workflows += [resource] * resource.is_a_workflow
        for resource in sorted(workflows, key=lambda each: KINDS.index(each.kind)):
            with taking_notes():
                self.name_for(resource, resource, resource.name)
                self._survey(resource)
        reached = {template: _reached(template, self._callees) for template in [*self._callees]}
        self.under_recursion = set[Template]().union(*(each for first, each in reached.items() if first in each))
        """Those that may be called in a child run."""

    def find(self, kind: str, name: str, user: Resource) -> Resource | None:
        """Where several have that name, the nearest to its user."""
        found = [each for each in self._by_name[kind, name] if len({each.namespace, user.namespace} - {""}) < 2]

        def nearness(other: Resource) -> int:
            pairs = zip(other.node.file.split("/"), user.node.file.split("/"), strict=False)
            return len([*itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)])

        return max(found, key=nearness, default=None)

    def target(self, reference: Node, user: Resource) -> Resource:
        """Of a `templateRef` or a `workflowTemplateRef`."""
        kind, name = SHARED_KINDS[reference["clusterScope"].is_true], reference["name"].text
        if found := self.find(kind, name, user):
            self._parts_used[user.part].add(found.part)
            return found
        fix = "Name it outright" if "{{" in name else "Give its file too"
        raise reference.refusal(f'{kind} "{name}" is not among the inputs. {fix}.')

    def uses_any(self, part: str, others: set[str]) -> bool:
        """Whether it refers to templates in other parts among these, also by way of a third."""
        return not others.isdisjoint(_reached(part, self._parts_used) - {part})

    def callee(self, call: Node, home: Resource) -> Template:
        """Of a step, a task or a hook."""
        if reference := call["templateRef"].only("name", "template", "clusterScope"):
            return self.target(reference, home).template(reference["template"])
        if inline := call["inline"]:
            return self._inline.setdefault((home, inline.path), Template(inline, home, call["name"].text))
        return home.template(call["template"])

    def has_its_result_read(self, template: Template) -> bool:
        """Only then is standard output captured, which limits its size."""
        return any(each.home is template.home and _is_or_holds(each.node, template) for each in self._with_results)

    def name_for(self, key: Hashable, home: Resource, wanted: str) -> str:
        """For a Workflow that is made of `home`. No other has it, since one would replace the other."""
        if key not in self._names:
            stem = re.sub(r"[^a-z0-9.]+", "-", wanted.lower())[: LABEL_CHARACTERS - 4].strip("-.") or "workflow"
            space = "/" if home.is_of_the_cluster else home.namespace
            rivals = {space} if space == "/" else {space, ""}
            candidates = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
            self._names[key] = next(name for name in candidates if not self._taken[name] & rivals)
            self._taken[self._names[key]].add(space)
        return self._names[key]

    def _survey(self, resource: Resource) -> None:
        self.read_globals.update(_GLOBAL_OUTPUT.findall(values.dumps(resource.spec.value)))
        pending, calls = [*resource.templates.values()], [*resource.spec["hooks"].entries().values()]
        while pending:
            template = pending.pop()
            read = set(_RESULT.findall(values.dumps(template.node.value)))
            for member in template.members():
                calls += [member, *member["hooks"].entries().values()]
                with taking_notes():
                    callee = self.callee(member, resource)
                    self._callees[template].add(callee)
                    pending += [callee] * bool(member["inline"] and not member["templateRef"])
                    self._with_results.update([callee] * (member["name"].text in read))
        for call in calls:
            with taking_notes():
                self.referred_to.update([self.callee(call, resource)] if call["templateRef"] else ())
        if reference := resource.spec["workflowTemplateRef"]:
            target = self.target(reference, resource)
            for field in ("entrypoint", "onExit"):
                name = resource.spec[field] or target.spec[field]
                self.referred_to.update([target.template(name)] if name.value else ())


def _is_or_holds(node: Node, template: Template) -> bool:
    """The result of a set of containers is that of the one called main."""
    is_its_main = template.name == "main" and template.node.path[:-3] == (*node.path, "containerSet")
    return is_its_main or node.path == template.node.path
