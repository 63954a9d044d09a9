"""Converts files. Each is converted whole or not at all, and only into what passes validation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Final

from perdure.argo import resources, writing
from perdure.argo.source.library import GROUP, KINDS, Library, Resource
from perdure.argo.source.nodes import Node, Note, taking_notes
from perdure.expressions.templates import ExpressionError
from perdure.primitives import limits
from perdure.primitives.values import Json
from perdure.spec import manifests, yaml_reader

MOST_BYTES: Final = 64 * limits.MIB
"""Of a file, which may be a whole installation from `kubectl get`."""

_OTHER_KINDS: Final = {"WorkflowEventBinding": 'Give the Workflow a "webhook" trigger in its place.'}


@dataclass
class Result:
    file: str
    resources: list[Resource] = field(default_factory=list)
    notes: set[Note] = field(default_factory=set)
    manifests: str | None = None
    """None if it is refused."""

    @property
    def is_argos(self) -> bool:
        return bool(self.notes) or any(each.is_a_workflow for each in self.resources)

    @property
    def is_refused(self) -> bool:
        return any(note.is_refusal for note in self.notes)


async def convert(files: Mapping[str, bytes]) -> list[Result]:
    """By name. A file with no workflow in it has no result, though a workflow may take settings from it."""
    read = [_read(name, content) for name, content in files.items()]
    library = Library(resource for each in read for resource in each.resources)
    results = {each.file: each for each in read if each.is_argos}
    pending = [each for each in read if each.is_argos and not each.is_refused]
    # A workflow gets a copy of a template whose own file is refused, so it is converted again when that is known.
    while pending:
        results |= {each.file: _convert(each, library) for each in pending}
        await _validate(results)
        refused = {name for name, each in results.items() if each.is_refused} - library.refused_files
        library.refused_files |= refused
        pending = [each for each in read if library.uses_any(each.file, refused)]
    return [*results.values()]


def _read(name: str, content: bytes) -> Result:
    result = Result(name)
    try:
        for document in yaml_reader.read(content, MOST_BYTES):
            result.resources += map(Resource, _unwrapped(Node(document.data, (), document, name)))
    except yaml_reader.UnreadableError as error:
        if GROUP.encode() in content.replace(b"\0", b"") and any(
            kind.encode() in content.replace(b"\0", b"") for kind in KINDS
        ):
            fix = " If it is a Helm template, import the output of helm template." * (
                b"{{-" in content or b".Values" in content
            )
            result.notes.add(Note(name, error.line, f"{error}{fix}", is_refusal=True))
    for each in (each for each in result.resources if each.is_argos and each.kind in _OTHER_KINDS):
        result.notes.add(each.node.refusal(f"a {each.kind} cannot be converted. {_OTHER_KINDS[each.kind]}").note)
    return result


def _unwrapped(node: Node) -> Iterator[Node]:
    if isinstance(node.value, list):
        yield from (inner for item in node for inner in _unwrapped(item))
    elif isinstance(node.value, dict):
        yield from _unwrapped(node["items"]) if isinstance(node["items"].value, list) else [node]


def _convert(read: Result, library: Library) -> Result:
    result, written = replace(read, notes=set()), list[Json]()
    for resource in read.resources:
        if not resource.is_a_workflow:
            written.append(resource.node.value)
            continue
        with taking_notes() as notes:
            try:
                written += resources.translate(resource, library)
            except RecursionError:
                raise resource.node.refusal(
                    "a value refers to itself, or the templates are nested too deeply."
                ) from None
            except ExpressionError:
                raise resource.node.refusal(
                    'a field that takes no expression holds "${{". Remove that, or pass the text in env.'
                ) from None
        result.notes |= {_in_its_file(note, resource) for note in notes}
    if not result.is_refused:
        heading = [f"Line {note.line} of the original: {note.message}" for note in sorted(result.notes)]
        result.manifests = writing.dump(written, ["Converted from Argo Workflows by perdure import argo.", *heading])
    return result


def _in_its_file(note: Note, resource: Resource) -> Note:
    if note.file == resource.node.file:
        return note
    return replace(
        note, file=resource.node.file, line=resource.node.line, message=f"{note.message} ({note.file}:{note.line})"
    )


async def _validate(results: dict[str, Result]) -> None:
    converted = {name: each.manifests.encode() for name, each in results.items() if each.manifests}
    for finding in await manifests.findings_in(converted, MOST_BYTES):
        if not finding.is_warning:
            result = results[finding.file]
            line = next(each for each in result.resources if each.is_a_workflow).node.line
            result.notes.add(
                Note(finding.file, line, f"its conversion would be invalid: {finding.message}", is_refusal=True)
            )
            result.manifests = None
