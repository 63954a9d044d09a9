"""Files of manifests: every resource in them, and every problem with its file and line."""

import contextlib
import os
import pathlib
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, TypeVar

from perdure.primitives import limits
from perdure.primitives.identifiers import RANDOM_CHARACTERS, suffixed
from perdure.primitives.problems import InvalidError, Problem, errors
from perdure.primitives.values import Json, Path
from perdure.spec import linking, yaml_reader
from perdure.spec.fields.base import API_VERSION
from perdure.spec.kinds.uses import Reference
from perdure.spec.labels import inherited_labels, own_labels
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import LibraryEntry, ScenarioSpec
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.envelopes import check_envelope, is_ours, name_of
from perdure.spec.validation.resources import (
    Checked,
    check_arguments,
    check_fit,
    validate_cluster_workflow,
    validate_pool,
    validate_run,
    validate_scenario,
    validate_test,
    validate_workflow,
)
from perdure.spec.validation.workflows import check_references
from perdure.spec.yaml_reader import Document, UnreadableError

_SUFFIXES: Final = (".yaml", ".yml", ".json")
_S = TypeVar("_S")
_Holder = TypeVar("_Holder", RunSpec, ScenarioSpec, TestSpec)


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    file: str
    line: int
    message: str
    is_warning: bool = False

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'warning: ' * self.is_warning}{self.message}"


@dataclass(frozen=True, slots=True)
class _Resource:
    file: str
    document: Document
    path: Path
    body: dict[str, Json]

    def finding(self, problem: Problem) -> Finding:
        return Finding(self.file, self.document.line_of(self.path + problem.path), problem.message, problem.is_warning)

    @property
    def name(self) -> str:
        return name_of(self.body)

    @property
    def namespace(self) -> str:
        about = self.body.get("metadata")
        return str(about.get("namespace") or "") if isinstance(about, dict) else ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.document.line_of(self.path)}"


@dataclass
class Manifests:
    """What a set of files holds. Only resources without errors are listed, each linked to what it uses."""

    workflows: dict[str, WorkflowSpec] = field(default_factory=dict)
    cluster_workflows: dict[str, WorkflowSpec] = field(default_factory=dict)
    runs: dict[str, RunSpec] = field(default_factory=dict)
    scenarios: dict[str, ScenarioSpec] = field(default_factory=dict)
    tests: dict[str, TestSpec] = field(default_factory=dict)
    pools: dict[str, WorkerPoolSpec] = field(default_factory=dict)
    others: list[dict[str, Json]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    library: dict[Reference, WorkflowSpec | None] = field(default_factory=dict)
    """Workflows of both kinds, as `linking.among` takes them."""
    run_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    workflow_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """Those that each Workflow gives to its runs."""

    def labels_of(self, workflow: str | None, run: str = "") -> dict[str, str]:
        return self.workflow_labels.get(workflow or "", {}) | self.run_labels.get(run, {})

    @property
    def are_valid(self) -> bool:
        return all(finding.is_warning for finding in self.findings)

    def check(self) -> None:
        if not self.are_valid:
            raise InvalidError(Problem((), str(finding)) for finding in self.findings if not finding.is_warning)


async def load(
    files: Sequence[pathlib.Path], namespace: str | None = None, *, to_run: bool = False, may_use_others: bool = False
) -> Manifests:
    """Read and validate. Whoever is to run them finds objects by name alone, and may yet supply a Run's parameters.

    With `may_use_others`, a Workflow that is used may be in a cluster instead, and its absence is only a warning.
    If a name is in several namespaces, each is taken by itself, or only `namespace` if that is one of them.
    """
    manifests = Manifests()
    found = [each for file in dict.fromkeys(_expand(files)) for each in _read(file, manifests.findings)]
    if to_run or namespace:
        chosen = _by_namespace(found).get(namespace or "", found)
        return await _check(chosen, manifests, to_run=to_run, may_use_others=may_use_others)
    return await _check_each_namespace(found, manifests, may_use_others=may_use_others)


async def findings_in(files: Mapping[str, bytes], most_bytes: int) -> list[Finding]:
    """Of files that are yet to be written."""
    manifests = Manifests()
    found = [each for name, content in files.items() for each in _parse(name, content, most_bytes, manifests.findings)]
    return (await _check_each_namespace(found, manifests, may_use_others=True)).findings


def _by_namespace(found: Sequence[_Resource]) -> dict[str, Sequence[_Resource]]:
    """Empty unless a name is in several. A resource that names no namespace is in each."""
    if not any(_are_in_two_namespaces(*pair) for pair in _namesakes(found)):
        return {}
    names = sorted({each.namespace for each in found} - {""})
    return {name: [each for each in found if each.namespace in (name, "")] for name in names}


async def _check_each_namespace(found: Sequence[_Resource], whole: Manifests, *, may_use_others: bool) -> Manifests:
    for group in _by_namespace(found).values() or [found]:
        part = await _check(group, Manifests(), to_run=False, may_use_others=may_use_others)
        for name, content in vars(part).items():
            (getattr(whole, name).extend if isinstance(content, list) else getattr(whole, name).update)(content)
    whole.findings = sorted(set(whole.findings))
    return whole


async def _check(found: Sequence[_Resource], manifests: Manifests, *, to_run: bool, may_use_others: bool) -> Manifests:
    ours: dict[tuple[str, str], _Resource] = {}
    if to_run:
        manifests.findings += _ambiguities(found)
    for resource in found:
        if not is_ours(resource.body):
            manifests.others.append(resource.body)
            continue
        problems = await _admit(resource, manifests)
        key = (str(resource.body.get("kind")), resource.name)
        if (first := ours.setdefault(key, resource)) is not resource and _same_object(first, resource):
            problems.append(Problem(("metadata",), f'{key[0]} "{key[1]}" is also at {first.place}.'))
        manifests.findings += map(resource.finding, problems)
    manifests.run_labels = {name: own_labels(ours["Run", name].body) for name in manifests.runs}
    for name, workflow in manifests.workflows.items():
        manifests.workflow_labels[name] = inherited_labels(ours["Workflow", name].body)
        problems = list(check_references(workflow, manifests.workflows, manifests.pools))
        manifests.findings += (ours["Workflow", name].finding(problem.under("spec", "steps")) for problem in problems)
    await _link(manifests, ours, may_use_others=may_use_others)
    for name, run in () if to_run else manifests.runs.items():
        if definition := run.workflow_spec or manifests.workflows.get(run.workflow or ""):
            problems = check_arguments(definition, run.params)
            manifests.findings += (ours["Run", name].finding(problem.under("spec")) for problem in problems)
    trials: dict[str, Mapping[str, ScenarioSpec | TestSpec]] = {
        "Scenario": manifests.scenarios,
        "Test": manifests.tests,
    }
    # On this machine a pool serves one command, and so need not allow chaos.
    pools = {} if to_run and not may_use_others else manifests.pools
    for kind, name, trial in ((kind, *each) for kind, its in trials.items() for each in its.items()):
        definition = trial.workflow_spec or manifests.workflows.get(trial.workflow or "")
        if definition and linking.is_linked(definition):
            problems = check_fit(trial, definition, pools, manifests.workflows)
            manifests.findings += (ours[kind, name].finding(problem.under("spec")) for problem in problems)
    manifests.findings = sorted(set(manifests.findings))
    return manifests


async def _link(manifests: Manifests, ours: dict[tuple[str, str], _Resource], *, may_use_others: bool) -> None:
    definitions = {"Workflow": manifests.workflows, "ClusterWorkflow": manifests.cluster_workflows}
    for kind, name in (key for key in ours if key[0] in definitions):
        manifests.library[Reference(name, kind == "ClusterWorkflow")] = definitions[kind].get(name)

    async def linked(
        spec: WorkflowSpec, resource: _Resource, own: Reference | None, copies: Sequence[LibraryEntry] = ()
    ) -> WorkflowSpec | None:
        try:
            return await linking.link(spec, linking.preferring(copies, linking.among(manifests.library)), own)
        except InvalidError as error:
            is_warning = isinstance(error, linking.IncompleteError) and may_use_others
            where = ("spec",) if own else ("spec", "workflowSpec")
            problems = (replace(problem, is_warning=is_warning).under(*where) for problem in error.problems)
            manifests.findings += map(resource.finding, problems)
            return spec if is_warning else None

    async def link_inline(kind: str, holders: dict[str, _Holder]) -> None:
        for name in [*holders]:
            if (holder := holders[name]).workflow_spec is None:
                continue
            copies = holder.library if isinstance(holder, ScenarioSpec) else ()
            if found := await linked(holder.workflow_spec, ours[kind, name], None, copies):
                holders[name] = holder.model_copy(update={"workflow_spec": found})
            else:
                del holders[name]

    for own, spec in manifests.library.items():
        if found := spec and await linked(spec, ours[own.kind, own.name], own):
            definitions[own.kind][own.name] = found
        else:
            definitions[own.kind].pop(own.name, None)
    await link_inline("Run", manifests.runs)
    await link_inline("Scenario", manifests.scenarios)
    await link_inline("Test", manifests.tests)


def fresh_name(stem: str) -> str:
    """As `generateName` would make one."""
    return suffixed(stem, secrets.token_hex(RANDOM_CHARACTERS)[:RANDOM_CHARACTERS])


def _expand(paths: Sequence[pathlib.Path]) -> Iterator[pathlib.Path]:
    """A folder means the manifests directly in it, and those further down that hold a resource of Perdure's."""
    for path in paths:
        inside = []
        for folder, below, names in os.walk(path):
            below[:] = sorted(name for name in below if not name.startswith("."))
            files = (pathlib.Path(folder, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
            inside += [file for file in files if file.parent == path or _mentions_our_api(file)]
        yield from inside or [path]


def _mentions_our_api(file: pathlib.Path) -> bool:
    with contextlib.suppress(OSError), file.open("rb") as stream:
        return API_VERSION.encode() in stream.read(limits.MANIFEST_BYTES).replace(b"\0", b"")
    return False


def _read(file: pathlib.Path, findings: list[Finding]) -> Iterator[_Resource]:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as stream:
            content = stream.read(limits.MANIFEST_BYTES + 1)
    except OSError as error:
        findings.append(Finding(str(file), 1, f"cannot read the file: {error.strerror}."))
    else:
        yield from _parse(str(file), content, limits.MANIFEST_BYTES, findings)


def _parse(file: str, content: bytes, most_bytes: int, findings: list[Finding]) -> Iterator[_Resource]:
    try:
        for document in yaml_reader.read(content, most_bytes):
            yield from _unwrap(file, document, (), document.data, findings)
    except UnreadableError as error:
        findings.append(Finding(file, error.line, str(error)))


def _unwrap(file: str, document: Document, path: Path, body: Json, findings: list[Finding]) -> Iterator[_Resource]:
    if not isinstance(body, dict) or not (body.get("kind") or is_ours(body)):
        message = "this is not a Kubernetes resource. It needs apiVersion, kind, metadata and spec."
        findings.append(Finding(file, document.line_of(path), message))
    elif isinstance(body.get("items"), list) and (str(body.get("kind")).endswith("List") or not is_ours(body)):
        for index, item in enumerate(body["items"]):
            yield from _unwrap(file, document, (*path, "items", index), item, findings)
    else:
        yield _Resource(file, document, path, body)


def _same_object(one: _Resource, other: _Resource) -> bool:
    metadata = [resource.body.get("metadata") for resource in (one, other)]
    if not all(isinstance(each, dict) and each.get("name") for each in metadata):
        return False
    return len({str(each.get("namespace")) for each in metadata if each}) == 1


def _namesakes(resources: Sequence[_Resource]) -> Iterator[tuple[_Resource, _Resource]]:
    """Objects that a cluster would tell apart by their namespaces, or by the names that it generates."""
    seen: dict[tuple[str, str], _Resource] = {}
    for resource in resources:
        if (kind := str(resource.body.get("kind"))) in ("Secret", "ConfigMap") or is_ours(resource.body):
            first = seen.setdefault((kind, resource.name), resource)
            if first is not resource and not _same_object(first, resource):
                yield first, resource


def _are_in_two_namespaces(one: _Resource, other: _Resource) -> bool:
    return len({one.namespace, other.namespace} - {""}) == 2


def _ambiguities(resources: Sequence[_Resource]) -> Iterator[Finding]:
    for first, other in _namesakes(resources):
        fix = "Give this command only one of them"
        if _are_in_two_namespaces(first, other):
            fix += f", or choose with -n {first.namespace} or -n {other.namespace}"
        message = f'another {other.body["kind"]} "{other.name}" is at {first.place}. {fix}.'
        yield other.finding(Problem(("metadata",), message))


def _in_spec(resource: _Resource) -> Iterator[Problem]:
    """The YAML's own problems, except warnings about parts that Perdure does not read, or that kubectl does not."""
    depth, is_applied = len(resource.path), resource.body.get("kind") != "Test"
    for problem in resource.document.problems:
        inner = problem.path[depth:]
        matters = inner[:1] == ("spec",) and (is_applied or problem.message != yaml_reader.NULL_IS_DROPPED)
        if problem.path[:depth] == resource.path and (matters or not problem.is_warning):
            yield Problem(inner, problem.message, problem.is_warning)


async def _admit(resource: _Resource, manifests: Manifests) -> list[Problem]:
    def keep(checked: Checked[_S], valid: dict[str, _S]) -> list[Problem]:
        problems = [*around, *(problem.under("spec") for problem in checked.problems)]
        if not errors(problems):
            valid[resource.name] = checked.valid()
        return problems

    around = [*check_envelope(resource.body), *_in_spec(resource)]
    raw = resource.body.get("spec") or {}
    match resource.body.get("kind"):
        case "Workflow":
            return keep(await validate_workflow(raw), manifests.workflows)
        case "ClusterWorkflow":
            return keep(await validate_cluster_workflow(raw), manifests.cluster_workflows)
        case "Run":
            return keep(await validate_run(raw), manifests.runs)
        case "Scenario":
            return keep(await validate_scenario(raw), manifests.scenarios)
        case "Test":
            return keep(await validate_test(raw), manifests.tests)
        case "WorkerPool":
            return keep(validate_pool(resource.name, raw), manifests.pools)
    return around
