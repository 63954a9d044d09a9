"""One call of a template. It is written out in place, or it `uses` a Workflow that is made of the template."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Final

from perdure.argo.flow import inputs
from perdure.argo.flow.inputs import ARTIFACT, PARAMETER
from perdure.argo.language import cel
from perdure.argo.language.cel import Value
from perdure.argo.scopes import GLOBAL, Lazy, Scope, Unit, Work, present
from perdure.argo.source.library import SHARED_KINDS, Template
from perdure.argo.source.nodes import Node, merged
from perdure.argo.templates import artifacts, containers, pods, policies, requests, resources
from perdure.expressions.templates import holds_an_expression
from perdure.primitives.values import Json
from perdure.spec.yaml_writer import Commented

_LEAVES: Final[dict[str, Callable[[Scope], Work]]] = {
    "container": containers.translate,
    "script": containers.translate,
    "resource": resources.translate,
    "http": requests.http,
    "suspend": requests.suspend,
}
_GROUPS: Final = ("steps", "dag", "containerSet")
_FIELDS: Final = ("name", "inputs", "outputs", "parallelism", "failFast", *_LEAVES, *_GROUPS)


def kind_of(template: Node) -> str:
    template.only(*_FIELDS, *policies.FIELDS, *pods.TEMPLATE_FIELDS)
    if len(kinds := [kind for kind in (*_LEAVES, *_GROUPS) if template[kind]]) != 1:
        raise (template["data"] or template["plugin"] or template).refusal(
            f"a template needs exactly one of: {', '.join((*_LEAVES, *_GROUPS))}."
        )
    return kinds[0]


def is_a_group(template: Template) -> bool:
    return kind_of(template.node) in _GROUPS


def with_defaults(scope: Scope) -> Scope:
    """The workflow's `templateDefaults` and `retryStrategy` apply to every template, also one of another resource."""
    settings, node = scope.unit.settings, scope.template.node
    other_kinds = {*_LEAVES, *_GROUPS} - {kind_of(node)}
    defaults = {
        key: each.value for key, each in settings["templateDefaults"].entries().items() if key not in other_kinds
    }
    fields = merged(defaults, node.value)
    fields |= {} if "retryStrategy" in fields else {"retryStrategy": settings["retryStrategy"].value}
    kind_of(filled := node.holding(fields))
    return replace(scope, template=replace(scope.template, node=filled))


def in_place(scope: Scope) -> Work:
    """Of a template that does its work itself."""
    written = scope.template.node
    kind = kind_of((scope := with_defaults(scope)).template.node)
    for policy in filter(None, (written[name] for name in policies.FIELDS if kind == "suspend")):
        if policy.field in ("synchronization", "memoize"):
            raise policy.refusal(f'a wait has no "{policy.field}". Put it on a template around this one.')
        policy.note(f'"{policy.field}" is dropped. A wait ends with its signal, or after its "duration".')
    work = _LEAVES[kind](scope)
    own = {} if kind == "suspend" else policies.of(scope, is_a_group=False)
    return replace(work, fields=work.fields | own, outputs=work.outputs | exported(scope, work.outputs))


def exported(scope: Scope, outputs: Mapping[str, Value]) -> dict[str, Value]:
    """Those of a template's outputs that have a `globalName` which anything reads."""
    found = {}
    for kind in ("parameters", "artifacts"):
        for name, output in scope.template.node["outputs"].only("parameters", "artifacts")[kind].by_name().items():
            if (alias := output["globalName"]) and alias.text in scope.library.read_globals:
                found[f"{GLOBAL}{kind}.{alias.text}"] = outputs.get(f"outputs.{kind}.{name}", cel.NULL)
            elif alias:
                alias.note('"globalName" is dropped, since no step reads it. To show a value, put it in "output".')
    return found


@dataclass
class Calls:
    """Those within one conversion."""

    unit_for: Callable[[Template, Unit | None], Unit]
    """With no caller, the Workflow that is shared. With one, a copy for that caller."""
    _made: list[tuple[Unit, Scope, dict[str, Json]]] = field(default_factory=list)

    def make(self, template: Template, given: Mapping[str, Lazy], caller: Scope, *, is_by_reference: bool) -> Work:
        scope, is_group = inputs.bind(template, given, caller), is_a_group(template)
        shared = self._shared(scope, given) if is_group or is_by_reference else None
        if not (shared or is_group):
            return in_place(scope)
        unit = shared or self.unit_for(template, caller.unit)
        for name in (name for name in given if name.startswith(ARTIFACT) and name in scope.values):
            if name not in unit.inherited:
                raise template.node["inputs"].refusal(
                    "a group's artifact is either passed in or not. Give it no default."
                )
        action: dict[str, Json] = {"name": unit.name, **({"cluster": True} if unit.home.is_of_the_cluster else {})}
        params: dict[str, Json] = {}
        self._made.append((unit, scope, params))
        self._pass(unit, scope, params, given)
        caller.unit.callees.append(unit)
        fields = policies.of(with_defaults(scope), is_a_group=True) if is_group else {}
        if unit.is_finished:
            fields = {"uses": action | {"params": params}} | fields | self._pod_for(unit, scope)
        else:
            caller.unit.has_recursion = True
            template.node.note("this template calls itself, and each such call is now a child run, to a depth of 32.")
            fields = {
                Commented("workflow", "A recursive call is a run of its own."): action | {"params": params}
            } | fields
        outputs = {name: _output(name, scope.output[key]) for name, key in unit.outputs.items()}
        return Work(fields, outputs, _defaults(scope))

    def complete(self) -> None:
        """What a recursive Workflow reads is not all known when it calls itself."""
        while sum(self._pass(*call, {}) for call in self._made):
            pass
        for unit, scope, _ in self._made:
            if unit.has_recursion and unit.has_the_workspace and _leads_to(unit, scope.unit):
                why = "a recursive call is a run of its own, which lacks the claims of its caller"
                raise scope.template.node.refusal(f"{why}. Pass artifacts, or use a loop.")

    def _pass(self, unit: Unit, scope: Scope, params: dict[str, Json], given: Mapping[str, Lazy]) -> bool:
        """True if there was anything new to pass."""
        caller, before, declared = scope.unit, len(params), scope.template.node["inputs"]
        for variable, name in [*unit.inherited.items()]:
            own = variable.rpartition(".")[2]
            keeps_its_default = (
                variable.startswith(PARAMETER) and variable not in given and "default" in unit.params[name]
            )
            if name not in params and not keeps_its_default:
                value = scope(variable, scope.template.node)
                if variable.startswith(ARTIFACT):
                    value = artifacts.as_a_file(value, declared["artifacts"].by_name()[own], scope)
                if variable.startswith(PARAMETER) and cel.unquoted(value) != value:
                    what = f'"{own}" gets "workflow.failures", which is JSON within a JSON string'
                    scope.template.node.note(f"{what}. A shell no longer unquotes it, so read it with jq -r.")
                params[name] = cel.text(value).field
        caller.pod_fields |= unit.pod_fields
        caller.has_recursion |= unit.has_recursion
        caller.has_the_workspace |= unit.has_the_workspace
        return len(params) > before

    def _shared(self, scope: Scope, given: Mapping[str, Lazy]) -> Unit | None:
        """None where a shared Workflow cannot be given all that Argo's template would have from this caller."""
        template, caller = scope.template, scope.unit
        home, settings = template.home, caller.settings
        if home.kind not in SHARED_KINDS or template.is_inline:
            return None
        if home.part != caller.home.part and home.part in scope.library.refused_parts:
            _note_a_copy(scope, caller.home.spec, "the original was not converted")
            return None
        if caller.home.is_of_the_cluster and not home.is_of_the_cluster:
            _note_a_copy(scope, caller.home.spec, "a ClusterWorkflow can use nothing in a namespace")
            return None
        if changes := settings["templateDefaults"] or settings["retryStrategy"]:
            _note_a_copy(scope, changes, f'"{changes.field}" applies to it')
            return None
        unit, pod = self.unit_for(template, None), _own_pod(scope)
        overrides = any(
            name.startswith(ARTIFACT) and name in scope.values and name not in unit.inherited for name in given
        )
        lacks_a_token = caller.root and "serviceAccountName" not in pods.of_the_workflow(scope)
        is_tied = unit.has_recursion and caller.root and (pod or unit.volumes)
        if overrides or lacks_a_token or is_tied or holds_an_expression(pod) or unit.pod_fields & pod.keys():
            _note_a_copy(scope, caller.home.spec, "this workflow changes its Pod or its inputs")
            return None
        return unit

    def _pod_for(self, unit: Unit, scope: Scope) -> dict[str, Json]:
        if unit.root:
            scope.unit.volumes |= unit.volumes
            return {}
        return present({"pod": _own_pod(scope) | present({"volumes": pods.volumes(sorted(unit.volumes), scope, {})})})


def _note_a_copy(scope: Scope, at: Node, why: str) -> None:
    template = scope.template
    if template.home is not scope.unit.home:
        what = f'the template "{template.name}" of "{template.home.name}"'
        at.note(f"{what} is copied here, since {why}. A change to the original will not reach the copy.")


def reads(node: Node, member: str, field: str) -> bool:
    return bool(re.search(rf"(steps|tasks)\W+{re.escape(member)}\W+{field}", str(node.value)))


def scheduled_within(template: Template, group: Scope) -> Template:
    """If the group changes it, the result is a copy, which is written out in place."""
    own, defaults = template.node, group.unit.settings["templateDefaults"]
    unset = (name for name in pods.INHERITED if not (own[name].value or defaults[name].value))
    inherited = present({name: group.template.node[name].value for name in unset})
    if not inherited or kind_of(own) not in ("container", "script", "resource"):
        return template
    return replace(template, node=own.holding(own.value | inherited))


def _own_pod(scope: Scope) -> dict[str, Json]:
    return {key: value for key, value in pods.of_the_workflow(scope).items() if pods.AS_IN_ARGO.get(key) != value}


def _leads_to(unit: Unit, other: Unit) -> bool:
    reached = [unit]
    for each in reached:
        reached += [callee for callee in dict.fromkeys(each.callees) if callee not in reached]
    return other in reached


def _output(name: str, value: Value) -> Value:
    return replace(
        value, kind="string", absent=cel.relation(value, "==", cel.NULL) if name.startswith(GLOBAL) else None
    )


def _defaults(scope: Scope) -> dict[str, Value]:
    sources = {name: each["valueFrom"] for name, each in scope.template.node["outputs"]["parameters"].by_name().items()}
    return {
        f"outputs.parameters.{name}": scope.text(each["default"]) for name, each in sources.items() if each["default"]
    }
