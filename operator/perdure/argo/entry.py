"""The Workflow that a run begins in. Only that has the parameters, the exit handler and the settings of the whole."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Final

from perdure.argo.flow import calls, graphs, inputs, members, units
from perdure.argo.flow.depends import has_status
from perdure.argo.flow.inputs import ARTIFACT, PARAMETER
from perdure.argo.flow.units import Units
from perdure.argo.language import cel, tags
from perdure.argo.language.cel import RUN, STEPS, TRUE, Value
from perdure.argo.scopes import GLOBAL, Lazy, Scope, Settings, Step, Unit, present, unused
from perdure.argo.source.library import Library, Resource
from perdure.argo.source.nodes import Node
from perdure.argo.templates import artifacts, pods, policies
from perdure.primitives.values import Json
from perdure.spec.fields.pod_merging import amount
from perdure.spec.yaml_writer import Commented

FIELDS: Final = (
    *("entrypoint", "templates", "arguments", "workflowTemplateRef", "workflowMetadata", "onExit", "hooks", "suspend"),
    *("templateDefaults", "retryStrategy", "parallelism", "activeDeadlineSeconds", "synchronization", "ttlStrategy"),
    *("volumeClaimTemplates", "artifactRepositoryRef", *pods.WORKFLOW_FIELDS),
)

_GLOBAL_PARAMETER: Final = "workflow.parameters."
_WENT_WELL: Final = cel.relation(RUN["status"], "==", cel.constant("SUCCEEDED"))


@dataclass(eq=False)
class Entry(Unit):
    """It has no caller to inherit from, and knows the variables of the whole workflow itself."""

    known: dict[str, Lazy] = field(default_factory=dict)

    def inherit(self, variable: str, at: Node) -> Value:
        stem, _, last = variable.rpartition(".")
        if variable in self.known:
            return self.known[variable]()
        if variable in ("workflow.parameters", "workflow.parameters.json"):
            given = {name: each for name, each in self.known.items() if name.startswith(_GLOBAL_PARAMETER)}
            return inputs.as_json({name.removeprefix(_GLOBAL_PARAMETER): each() for name, each in given.items()})
        if variable.startswith(f"{GLOBAL}parameters."):
            at.note(
                f'the global output "{last}" is set only by a step that succeeds. Until then its tag stays as text.'
            )
            return cel.constant(f"{{{{{variable}}}}}")
        if variable.startswith(GLOBAL):
            at.note(f'the global output "{last}" is set only by a step that succeeds. Until then its readers fail.')
            return cel.NULL
        if stem != "workflow.parameters" and not variable.startswith(("workflow.labels.", "workflow.annotations.")):
            raise at.refusal(f'the variable "{variable}" has no value here. Remove it, or pass it as a parameter.')
        # Whoever submits the workflow gives it.
        name = unused(
            last if stem == "workflow.parameters" else variable[9:].replace(".", "-").replace("/", "-"), self.params
        )
        self.declare(variable, name, {"type": "string"})
        return self.parameter(name)

    def declare(self, variable: str, name: str, declaration: Json) -> None:
        self.params[name], self.known[variable] = declaration, functools.partial(self.parameter, name)


def translate(resource: Resource, library: Library, made: Units) -> Entry:
    reference = resource.spec["workflowTemplateRef"].only("name", "clusterScope")
    home = library.target(reference, resource) if reference else resource
    settings = Settings([each.spec.only(*FIELDS) for each in dict.fromkeys([resource, home])])
    entry = Entry(library.name_for(resource, resource, resource.name), resource, settings)
    entry.root = entry
    template = home.template(settings["entrypoint"])
    scope = Scope(library, entry, template, before=entry.steps)
    given = _arguments(entry, scope)
    is_called = reference or template in library.referred_to
    if not is_called and _can_be_written_out(scope):
        graph = graphs.translate(inputs.bind(template, given, scope), made.calls)
        entry.steps += graph.steps
        entry.fields, outputs, exports = graph.fields, graph.outputs, graph.exports
    else:
        within = scope.for_a_step(entry.name_for_a_step(template.name))
        work = made.calls.make(template, given, within, is_by_reference=bool(is_called))
        entry.steps += members.steps_of(work, within, [], TRUE, may_fail=False)
        outputs, exports = work.outputs, {within.step: work.outputs}
    entry.fields |= (
        units.output_of(entry, outputs) | _limits(entry, scope) | _workspace(settings["volumeClaimTemplates"], scope)
    )
    _add_the_hooks(scope, exports, made)
    entry.is_finished = True
    return entry


def _can_be_written_out(scope: Scope) -> bool:
    return calls.is_a_group(scope.template) and not units.has_policies(calls.with_defaults(scope).template)


def _arguments(entry: Entry, scope: Scope) -> dict[str, Lazy]:
    """Declares the parameters. Returns those that are inputs of the entrypoint, which get them by name."""
    settings, declared = entry.settings, scope.template.node["inputs"]
    settings["arguments"].only("parameters", "artifacts")
    own = {name: each for name, each in declared["parameters"].by_name().items() if not _is_computed(each)}
    for name, parameter in (own | settings.named("arguments", "parameters")).items():
        if _is_computed(parameter):
            parameter.note(f'"{name}" is worked out by the run, so it is no longer a parameter.')
            entry.known[_GLOBAL_PARAMETER + name] = functools.cache(
                functools.partial(inputs.value_of, parameter, scope)
            )
        else:
            entry.declare(_GLOBAL_PARAMETER + name, name, inputs.declaration(parameter))
    given = {PARAMETER + name.removeprefix(_GLOBAL_PARAMETER): each for name, each in entry.known.items()}
    passed = settings.named("arguments", "artifacts")
    for name, artifact in declared["artifacts"].by_name().items():
        if name in passed and artifacts.has_a_source(passed[name]):
            given[ARTIFACT + name] = functools.partial(artifacts.fetch, passed[name], scope)
        elif not (artifacts.has_a_source(artifact) or artifact["optional"].is_true):
            entry.declare(ARTIFACT + name, unused(name, entry.params), {"type": "file"})
            given[ARTIFACT + name] = entry.known[ARTIFACT + name]
    account = settings["serviceAccountName"]
    facts = {"mainEntrypoint": settings["entrypoint"], "serviceAccountName": account or account.holding("default")}
    for kind in ("labels", "annotations"):
        written = (entry.home.node["metadata"][kind], settings["workflowMetadata"][kind])
        facts |= {f"{kind}.{key}": each for texts in written for key, each in texts.entries().items()}
    entry.known |= {f"workflow.{name}": functools.partial(scope.text, each) for name, each in facts.items()}
    return given


def _is_computed(parameter: Node) -> bool:
    return not inputs.has_a_fixed_default(parameter) and bool(inputs.default_of(parameter) or parameter["valueFrom"])


def _limits(entry: Entry, scope: Scope) -> dict[str, Json]:
    settings = entry.settings
    at_once = [
        each for each in (policies.seconds(settings["parallelism"], scope), entry.fields.get("parallelism")) if each
    ]
    if len(at_once) > 1 and not all(isinstance(each, int) for each in at_once):
        raise settings["parallelism"].refusal('the entrypoint has a "parallelism" too. Keep the lower one.')
    ages = [policies.seconds(each, scope) or 0 for each in settings["ttlStrategy"].entries().values()]
    if len(set(ages)) > 1 or (ages and not settings["ttlStrategy"]["secondsAfterCompletion"] and len(ages) < 2):
        settings["ttlStrategy"].note("a Run is now deleted after the longest of these times, however it has ended.")
    fields = {
        "timeout": policies.seconds(settings["activeDeadlineSeconds"], scope),
        "parallelism": min(at_once, default=None),
        "concurrency": policies.lock(settings["synchronization"], scope),
        "retention": ages and {"run": max(ages, key=lambda age: age if isinstance(age, int) else 0), "allRuns": True},
    }
    return present(fields)


def _workspace(claims: Node, scope: Scope) -> dict[str, Json]:
    """A run has one claim, in which each of Argo's is a folder."""
    specs = [claim["spec"].only("accessModes", "resources", "storageClassName", "volumeMode") for claim in claims]
    if not specs:
        return {}
    kinds = [
        present({field: scope.literal(spec[field]) for field in ("storageClassName", "accessModes")}) for spec in specs
    ]
    if any(each != kinds[0] for each in kinds):
        raise claims.refusal("a run has one workspace, so its claims need the same class and access modes. Align them.")
    sizes = [str(scope.literal(spec["resources"]["requests"]["storage"])) for spec in specs]
    if len(sizes) == 1:
        return {"workspace": {"size": sizes[0], **kinds[0]}}
    total = f"{round(sum(amount(size) or 0 for size in sizes) / 2**20)}Mi"
    return {"workspace": {Commented("size", "Each claim is now a folder of this one."): total, **kinds[0]}}


def _add_the_hooks(scope: Scope, exports: Mapping[str, Mapping[str, Value]], made: Units) -> None:
    entry, last = scope.unit, list[Step]()
    for name, hook in members.hooks_of(entry.settings["hooks"], entry.settings["onExit"]).items():
        within = scope.for_a_step(entry.name_for_a_step(hook["template"].text_or(name)))
        if members.is_for_the_start(hook):
            entry.steps += members.steps_of(members.call(hook, within, made.calls), within, [], TRUE, may_fail=True)
            continue
        # Any step may have failed, or never have run.
        unsure = [_unless_failed(step, outputs) for step, outputs in exports.items()]
        last += _handler(hook, replace(within, values=_ending(within, hook), exports=unsure), made)
    if last:
        entry.fields[Commented("finallyTimeout", "As in Argo, the exit handler has no time limit.")] = policies.FOR_EVER
        entry.fields["finally"] = last


def _unless_failed(step: str, outputs: Mapping[str, Value]) -> dict[str, Value]:
    has_failed = cel.negation(has_status(step, "SUCCEEDED"))
    return {
        name: replace(each, absent=cel.any_of([has_failed, each.absent or cel.FALSE])) for name, each in outputs.items()
    }


def _handler(hook: Node, scope: Scope, made: Units) -> list[Step]:
    wanted = cel.truth(tags.expression(hook["expression"], scope)) if hook["expression"].value else TRUE
    template = scope.library.callee(hook, scope.template.home)
    inner = inputs.bind(template, inputs.arguments(hook["arguments"], scope), scope)
    is_own = template.home is scope.unit.home and template not in scope.library.referred_to
    if is_own and wanted is TRUE and _can_be_written_out(inner) and not template.node["parallelism"]:
        steps = graphs.translate(inner, made.calls).steps
        return [*scope.before, *steps]
    return members.steps_of(members.call(hook, scope, made.calls), scope, [], wanted, may_fail=False)


def _ending(scope: Scope, hook: Node) -> dict[str, Lazy]:
    def status() -> Value:
        if "Error" in str([each.node.value for each in scope.template.home.templates.values()]):
            hook.note('the status of a run is now "Succeeded" or "Failed", and never "Error".')
        value = cel.conditional(_WENT_WELL, cel.constant("Succeeded"), cel.constant("Failed"))
        return replace(value, cases={"Succeeded": _WENT_WELL, "Failed": cel.negation(_WENT_WELL)})

    def failures() -> Value:
        hook.note('"workflow.failures" now has one entry, whose message names each task that has failed.')
        entry = cel.map_of({"displayName": RUN["name"], "message": RUN["error"], "phase": cel.constant("Failed")})
        # Argo quotes the JSON once more.
        return replace(
            cel.encoded(cel.encoded(cel.conditional(_WENT_WELL, cel.NULL, cel.list_of([entry])))), is_quoted=True
        )

    def duration() -> Value:
        clock = artifacts.add_step(scope, "clock", {"run": {"command": ["date", "+%s"], "output": "stdout"}})
        return Value(f"{STEPS[clock]['output']} - int(timestamp({RUN['startedAt']}))", "int", cel.SUM)

    return {f"workflow.{each.__name__}": functools.cache(each) for each in (status, failures, duration)}
