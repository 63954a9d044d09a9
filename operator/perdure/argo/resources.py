"""The resources of Perdure's that one of Argo's becomes."""

import re
from typing import Final

from perdure.argo import entry
from perdure.argo.flow import tidying, units
from perdure.argo.flow.units import Units
from perdure.argo.language import tags
from perdure.argo.scopes import Unit, present
from perdure.argo.source import labels
from perdure.argo.source.library import SHARED_KINDS, Library, Resource, Template
from perdure.argo.source.nodes import Node
from perdure.primitives.values import Json
from perdure.spec.fields.base import API_VERSION
from perdure.spec.yaml_writer import Commented

_CRON_FIELDS: Final = ("schedule", "schedules", "timezone", "concurrencyPolicy", "startingDeadlineSeconds", "suspend")
_POLICIES: Final = {"Allow": None, "Forbid": "Skip", "Replace": "Replace"}
_ON_TIME_SECONDS: Final = 60
_ARGOS_OWN: Final = re.compile(r"(workflows|cron-?workflows)\.argoproj\.io/|kubectl\.kubernetes\.io/last-applied")
_OF_ITS_DEPLOYER: Final = re.compile(
    r"argocd\.argoproj\.io/(instance|tracking-id|installation-id)|app\.kubernetes\.io/(instance|managed-by)"
    r"|meta\.helm\.sh/.*|helm\.sh/chart|(kustomize|helm)\.toolkit\.fluxcd\.io/name(space)?"
)


def translate(resource: Resource, library: Library) -> list[Json]:
    made, templates = Units(library, resource), resource.templates.values()
    resource.node.only("apiVersion", "kind", "metadata", "spec", "status")
    if (name := library.name_for(resource, resource, resource.name)) != resource.name:
        resource.node["metadata"].note(f'it is now called "{name}", since its own name is taken or is not valid.')
    is_a_library = resource.kind in SHARED_KINDS
    whole = next((each for each in templates if is_a_library and units.stands_for_its_resource(each)), None)
    has_runs = not is_a_library or not (whole or resource.is_of_the_cluster or not resource.spec["entrypoint"].value)
    found: list[Unit] = [entry.translate(resource, library, made)] if has_runs else [made.of(whole)] if whole else []
    uncalled = _uncalled(resource, library)
    if is_a_library:
        found += [made.of(each) for each in templates if each in library.referred_to or each in uncalled]
        for field in resource.spec.only(*entry.FIELDS).entries().values() if not has_runs else ():
            if field.value and field.field not in ("entrypoint", "templates"):
                field.note(f'"{field.field}" is left to the Workflows that use this one, which has no runs of its own.')
    for template in () if is_a_library else uncalled:
        template.node.note(f'the template "{template.name}" is dropped, since nothing calls it.')
    if not found:
        raise resource.spec.refusal("there is no template to convert.")
    made.calls.complete()
    for unit in found:
        found += [each for each in dict.fromkeys(unit.callees) if each.home is resource and each not in found]
    first, *others = dict.fromkeys(found)
    _check_the_volumes(first, resource)
    if resource.kind == "CronWorkflow":
        first.fields |= _schedule(resource.node["spec"], first)
    annotations = resource.node["metadata"]["annotations"]
    first.fields["description"] = annotations["workflows.argoproj.io/description"].text_or("").strip() or None
    return [*map(_workflow, [first, *others]), *filter(None, [resource.kind == "Workflow" and _run(first)])]


def _uncalled(resource: Resource, library: Library) -> list[Template]:
    spec, pending = resource.spec, [*resource.templates.values()]
    calls = [*spec["hooks"].entries().values()]
    names = {spec["entrypoint"].text_or(""), spec["onExit"].text_or("")}
    for template in pending:
        for member in template.members():
            calls += [member, *member["hooks"].entries().values()]
            names.add(member["onExit"].text_or(""))
            pending += [library.callee(member, resource)] if member["inline"] and not member["templateRef"] else []
    names |= {call["template"].text_or("") for call in calls}
    return [template for name, template in resource.templates.items() if name not in names]


def _check_the_volumes(unit: Unit, resource: Resource) -> None:
    for name in sorted(unit.volumes):
        if resource.kind not in SHARED_KINDS:
            raise resource.spec.refusal(f'a step mounts the volume "{name}", which the workflow lacks. Add it.')
        resource.spec.note(f'the volume "{name}" comes from the caller, which gives it in the "pod" beside "uses".')


def _schedule(cron: Node, unit: Unit) -> dict[str, Json]:
    cron.only(*_CRON_FIELDS, "workflowSpec", "workflowMetadata")
    lateness = cron["startingDeadlineSeconds"].value
    deadline = max(lateness if isinstance(lateness, int) else 0, _ON_TIME_SECONDS)
    triggers = []
    for written in [*filter(lambda each: each.value, [cron["schedule"]]), *cron["schedules"]]:
        zone, line = re.findall(r"^(?:(?:CRON_)?TZ=(\S+)\s+)?(.*)", written.text.strip())[0]
        fields = {"cron": line.replace("?", "*"), "timezone": zone or cron["timezone"].text_or("") or None}
        fields[Commented("startingDeadline", "As in Argo, a time that is missed by more than this gets no run.")] = (
            deadline
        )
        triggers.append(present(fields | {"suspend": cron["suspend"].is_true or None}))
    if not triggers:
        raise cron.refusal('"schedules" is missing. Add it.')
    if (policy := cron["concurrencyPolicy"].text_or("") or "Allow") not in _POLICIES:
        raise cron["concurrencyPolicy"].refusal(f'there is no policy "{policy}". Choose from: {", ".join(_POLICIES)}.')
    if _POLICIES[policy] and "concurrency" in unit.fields:
        raise cron["concurrencyPolicy"].refusal('a run takes one lock. Move "synchronization" to the entrypoint.')
    return present({"triggers": triggers, "concurrency": _POLICIES[policy] and {"policy": _POLICIES[policy]}})


def _workflow(unit: Unit) -> Json:
    kind = "ClusterWorkflow" if unit.home.is_of_the_cluster else "Workflow"
    return {
        "apiVersion": API_VERSION,
        "kind": kind,
        "metadata": _metadata(unit, unit.name),
        "spec": tidying.spec_of(unit),
    }


def _metadata(unit: Unit, name: str) -> Json:
    """A Run gets the labels of its Workflow."""
    home = unit.home
    places = [home.node["metadata"], unit.settings["workflowMetadata"].only("labels", "annotations")]
    places += [home.node["spec"]["workflowMetadata"]] * (home.kind == "CronWorkflow")
    fields: dict[str, Json] = {"name": name, "namespace": home.namespace or None}
    for kind in ("labels", "annotations"):
        texts = {
            key: each for place in places for key, each in place[kind].entries().items() if not _ARGOS_OWN.match(key)
        }
        fields[kind] = {key: each.text for key, each in texts.items() if _is_kept(each, kind)}
    return present(fields)


def _is_kept(node: Node, kind: str) -> bool:
    if _OF_ITS_DEPLOYER.fullmatch(node.field) and "workflowMetadata" not in node.path:
        node.note(f'"{node.field}" is dropped, or what deployed the original would take the new resource for its own.')
        return False
    # Argo fills in the tags of what it gives to a run, and leaves those in the description of a resource.
    if tags.are_in(node.text) and (kind == "labels" or "workflowMetadata" in node.path):
        node.note(f'the {kind[:-1]} "{node.field}" is dropped, since it can hold no expression.')
        return False
    return kind != "labels" or labels.is_kept(node, node.text)


def _run(unit: Unit) -> Json:
    """None if applying one would be a mistake."""
    resource = unit.home
    if resource.node["status"]["phase"].value:
        resource.node["status"].note("this workflow has been run already, so no Run is made of it.")
    elif missing := [name for name, param in unit.params.items() if "default" not in param]:
        flags = " ".join(f"-p {name}=…" for name in missing)
        resource.spec.note(
            f'no Run is made, since it needs parameters. Start one with: "perdure submit {unit.name} {flags}".'
        )
    else:
        name = unit.name if resource.node["metadata"]["name"].value else f"{unit.name}-1"
        spec: dict[str, Json] = {Commented("workflow", f"For another run: perdure submit {unit.name}"): unit.name}
        spec |= {"paused": True} if unit.settings["suspend"].is_true else {}
        about = present({"name": name, "namespace": resource.namespace or None})
        return {"apiVersion": API_VERSION, "kind": "Run", "metadata": about, "spec": spec}
    return None
