"""The steps of a `steps`, `dag` or `containerSet` template."""

import graphlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from perdure.argo.flow import calls, failed_outputs, loops, members
from perdure.argo.flow.calls import Calls
from perdure.argo.flow.depends import Depends
from perdure.argo.flow.members import Member, Place
from perdure.argo.language import cel, tags
from perdure.argo.language.cel import STEPS, TRUE, Value
from perdure.argo.scopes import GLOBAL, Scope, Step, present
from perdure.argo.source.nodes import Node, RefusalError, merged
from perdure.argo.templates import artifacts, pods, policies
from perdure.primitives import limits
from perdure.primitives.problems import suggest
from perdure.primitives.values import Json
from perdure.spec.yaml_writer import Commented


@dataclass(frozen=True, slots=True)
class _Task:
    node: Node
    needs: list[str]
    depends: Depends | None = None


@dataclass(frozen=True, slots=True)
class Graph:
    steps: list[Step]
    fields: dict[str, Json]
    """Those of the Workflow around them."""
    outputs: dict[str, Value]
    exports: dict[str, Mapping[str, Value]]
    """The outputs of each step, in an order in which they can run."""


def translate(scope: Scope, made: Calls) -> Graph:
    template, unit = scope.template.node, scope.unit
    tasks = _tasks_of(scope)
    for field in () if template["containerSet"] else (*policies.TIME_LIMITS, *pods.TEMPLATE_FIELDS):
        if template[field].value and field not in pods.INHERITED:
            template[field].note(f'"{field}" is dropped, since Argo does not apply it to a group either.')
    earlier = _ancestors(tasks, template)
    outlived = _outlived(tasks, earlier)
    tasks, wanted = _targeted(tasks, earlier, outlived, scope)
    handled = {name for each, task in tasks.items() if task.depends for name in outlived[each]}
    names = {name: unit.name_for_a_step(name) for name in tasks}
    at_once, done = policies.seconds(template["parallelism"], scope), dict[str, Member]()
    refusals: dict[str, RefusalError] = {}
    for name in (name for name in earlier if name in tasks):
        task = tasks[name]
        depends = task.depends.condition({each: done[each].phases for each in task.needs}) if task.depends else TRUE
        needs = [end for each in task.needs for end in done[each].ends]
        place = Place(needs, depends, name in handled, at_once, template["failFast"].is_true)
        try:
            fields = [task.node[field] for field in ("when", "arguments", *loops.FIELDS)]
            for producer in outlived[name]:
                failed_outputs.check(tasks[producer].node, fields, task.node["when"], scope)
            within = _after(scope, done, earlier[name]).for_a_step(names[name])
            done[name] = members.translate(task.node, place, within, made)
        except RefusalError as error:
            # What it reads of a task that is refused has no value, which is no fault of its own.
            if not any(calls.reads(task.node, other, "") for other in refusals):
                error.record()
            done[name], refusals[name] = Member.refused(names[name]), error
        for step in done[name].steps if name in wanted else ():
            step["if"] = cel.all_of([wanted[name], step["if"]])
        if len(depends.source) > limits.EXPRESSION_SOURCE_CHARACTERS:
            raise task.node.refusal("the conditions of this DAG are too many for one expression. Split it up.")
    if refusals:
        raise next(iter(refusals.values()))
    for name in (name for name, task in tasks.items() if name in handled or members.continues(task.node)):
        failed_outputs.check(tasks[name].node, [template["outputs"]], None, scope)
    steps = [*(step for name in tasks for step in done[name].steps), *_verdict(tasks, done, handled, scope)]
    exports: dict[str, Mapping[str, Value]] = {names[name]: each.outputs for name, each in done.items()}
    return Graph(steps, _settings(tasks, scope, at_once), _outputs(_after(scope, done, done), done), exports)


def _tasks_of(scope: Scope) -> dict[str, _Task]:
    template = scope.template.node
    found: list[_Task] = []
    for group in template["steps"]:
        previous = [each.node["name"].text for each in found if each.node.path[:-1] == found[-1].node.path[:-1]]
        found += [_Task(step.only(*members.FIELDS), previous) for step in group]
    for task in [*template["dag"].only("tasks", "target", "failFast")["tasks"], *_containers(template)]:
        depends = Depends(task.only(*members.FIELDS, "depends", "dependencies"))
        found.append(_Task(task, depends.tasks, depends))
    tasks = {task.node["name"].text: task for task in found}
    if not found or len(tasks) < len(found):
        raise template.refusal("a template needs steps, and each of them a name of its own.")
    if len(tasks) > limits.STEPS:
        raise template.refusal(f"it has more steps than the limit of {limits.STEPS:,}. Use a loop.")
    for task in found:
        if unknown := next((name for name in task.needs if name not in tasks), None):
            raise task.node.refusal(f'there is no task "{unknown}".{suggest(unknown, tasks)}')
    return tasks


def _containers(template: Node) -> list[Node]:
    """A set of them is a DAG, as long as they share nothing."""
    if not (group := template["containerSet"].only("containers", "volumeMounts")):
        return []
    shares = re.search(r"volumeMounts|localhost|127\.0\.0\.1", str(group.value))
    if shares or template["inputs"]["artifacts"].value or template["outputs"].value:
        fix = "Make them one script, or steps that pass files"
        raise group.refusal(f"these containers share their Pod's files or network. {fix}.")
    group.note("each container of the set now has a Pod of its own.")
    kept = {
        key: each.value for key, each in template.entries().items() if key not in ("containerSet", *policies.OF_A_GROUP)
    }
    given = [
        {"name": name, "value": f"{{{{inputs.parameters.{name}}}}}"}
        for name in template["inputs"]["parameters"].by_name()
    ]

    def task(container: Node) -> Node:
        own = {key: each.value for key, each in container.entries().items() if key != "dependencies"}
        fields = {"name": container["name"].text, "dependencies": container["dependencies"].value}
        return container.holding(
            fields | {"inline": merged(kept, {"container": own}), "arguments": {"parameters": given}}
        )

    return [*map(task, group["containers"])]


def _ancestors(tasks: Mapping[str, _Task], template: Node) -> dict[str, list[str]]:
    """Both the keys and each list are in an order in which they can run."""
    try:
        order = [*graphlib.TopologicalSorter({name: task.needs for name, task in tasks.items()}).static_order()]
    except graphlib.CycleError as error:
        raise template.refusal(f"these tasks depend on each other: {', '.join(error.args[1][1:])}.") from None
    found: dict[str, set[str]] = {}
    for name in order:
        found[name] = set(tasks[name].needs).union(*(found[each] for each in tasks[name].needs))
    return {name: [each for each in order if each in found[name]] for name in order}


def _outlived(tasks: Mapping[str, _Task], earlier: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """For each task, the earlier ones that may have failed when it runs."""
    tolerated = {name for name, task in tasks.items() if members.continues(task.node)}
    guards: dict[str, set[str]] = {}
    for name, before in earlier.items():
        depends = tasks[name].depends
        guards[name] = depends.guards(guards, tolerated) if depends else set(before) - tolerated
    return {name: [each for each in before if each not in guards[name]] for name, before in earlier.items()}


def _targeted(
    tasks: dict[str, _Task], earlier: Mapping[str, list[str]], outlived: Mapping[str, list[str]], scope: Scope
) -> tuple[dict[str, _Task], dict[str, Value]]:
    """The tasks that `target` may call for, and when it does."""
    if not (written := scope.template.node["dag"]["target"]).value:
        return tasks, {}
    if any(not members.continues(tasks[name].node) for names in outlived.values() for name in names):
        raise written.refusal('"target" cannot be combined with tasks that handle failures. Remove it.')
    target = scope.text(written)
    leads_to = {name: [name, *(later for later in tasks if name in earlier[later])] for name in tasks}
    if target.is_known:
        kept = {name: task for name, task in tasks.items() if set(leads_to[name]) & set(target.constant.split())}
        for name in tasks.keys() - kept.keys():
            tasks[name].node.note(f'the task "{name}" is dropped, since "target" never calls for it.')
        return kept, {}
    pattern = '{0} == "" || {0:.}.split(" ").exists(name, name in {1})'
    return tasks, {
        name: Value(pattern.format(target, cel.constant(each)), "bool", cel.OR) for name, each in leads_to.items()
    }


def _after(scope: Scope, done: Mapping[str, Member], earlier: Iterable[str]) -> Scope:
    variables = dict(itertools.chain.from_iterable(done[name].variables(name).items() for name in earlier))
    return replace(scope.knowing(variables), exports=[*scope.exports, *(done[name].outputs for name in earlier)])


def _verdict(tasks: Mapping[str, _Task], done: Mapping[str, Member], handled: set[str], scope: Scope) -> Iterator[Step]:
    """A DAG has failed if a failure reaches one of its last tasks, through tasks that did not run."""
    needed = {name for task in tasks.values() if task.depends for name in task.needs}
    tolerated = {name for name, task in tasks.items() if members.continues(task.node)}
    for name in (name for name in tolerated - needed if tasks[name].depends and tasks[name].needs):
        tasks[name].node["continueOn"].note("this no longer hides the failure of an earlier task, as it did in Argo.")
    culprits = [name for name in tasks if name in handled or name in tolerated & needed]
    reaches_an_end: dict[str, Value] = {}
    for name in reversed([*done]) if culprits else ():
        later = [each for each, task in tasks.items() if name in task.needs]
        through = (cel.all_of([done[each].phases.is_passed_over, reaches_an_end[each]]) for each in later)
        reaches_an_end[name] = cel.any_of(through) if later else TRUE
        if len(reaches_an_end[name].source) > limits.EXPRESSION_SOURCE_CHARACTERS:
            raise tasks[name].node.refusal("the conditions of this DAG are too many for one expression. Split it up.")
    has_failed = cel.any_of(
        cel.all_of([done[name].phases.results["Failed"], reaches_an_end[name]]) for name in culprits
    )
    if has_failed.constant is not False:
        why = Commented("fail", "As in Argo, a failure counts unless a later task has run in spite of it.")
        step = {"name": scope.unit.name_for_a_step("verdict"), "if": has_failed}
        ends = [end for name in done if reaches_an_end[name] is TRUE for end in done[name].ends]
        yield step | {"needs": ends, why: _failures(culprits, tasks, done)}


def _failures(names: Iterable[str], tasks: Mapping[str, _Task], done: Mapping[str, Member]) -> Json:
    """A message that names those of these tasks that have failed."""
    errors = {}
    for name in names:
        errors[name] = error = STEPS[done[name].ends[0]]["error"]
        if loops.is_one(tasks[name].node):
            has_lost_an_item = cel.all_of([cel.relation(error, "==", cel.NULL), done[name].phases.results["Failed"]])
            errors[name] = cel.conditional(has_lost_an_item, cel.constant("an item has failed"), error)
    if len(errors) == 1:
        [(name, error)] = errors.items()
        return f'task "{name}" failed: {error.field}'
    each = """errors.map(name, errors[name] != null, 'task "' + name + '" failed: ' + errors[name]).join("; ")"""
    return Value(f"cel.bind(errors, {cel.map_of(errors)}, {each})").field


def _settings(tasks: Mapping[str, _Task], scope: Scope, at_once: object) -> dict[str, object]:
    template, nodes = scope.template.node, [task.node for task in tasks.values()]
    has_branches = any(len([*group]) > 1 for group in template["steps"]) and not template["failFast"].is_true
    is_patient = has_branches or template["dag"]["failFast"].value is False or any(map(members.has_hooks, nodes))
    why = Commented("failFast", "As in Argo, what runs beside a step that fails is allowed to finish.")
    fields: dict[str, object] = {why: False} if is_patient else {}
    # A loop that runs by itself has the limit already.
    may_overlap = (bool(template["dag"]) and len(nodes) > 1) or any(len([*group]) > 1 for group in template["steps"])
    if at_once and may_overlap:
        if any(calls.is_a_group(scope.library.callee(node, scope.template.home)) for node in nodes):
            template["parallelism"].note(
                '"parallelism" now counts the steps within groups too, so fewer may run at once.'
            )
        fields["parallelism"] = at_once
    return present(fields)


def _outputs(scope: Scope, done: Mapping[str, Member]) -> dict[str, Value]:
    declared, found = scope.template.node["outputs"], dict[str, Value]()
    for name, parameter in declared["parameters"].by_name().items():
        source = parameter.only("name", "value", "valueFrom", "globalName")["valueFrom"].only(
            "parameter", "expression", "default"
        )
        if source["expression"]:
            value = tags.expression(source["expression"], scope)
        else:
            value = tags.value_of(source["parameter"] or parameter["value"], scope)
        value = cel.or_else(cel.text(value), scope.text(source["default"])) if source["default"] else value
        found[f"outputs.parameters.{name}"] = cel.text(value)
    for name, artifact in declared["artifacts"].by_name().items():
        if not (artifact["from"] or artifact["fromExpression"]) or artifact["subPath"]:
            raise artifact.refusal('the artifact of a group is that of one of its steps, whole. Give it only a "from".')
        found[f"outputs.artifacts.{name}"] = artifacts.fetch(artifact, scope)
    if scope.template.node["containerSet"] and "main" in done:
        found |= {name: value for name, value in done["main"].outputs.items() if name == "outputs.result"}
    within = {name for member in done.values() for name in member.outputs if name.startswith(GLOBAL)}
    found |= {name: cel.or_else(scope.latest(name), cel.NULL) for name in sorted(within)}
    return found | calls.exported(scope, found)
