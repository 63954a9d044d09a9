"""`withItems`, `withParam` and `withSequence`, and the outputs that Argo gathers from them."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from perdure.argo.language import cel, tags
from perdure.argo.language.cel import STEPS, Value
from perdure.argo.scopes import Scope
from perdure.argo.source.nodes import Node
from perdure.primitives import values
from perdure.primitives.values import Json

FIELDS: Final = ("withItems", "withParam", "withSequence")

_FORMAT: Final = re.compile(r"(?P<before>[^%]*)%(?P<fill>0?)(?P<width>\d{0,2})(?P<verb>[dxXo])(?P<after>[^%]*)")
_WORTH_LISTING: Final = 20


def is_one(member: Node) -> bool:
    return bool(member["withItems"].value or member["withParam"].value or member["withSequence"])


def items(member: Node, scope: Scope) -> tuple[Json, dict[str, Value]]:
    """The loop's `over`, and the variables of its item."""
    # Argo writes a map with its keys sorted, and Perdure in the order that they have.
    is_read_whole = bool(re.search(r"\{\{(\s*|=[^}]*\W|=)item(?![\w.\[])", str(member.value)))
    if (given := member["withItems"]).value:
        given = given.holding(json.loads(json.dumps(given.value, sort_keys=is_read_whole)))
        return scope.evaluated(given), _variables([each.value for each in given])
    if not member["withParam"].value:
        return _sequence(member["withSequence"].only("count", "start", "end", "format"), scope), {"item": Value("item")}
    if not (written := tags.value_of(member["withParam"], scope)).is_known:
        if is_read_whole and (not written.samples or written.may_match("{")):
            member["withParam"].note('if an item is a map, "item" now has its keys in their order. Argo sorts them.')
        return cel.decoded(written).field, _variables([])
    try:
        listed = values.parse(cel.text(written).constant)
    except values.BadValueError as error:
        raise member["withParam"].refusal(f'"withParam" {error}.') from None
    if is_read_whole and isinstance(listed, list):
        listed = [dict(sorted(each.items())) if isinstance(each, dict) else each for each in listed]
    parsed = member["withParam"].holding(listed)
    return tags.within(parsed, lambda each: cel.escaped(each.text)), _variables([each.value for each in parsed])


def _variables(listed: list[Json]) -> dict[str, Value]:
    item = Value("item", "string" if listed and all(isinstance(each, str) for each in listed) else "dyn")
    found = {"item": replace(item, samples=tuple(map(values.as_text, listed)))}
    maps = [each for each in listed if isinstance(each, dict)]
    for key in {key for each in maps for key in each}:
        samples = tuple(values.as_text(each[key]) for each in maps if key in each)
        found[f"item.{key}"] = replace(item[key], samples=samples)
    return found


def _sequence(sequence: Node, scope: Scope) -> Json:
    if not (layout := _FORMAT.fullmatch(sequence["format"].text_or("%d"))) or "{{" in layout[0]:
        raise sequence["format"].refusal('"format" must have one of %d, %x and %o, and no tag. Add the rest later.')
    start = cel.number(tags.value_of(sequence["start"], scope)) if sequence["start"] else cel.constant(0)
    bound = cel.number(tags.value_of(sequence["end"] or sequence["count"], scope))
    if start.is_known and bound.is_known:
        end = bound.constant if sequence["end"] else start.constant + bound.constant - 1
        step = 1 if start.constant <= end or not sequence["end"] else -1
        if len(numbers := range(start.constant, end + step, step)) <= _WORTH_LISTING:
            return [layout[0] % number for number in numbers]
        count, number = str(len(numbers)), f"{start} {'+' if step > 0 else '-'} n"
    elif sequence["end"]:
        count, number = f"math.abs({bound} - {start:.}) + 1", f"{start} + ({start} <= {bound} ? n : -n)"
    else:
        count, number = bound.source, f"{start} + n"
    digits = Value(
        f"string({number.removeprefix('0 + ')})" if layout["verb"] == "d" else f'"%{layout["verb"]}".format([{number}])'
    )
    if width := int(layout["width"] or 0):
        padding = cel.constant((layout["fill"] or " ") * width)
        digits = Value(f"cel.bind(digits, {digits}, {padding}.substring(math.least(size(digits), {width})) + digits)")
    text = cel.joined([cel.constant(layout["before"]), digits, cel.constant(layout["after"])])
    return Value(f"lists.range({count}).map(n, {text})").field


def gathered(
    loop: str, inner: str, outputs: Mapping[str, Value], is_absent: Value, *, has_gaps: bool
) -> dict[str, Value]:
    """From the outputs of one iteration. Argo has only the iterations that succeeded."""
    every = cel.conditional(is_absent, cel.list_of([]), STEPS[loop]["output"])
    succeeded = Value(f"{every:.}.filter(each, !(each in [null, false]))") if has_gaps else every
    own = STEPS[inner]["output"].source
    of_one = {name: replace(value, source=value.source.replace(own, "each")) for name, value in outputs.items()}

    def listed(each: Value) -> Value:
        return Value(f"{succeeded:.}.map(each, {each})", "list")

    found = {"outputs.result": listed(cel.decoded(of_one["outputs.result"]))} if "outputs.result" in of_one else {}
    parameters = {name: value for name, value in of_one.items() if name.startswith("outputs.parameters.")}
    found["outputs.parameters"] = listed(
        cel.map_of({name.rpartition(".")[2]: each for name, each in parameters.items()})
    )
    for name, value in parameters.items():
        # Argo parses them only if all are objects or lists.
        are_json = 'texts.all(text, text.matches(r"^\\s*[\\[{]") && json.valid(text))'
        found[name] = Value(
            f"cel.bind(texts, {listed(value)}, {are_json} ? texts.map(text, json.decode(text)) : texts)", "list"
        )
    return found
