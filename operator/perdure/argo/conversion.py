"""Converts files. Each, or each item of a List, is converted whole or not at all, and only into what is valid."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from perdure.argo import headings, resources
from perdure.argo.source.library import GROUP, KINDS, Library, Resource
from perdure.argo.source.nodes import Node, Note, taking_notes
from perdure.expressions.templates import ExpressionError
from perdure.primitives import limits
from perdure.primitives.values import Json
from perdure.spec import manifests, yaml_reader, yaml_writer

MOST_BYTES: Final = 64 * limits.MIB
"""Of a file, which may be a whole installation from `kubectl get`."""

_OTHER_KINDS: Final = {"WorkflowEventBinding": 'Give the Workflow a "webhook" trigger in its place.'}
_SENSOR: Final = 'this Sensor starts a workflow of Argo\'s, and is not converted. Have it call a "webhook" trigger.'
_COMMENTS: Final = "the comments of this file, of which this is the first, are dropped. Copy those that still apply."


@dataclass
class Result:
    file: str
    notes: set[Note] = field(default_factory=set)
    manifests: str | None = None
    """None if no workflow in it was converted."""

    @property
    def is_refused(self) -> bool:
        """In whole or in part."""
        return any(note.is_refusal for note in self.notes)


@dataclass
class _Part(Result):
    """What is converted or refused together."""

    name: str = ""
    resources: list[Resource] = field(default_factory=list)

    @property
    def has_a_workflow(self) -> bool:
        return any(each.is_a_workflow for each in self.resources)


async def convert(files: Mapping[str, bytes]) -> list[Result]:
    """By name. A file with no workflow and no note has no result, though a workflow may take settings from it."""
    by_file = {name: _read(name, content) for name, content in files.items()}
    library = Library(resource for parts in by_file.values() for part in parts for resource in part.resources)
    by_file = {
        name: parts for name, parts in by_file.items() if any(each.notes or each.has_a_workflow for each in parts)
    }
    read = [part for parts in by_file.values() for part in parts]
    done = {each.name: each for each in read}
    with_workflows = {each.file for each in read if each.has_a_workflow}
    pending = [each for each in read if each.file in with_workflows and not each.is_refused]
    # A workflow gets a copy of a template that is itself refused, so it is converted again when that is known.
    while pending:
        done |= {each.name: _convert(each, library) for each in pending}
        await _validate(done)
        refused = {name for name, each in done.items() if each.is_refused} - library.refused_parts
        library.refused_parts |= refused
        pending = [each for each in read if library.uses_any(each.name, refused)]
    return [_assembled(name, files[name], [done[each.name] for each in parts]) for name, parts in by_file.items()]


def _read(file: str, content: bytes) -> list[_Part]:
    parts: dict[str, _Part] = {}

    def part(name: str) -> _Part:
        return parts.setdefault(name, _Part(file, name=name))

    try:
        for document in yaml_reader.read(content, MOST_BYTES):
            for node in _unwrapped(Node(document.data, (), document, file)):
                own = part(f"{file}#{len(parts)}" if node.path else file)
                own.resources.append(resource := Resource(node, own.name))
                own.notes.update(_notes_on_another_kind(resource) if resource.is_argos else ())
    except yaml_reader.UnreadableError as error:
        narrow = content.replace(b"\0", b"")
        if GROUP.encode() in narrow and any(kind.encode() in narrow for kind in KINDS):
            is_helms = b"{{-" in content or b".Values" in content
            fix = " If it is a Helm template, import the output of helm template." * is_helms
            for name in parts or [file]:
                part(name).notes.add(Note(file, error.line, f"{error}{fix}", is_refusal=True))
    return [*parts.values()]


def _notes_on_another_kind(resource: Resource) -> Iterator[Note]:
    node, kind = resource.node, resource.kind
    if kind in _OTHER_KINDS:
        yield node.refusal(f"a {kind} cannot be converted. {_OTHER_KINDS[kind]}").note
    if kind == "Sensor" and re.search(r"argoWorkflow|kind\W+Workflow\b", str(node.value)):
        yield Note(node.file, node.line, _SENSOR)


def _unwrapped(node: Node) -> Iterator[Node]:
    if isinstance(node.value, list):
        yield from (inner for item in node for inner in _unwrapped(item))
    elif isinstance(node.value, dict):
        yield from _unwrapped(node["items"]) if isinstance(node["items"].value, list) else [node]


def _convert(read: _Part, library: Library) -> _Part:
    result, written = replace(read, notes=set(read.notes)), list[Json]()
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
        result.manifests = yaml_writer.dump(written)
    return result


def _assembled(file: str, content: bytes, parts: Sequence[_Part]) -> Result:
    result = Result(file)
    for part in parts:
        result.notes |= {_named(note, part) for note in part.notes if note.is_refusal or not part.is_refused}
    if any(part.has_a_workflow and part.manifests for part in parts):
        if line := yaml_reader.first_comment(content):
            result.notes.add(Note(file, line, _COMMENTS))
        heading = [f"Line {note.line} of the original: {note.message}" for note in sorted(result.notes)]
        result.manifests = headings.with_a_heading(
            "---\n".join(filter(None, (each.manifests for each in parts))), heading
        )
    return result


def _named(note: Note, part: _Part) -> Note:
    """A line says little in the output of kubectl."""
    if note.is_refusal and part.name != part.file:
        with taking_notes():
            [item] = part.resources
            name = "/".join(filter(None, (item.namespace, item.name)))
            return replace(note, message=f'{item.kind} "{name}" is left out: {note.message}')
    return note


def _in_its_file(note: Note, resource: Resource) -> Note:
    if note.file == resource.node.file:
        return note
    return replace(
        note, file=resource.node.file, line=resource.node.line, message=f"{note.message} ({note.file}:{note.line})"
    )


async def _validate(parts: dict[str, _Part]) -> None:
    converted = {name: each.manifests.encode() for name, each in parts.items() if each.manifests}
    for finding in await manifests.findings_in(converted, MOST_BYTES):
        if not finding.is_warning:
            part = parts[finding.file]
            first = max(part.resources, key=lambda each: each.is_a_workflow)
            part.notes.add(first.node.refusal(f"its conversion would be invalid: {finding.message}").note)
            part.manifests = None
