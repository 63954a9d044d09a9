"""The Workflows that templates become, each made once."""

import functools
from collections.abc import Hashable, Mapping
from typing import Final

from perdure.argo.flow import calls, graphs, inputs, members
from perdure.argo.flow.calls import Calls
from perdure.argo.flow.inputs import ARTIFACT, PARAMETER
from perdure.argo.language.cel import TRUE, Value
from perdure.argo.scopes import GLOBAL, Lazy, Scope, Settings, Unit, unused
from perdure.argo.source.library import Library, Resource, Template
from perdure.argo.source.nodes import RefusalError, taking_notes
from perdure.argo.templates import artifacts, policies
from perdure.primitives.values import Json

_BARE_FIELDS: Final = {"entrypoint", "templates"}


class Units:
    """For the conversion of one resource."""

    def __init__(self, library: Library, resource: Resource) -> None:
        self.calls = Calls(self.of)
        self._library = library
        self._resource = resource
        self._made: dict[Hashable, Unit] = {}
        self._refusals: dict[Hashable, RefusalError] = {}

    def of(self, template: Template, caller: Unit | None = None) -> Unit:
        """With a caller it is a copy, which is written beside that."""
        root, home = (caller.root, caller.home) if caller else (None, template.home)
        key = (template.home, template.node.path, home, root is not None)
        if key not in self._made:
            name = self._library.name_for(home, home, home.name)
            if root or not stands_for_its_resource(template):
                name = self._library.name_for(key, home, f"{name}-{template.name}")
            settings = root.settings if root else Settings([template.node.holding({})])
            self._made[key] = unit = Unit(name, home, settings, root)
            unit.may_be_in_a_child = template in self._library.under_recursion
            try:
                (self._fill if home is self._resource else self._fill_for_another)(unit, template)
            except RefusalError as error:
                self._refusals[key] = error
        if key in self._refusals:
            raise self._refusals[key]
        return self._made[key]

    def _fill_for_another(self, unit: Unit, template: Template) -> None:
        """What there is to say about another resource is said about that one."""
        with taking_notes() as notes:
            self._fill(unit, template)
        if refusal := min((note for note in notes if note.is_refusal), default=None):
            raise RefusalError(refusal)

    def _fill(self, unit: Unit, template: Template) -> None:
        given: dict[str, Lazy] = {}
        declared = template.node["inputs"]
        params = {PARAMETER + name: inputs.declaration(each) for name, each in declared["parameters"].by_name().items()}
        for name, artifact in declared["artifacts"].by_name().items():
            if not (artifacts.has_a_source(artifact) or artifact["optional"].is_true):
                params[ARTIFACT + name] = {"type": "file"}
        for variable, declaration in params.items():
            unit.inherited[variable] = name = unused(variable.split(".", 2)[2], unit.params)
            unit.params[name] = declaration
            given[variable] = functools.partial(unit.parameter, name)
        for kind in ("parameters", "artifacts"):
            for name in template.node["outputs"][kind].by_name():
                unit.outputs[f"outputs.{kind}.{name}"] = unused(name, set(unit.outputs.values()))
        scope = inputs.bind(template, given, Scope(self._library, unit, template, before=unit.steps))
        if calls.is_a_group(template):
            graph = graphs.translate(scope, self.calls)
            unit.steps += graph.steps
            unit.fields, outputs = graph.fields, graph.outputs
        else:
            scope = inputs.bind(template, given, scope.for_a_step(unit.name_for_a_step(template.name)))
            work = calls.in_place(scope)
            unit.steps += members.steps_of(work, scope, [], TRUE, may_fail=False)
            outputs = work.outputs
        unit.fields |= output_of(unit, outputs)
        unit.is_finished = True


def output_of(unit: Unit, outputs: Mapping[str, Value]) -> dict[str, Json]:
    """The field `output`, if there are any."""
    for name in outputs:
        if name != "exitCode" and name not in unit.outputs:
            stem = "global-" * name.startswith(GLOBAL) + name.rpartition(".")[2]
            unit.outputs[name] = unused(stem, set(unit.outputs.values()))
    fields = {key: outputs[name].field for name, key in unit.outputs.items() if name in outputs}
    return {"output": fields} if fields else {}


def stands_for_its_resource(template: Template) -> bool:
    """Whether its shared Workflow is all that the resource comes to, and so has the resource's own name."""
    home = template.home
    entry = home.spec["entrypoint"].text_or("") or (len(home.templates) == 1 and next(iter(home.templates)))
    if template.is_inline or template.name != entry:
        return False
    if home.is_of_the_cluster or not home.spec["entrypoint"].value:
        return True
    defaults = [each for each in template.node["inputs"]["parameters"] if inputs.default_of(each) or each["valueFrom"]]
    is_simple = all(map(inputs.has_a_fixed_default, defaults)) and not has_policies(template)
    return is_simple and all(key in _BARE_FIELDS or not each.value for key, each in home.spec.entries().items())


def has_policies(template: Template) -> bool:
    """Those of a group are set by its caller."""
    return calls.is_a_group(template) and any(template.node[field] for field in policies.OF_A_GROUP)
