"""What a container runs: its variables, and its command or its script."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Final

from perdure.argo.code import scripts
from perdure.argo.code.edits import PYTHONS, SHELLS
from perdure.argo.code.scripts import OTHER_INTERPRETERS, RETRIES
from perdure.argo.language import cel, tags
from perdure.argo.language.cel import Value
from perdure.argo.language.tags import Tag
from perdure.argo.scopes import Scope, Step, present
from perdure.argo.source.library import GROUP
from perdure.argo.source.nodes import Node
from perdure.primitives.values import Json
from perdure.spec.kinds.run import code_positions
from perdure.spec.yaml_writer import Commented

_SOURCE_FILE: Final = "/tmp/perdure-source"
_REFERENCE: Final = re.compile(r"(\$\$|\$\([\w.-]+\))")
_FIELDS_OF_A_POD: Final = {
    "metadata.namespace": "workflow.namespace",
    "metadata.labels['workflows.argoproj.io/workflow']": "workflow.name",
}
_NO_ERREXIT: Final = 'As in Argo, the shell has no -e. Remove "command" to stop at the first failure.'


@dataclass(frozen=True, slots=True)
class _Word:
    pieces: list[str | Tag]
    node: Node

    @property
    def value(self) -> Value:
        for tag in (each for each in self.pieces if isinstance(each, Tag)):
            if tag.value is RETRIES or tag.value.source == scripts.ITSELF:
                raise self.node.refusal(f'only a script can read "{tag.name}". Run this command with sh -c.')
        return cel.joined(each.value if isinstance(each, Tag) else cel.constant(each) for each in self.pieces)

    @property
    def text(self) -> str:
        """With a mark for each tag."""
        return "".join(each if isinstance(each, str) else "…" for each in self.pieces)

    @property
    def program(self) -> str:
        return PurePosixPath(self.text).name


class Command:
    def __init__(self, container: Node, scope: Scope) -> None:
        self.env: dict[str, Json] = {}
        self.load: dict[str, Json] = {}
        self._container = container
        self._scope = scope.knowing({"retries": RETRIES})
        self._known: dict[str, Value] = {}
        """The container's own variables, which Kubernetes puts in place of `$(NAME)`."""
        for name, entry in container["env"].by_name().items():
            self._add_a_variable(name, entry.only("name", "value", "valueFrom"))

    def run(self) -> Step:
        command, args = ([*map(self._word, self._container[field])] for field in ("command", "args"))
        for name in set(re.findall(r"\bARGO_[A-Z_]+", str(self._container.value))) - self.env.keys():
            self._container.note(f'Perdure does not set "{name}", which the step seems to read.')
        if source := self._container["source"]:
            return self._of_a_script(command, args, _Word([*tags.split(source, self._scope)], source))
        words = [*command, *args]
        for position in sorted(code_positions([word.text for word in words])):
            code, program = words[position], next(word.program for word in words[:position][::-1] if _interprets(word))
            words[position] = _Word([scripts.without_tags(code.pieces, program, code.node, self.env)], code.node)
        options = [word.text for word in words[1:-1]]
        if (
            command
            and SHELLS.fullmatch(words[0].program)
            and re.fullmatch(r"(-[a-z]+ )*-[a-z]*c[a-z]*", " ".join(options))
        ):
            others = [each for option in options if (each := option.replace("c", "")) != "-"]
            return _script([words[0].text, *others], words[-1].text.lstrip(" "))
        return self._of_words(words, has_a_command=bool(command))

    def _of_words(self, words: list[_Word], *, has_a_command: bool) -> Step:
        values = [word.value for word in words]
        fixed = next((index for index, value in enumerate(values) if not value.is_known), len(values)) * has_a_command
        args = [value.inserted for value in values[fixed:]]
        if has_a_command and not fixed:
            words[0].node.note("a tag names the program, so whoever sets it can run any.")
            return {"script": 'exec "$@"', "args": args}
        return present({"command": [cel.text(value).constant for value in values[:fixed]], "args": args})

    def _of_a_script(self, command: list[_Word], args: list[_Word], source: _Word) -> Step:
        """Argo writes the source to a file, whose path is the command's last argument."""
        words = [*command, *args]
        last = max((index for index, word in enumerate(words) if _interprets(word)), default=None)
        options = " ".join(word.text for word in words[last + 1 :]) if last is not None else ""
        is_code = last is not None and bool(re.fullmatch(r"( ?(-\w*o \w+|-(?!m\b)[-\w=]+))*", options))
        is_fixed = bool(command) and all(word.value.is_known for word in words)
        if not is_code and not (is_fixed and all(isinstance(piece, str) for piece in source.pieces)):
            if last is None and len(source.pieces) > 1:
                source.node.note("the values are pasted into the file, as in Argo. If that is code, pass them in env.")
            self.load[_SOURCE_FILE] = {"text": cel.text(source.value).field, "executable": True}
            return self._of_words([*words, _Word([_SOURCE_FILE], source.node)], has_a_command=bool(command))
        if not is_fixed:
            raise self._container.refusal('the interpreter of a script is written out in "command". Put no tag in it.')
        program = words[last].program if last is not None else ""
        if SHELLS.fullmatch(program) and re.search(r"-\w*c", options):
            named = re.match(r"#!\s*(?:\S*/env\s+)?(\S+)", source.text)
            program = PurePosixPath(named[1]).name if named else program
        script = scripts.without_tags(source.pieces, program, source.node, self.env)
        return _script([cel.text(word.value).constant for word in words], script)

    def _word(self, node: Node) -> _Word:
        pieces = tags.split(node, self._scope)
        return _Word(
            [part for piece in pieces for part in ([piece] if isinstance(piece, Tag) else self._expanded(piece))], node
        )

    def _expanded(self, text: str) -> Iterator[str | Tag]:
        for piece in _REFERENCE.split(text):
            if _REFERENCE.fullmatch(piece) and (name := piece[2:-1]) in self._known:
                yield Tag(name, self._known[name])
            elif self._container["envFrom"].value and re.fullmatch(r"\$\([A-Z_][A-Z\d_]*\)", piece):
                yield Tag(piece[2:-1], Value(scripts.ITSELF))
            else:
                yield "$" if piece == "$$" else piece

    def _add_a_variable(self, name: str, entry: Node) -> None:
        source = entry["valueFrom"]
        if variable := _FIELDS_OF_A_POD.get(source["fieldRef"]["fieldPath"].text_or("")):
            self._known[name] = self._scope(variable, entry)
        elif source.only("secretKeyRef", "configMapKeyRef", "fieldRef", "resourceFieldRef"):
            self.env[name], self._known[name] = self._scope.literal(_reference(source)), Value(scripts.ITSELF)
            return
        else:
            self._known[name] = self._word(entry["value"].holding(entry["value"].text_or(""))).value
        self.env[name] = self._known[name].inserted


def _reference(source: Node) -> Node:
    if field := source["fieldRef"].only("fieldPath", "apiVersion"):
        if GROUP in field["fieldPath"].text:
            raise field.refusal("a step's Pod has none of Argo's labels and annotations. Use a tag, or remove this.")
        return source.holding({"fieldRef": {"fieldPath": field["fieldPath"].text}})
    if field := source["resourceFieldRef"].only("resource", "divisor", "containerName"):
        if field["containerName"].text_or("") not in ("", "main"):
            raise field["containerName"].refusal(
                "a step sees only the resources of its own container. Write the value."
            )
        # The API server gives a divisor of 0 for none.
        divisor = {"divisor": field["divisor"].text} if field["divisor"].text_or("0") != "0" else {}
        return source.holding({"resourceFieldRef": {"resource": field["resource"].text} | divisor})
    return source


def _interprets(word: _Word) -> bool:
    return any(pattern.fullmatch(word.program) for pattern in (SHELLS, PYTHONS, OTHER_INTERPRETERS))


def _script(command: list[str], script: str) -> Step:
    if command in (["sh", "-e"], ["/bin/sh", "-e"]) and not script.startswith("#!"):
        return {"script": script}
    is_lenient = command in (["sh"], ["/bin/sh"]) and re.search(r"[;\n]", script.strip()) and "set -e" not in script
    return {Commented("command", _NO_ERREXIT) if is_lenient else "command": command, "script": script}
