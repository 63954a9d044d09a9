"""Small random damage to bytes, text and JSON that were sound."""

import copy

AWKWARD_TEXTS = (
    *(
        "",
        " ",
        "-",
        ".",
        "..",
        "/",
        "\0",
        "\n",
        "\ud800",
        "é😀",
        "%",
        "%00",
        "'",
        '"',
        "\\",
        "<b>",
        "a" * 300,
        "a" * 70_000,
    ),
    *("0", "-1", "1e999", "NaN", "9" * 30, "null", "[]", "{}", "a=b", "a[0]", "a[0].b", "a/undo", "1s", "9999d"),
    *("${{", "${{ 1 }}", "{{", "{{item}}", "{{=}}", "2030-01-01", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z"),
)
AWKWARD_VALUES = (*AWKWARD_TEXTS, None, True, 0, -1, 1.5, 2**31, 2**63, 1e308, [], [None], [[]], {}, {"": None}, [{}])


def damaged(chance, content, pieces):
    """Of bytes or text. `pieces` are worth putting in."""
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(content))
        end, elsewhere = start + chance.choice([0, 0, 1, 2, 8, 600]), chance.randint(0, len(content))
        piece = chance.choice([content[:0], content[elsewhere : elsewhere + 8], *chance.sample(pieces, 2)])
        content = content[:start] + piece + content[end:]
    return content


def damaged_json(chance, value, pieces=AWKWARD_TEXTS):
    """With one member removed, replaced, swapped for another or, if it is text, damaged."""
    value = copy.deepcopy(value)
    places = [*_places_in(value)]
    if not places:
        return chance.choice(AWKWARD_VALUES)
    (parent, key), (other, its_key) = chance.choice(places), chance.choice(places)
    match chance.randrange(4):
        case 0:
            del parent[key]
        case 1:
            parent[key] = copy.deepcopy(other[its_key])
        case 2 if isinstance(parent[key], str):
            parent[key] = damaged(chance, parent[key], pieces)
        case _:
            parent[key] = copy.deepcopy(chance.choice(AWKWARD_VALUES))
    return value


def _places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places_in(value[key])
