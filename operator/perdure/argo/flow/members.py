"""One step or task of Argo's, with its loop and its hooks, as steps of Perdure's."""

import re
from dataclasses import dataclass, replace
from typing import Final, Self

from perdure.argo.flow import calls, failed_outputs, inputs, loops
from perdure.argo.flow.calls import Calls
from perdure.argo.flow.depends import Phases, has_status
from perdure.argo.language import cel, tags
from perdure.argo.language.cel import FALSE, STEPS, TRUE, Value
from perdure.argo.scopes import GLOBAL, Scope, Step, Work
from perdure.argo.source.nodes import Node
from perdure.primitives import limits
from perdure.spec.yaml_writer import Commented

CALL_FIELDS: Final = ("template", "templateRef", "arguments")
FIELDS: Final = ("name", "inline", "when", "continueOn", "hooks", "onExit", *CALL_FIELDS, *loops.FIELDS)


@dataclass(frozen=True, slots=True)
class Place:
    """What the steps around a member decide for it."""

    needs: list[str]
    depends: Value = TRUE
    is_handled: bool = False
    """Whether a later task deals with its failure."""
    at_once: object = None
    """How many iterations may be under way."""
    fails_fast: bool = False


@dataclass(frozen=True, slots=True)
class Member:
    steps: list[Step]
    """Their `if` is a `Value` still."""
    ends: list[str]
    """Those that the next must wait for."""
    phases: Phases
    outputs: dict[str, Value]

    @classmethod
    def refused(cls, step: str) -> Self:
        """Stands in for one, so that the others can be checked too."""
        return cls([], [], Phases.of(step, depends=TRUE, when=TRUE, may_fail=False, continues=False), {})

    def variables(self, name: str) -> dict[str, Value]:
        return {f"steps.{name}.{key}": value for key, value in (self.outputs | {"status": self.phases.status}).items()}


def continues(member: Node) -> bool:
    tolerated = member["continueOn"].only("failed", "error")
    if tolerated["error"].is_true and not tolerated["failed"].is_true:
        raise tolerated.refusal('Perdure does not tell an error from a failure. Add "failed: true", or remove this.')
    return tolerated["failed"].is_true


def has_hooks(member: Node) -> bool:
    return bool(member["hooks"].value or member["onExit"].value)


def translate(member: Node, place: Place, scope: Scope, made: Calls) -> Member:
    if not loops.is_one(member):
        return _single(member, place, tags.condition(member["when"], scope), scope, made)
    may_fail, name = place.is_handled or continues(member), scope.step
    is_by_item = bool(re.search(r"\{\{[^}]*\bitem\b", member["when"].text_or("")))
    when = TRUE if is_by_item else tags.condition(member["when"], scope)
    over, item = loops.items(member, scope)
    inner_name = scope.unit.name_for_a_step(scope.library.callee(member, scope.template.home).name)
    within = replace(scope.for_a_step(inner_name), is_in_a_loop=True).knowing(item)
    inner_when = tags.condition(member["when"], within) if is_by_item else TRUE
    alone = member.holding(member.value | {"continueOn": None})
    inner = _single(alone, Place([]), inner_when, within, made, reads_as_if_present=True)
    if any(key.startswith(GLOBAL) for key in inner.outputs):
        raise member.refusal("a loop cannot set a global output, since any iteration could be the last. Gather them.")
    output = STEPS[inner_name]["output"]
    has_outputs = any(output.source in value.source for value in inner.outputs.values())
    loop: Step = {"over": over}
    if place.at_once or isinstance(over, list):
        loop["parallelism"] = place.at_once or max(len(over), 1)
    else:
        loop[Commented("parallelism", "As in Argo, all items at once.")] = limits.LOOP_ITEMS
    loop |= {"maxFailures": limits.LOOP_ITEMS} if may_fail else {} if place.fails_fast else {"failFast": False}
    loop["steps"] = inner.steps
    if may_fail:
        told = cel.conditional(inner.phases.is_passed_over, FALSE, output if has_outputs else TRUE)
        loop[Commented("output", "An item that has failed is null.")] = told.field
    elif inner.steps[-1]["name"] != inner_name:
        loop["output"] = output.field
    step = _placed({"name": name, "loop": loop}, place.needs, cel.all_of([place.depends, when]), may_fail=may_fail)
    phases = Phases.of(name, depends=place.depends, when=when, may_fail=may_fail, continues=continues(member))
    is_absent = cel.negation(phases.results["Succeeded"])
    outputs = loops.gathered(name, inner_name, inner.outputs, is_absent, has_gaps=may_fail or is_by_item)
    before = [_placed(each, place.needs, step["if"], may_fail=may_fail) for each in scope.before]
    has_items = bool(scope.template.node["dag"]) and not member["withParam"].value
    phases = phases.of_a_loop(name, may_fail=may_fail, continues=continues(member), skips_by_item=has_items)
    return Member([*before, step], [name], phases, outputs)


def _single(
    member: Node, place: Place, when: Value, scope: Scope, made: Calls, *, reads_as_if_present: bool = False
) -> Member:
    name, may_fail, gate = scope.step, place.is_handled or continues(member), cel.all_of([place.depends, when])
    work = call(member, scope, made, is_in_place=calls.reads(scope.template.node, member["name"].text, "exitCode"))
    phases = Phases.of(name, depends=place.depends, when=when, may_fail=may_fail, continues=continues(member))
    steps = steps_of(work, scope, place.needs, gate, may_fail=may_fail)
    ends = [name, *(each["name"] for each in scope.after)]
    # A hook runs after a failure that would stop any other step.
    as_a_hook_sees_it = Phases.of(name, depends=place.depends, when=when, may_fail=True, continues=False)
    seen = Member([], [], as_a_hook_sees_it, _outputs(work, scope, as_a_hook_sees_it))
    told = scope.knowing(seen.variables(member["name"].text))
    for hook_name, hook in hooks_of(member["hooks"], member["onExit"]).items():
        within = told.for_a_step(scope.unit.name_for_a_step(f"{name}-{hook_name}"))
        if is_for_the_start(hook):
            steps += steps_of(call(hook, within, made), within, place.needs, gate, may_fail=True)
        else:
            failed_outputs.check(member, [hook], hook["expression"], scope)
            has_run = Value(f'{STEPS[name]["status"]} in ["SUCCEEDED", "DEAD"]', "bool", cel.RELATION)
            wanted = cel.truth(tags.expression(hook["expression"], within)) if hook["expression"].value else TRUE
            added = steps_of(call(hook, within, made), within, [*ends], cel.all_of([has_run, wanted]), may_fail=True)
            steps += [each | {"join": "always"} for each in added]
        ends += [within.step, *(each["name"] for each in within.after)]
    return Member(steps, ends, phases, work.outputs if reads_as_if_present else _outputs(work, scope, phases))


def call(node: Node, scope: Scope, made: Calls, *, is_in_place: bool = False) -> Work:
    template = scope.library.callee(node, scope.template.home)
    if node.path[: len(scope.template.node.path)] == scope.template.node.path:
        template = calls.scheduled_within(template, scope)
    given = inputs.arguments(node["arguments"], scope)
    return made.make(template, given, scope, is_by_reference=bool(node["templateRef"]) and not is_in_place)


def steps_of(work: Work, scope: Scope, needs: list[str], gate: Value, *, may_fail: bool) -> list[Step]:
    """The scope's step, between those that fetch for it and send for it."""
    own = [
        _placed(each, needs, gate, may_fail=may_fail) for each in (*scope.before, {"name": scope.step} | work.fields)
    ]
    has_succeeded = has_status(scope.step, "SUCCEEDED") if may_fail or gate.constant is not True else TRUE
    return own + [each | {"if": cel.all_of([has_succeeded, each["if"]])} for each in scope.after]


def hooks_of(hooks: Node, on_exit: Node) -> dict[str, Node]:
    found = {name: hook.only(*CALL_FIELDS, "expression") for name, hook in hooks.entries().items()}
    return found | ({"exit": on_exit.holding({"template": on_exit.text})} if on_exit.value else {})


def is_for_the_start(hook: Node) -> bool:
    """Any other runs at the end, if its expression is true by then."""
    condition = hook["expression"].text_or("")
    if re.search("Running|Pending", condition) and not re.fullmatch(
        r"""\s*\S+status\s*==\s*['"]Running['"]\s*""", condition
    ):
        raise hook["expression"].refusal(
            "a hook runs when its step starts or ends. Test for Running alone, or not at all."
        )
    return "Running" in condition


def _placed(step: Step, needs: list[str], gate: Value, *, may_fail: bool) -> Step:
    return step | {"needs": needs, "if": gate} | ({"continueOnFailure": True} if may_fail else {})


def _outputs(work: Work, scope: Scope, phases: Phases) -> dict[str, Value]:
    """Reading one of a step that has not succeeded is an error, unless something stands in for it."""
    is_absent, found = cel.negation(phases.results["Succeeded"]), dict(work.outputs)
    for name, value in work.outputs.items() if is_absent.constant is not False else ():
        if name != "exitCode":
            source = f"string({value})" if value.source == scope.output.source else value.source
            found[name] = replace(value, source=source, absent=cel.any_of([is_absent, value.absent or FALSE]))
            found[name] = cel.or_else(found[name], work.defaults[name]) if name in work.defaults else found[name]
    return found
