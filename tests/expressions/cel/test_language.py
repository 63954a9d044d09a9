"""Results are compared as JSON text, which tells 1 from 1.0 and from true, and shows the order of keys."""

import json
import random

import pytest

from perdure.expressions.rendering import render
from perdure.expressions.templates import ExpressionError

PARAMS = {
    "owed": {"cy": 3, "ada": 1, "hal": 8, "bob": 2, "Zoe": 0, "éva": 5},
    "n": 2,
    "none": None,
    "huge": 10**30,
    "wide": 2**63 + 5,
    "nul": "a\0b",
    "many": [*range(40), 0.5, "a", None],
}
NAMES = ["Zoe", "ada", "bob", "cy", "hal", "éva"]
NOON = "timestamp('2030-07-04T12:00:00Z')"


async def evaluate(source, **params):
    return (await render({"it": f"${{{{ {source} }}}}"}, {"params": PARAMS | params}))["it"]


MAP_ORDER = [
    ("params.owed.map(k, k)", NAMES),
    ("params.owed.map(k, params.owed[k])", [0, 1, 2, 3, 8, 5]),
    ("params.owed.filter(k, true)", NAMES),
    ("params.owed.map(k, k != 'cy', k)", [name for name in NAMES if name != "cy"]),
    ("params.owed.sortBy(k, 0)", NAMES),
    ("[{'m': params.owed}].map(x, x.m.map(k, k))", [NAMES]),
    ("{'d': 1, 'b': 1, 'e': 1, 'a': 1, 'c': 1}.map(k, k)", ["a", "b", "c", "d", "e"]),
    ("{'a': 0, 10: 0, true: 0, 9u: 0, -1: 0, false: 0, 1: 0}.map(k, k)", [False, True, -1, 1, 9, 10, "a"]),
    ("{'b': 1, 'a': 2, 3: 4}", {"3": 4, "a": 2, "b": 1}),
]
NUMBERS = [
    ("[1 + 2 * 3 - 4, 2 - 3 - 4, -7 / 2, -7 % 2, 7 % -2, 0x1F, --1]", [3, -5, -3, -1, 1, 31, 1]),
    ("[7.0 / 2.0, .5 + 1e1, 3u * 2u, -9223372036854775808]", [3.5, 10.5, 6, -(2**63)]),
    ("[params.n == 2.0, params.n < 2.5, dyn(1) == true, dyn(0) == null]", [True, True, False, False]),
    ("[params.huge > 1, string(params.huge), params.wide + 1u]", [True, str(10**30), 2**63 + 6]),
    ("[int(-1.9), int(' 12 '), uint('7'), double('1e3'), double(2), bool('true')]", [-1, 12, 7, 1000.0, 2.0, True]),
    (
        "[1.0, 0.1, 999999.5, 1e6, -1234567.0, 1e21].map(x, string(x)).join(' ')",
        "1 0.1 999999.5 1e+06 -1.234567e+06 1e+21",
    ),
    ("[[1, 2].sum(), [0.1, 0.2, 0.3].sum(), [1, 0.5].sum(), [].sum(), [true, true].sum()]", [3, 0.6, 1.5, 0, 2]),
    ("[math.greatest(1, 2.5, 2u), math.least([3, -1]), math.abs(-2), math.sign(-0.5)]", [2.5, -1, 2, -1.0]),
    (
        "[math.round(2.5), math.round(-2.5), math.ceil(1.2), math.floor(-1.2), math.sqrt(9)]",
        [3.0, -3.0, 2.0, -2.0, 3.0],
    ),
    (
        "[math.bitAnd(6, 3), math.bitNot(0), math.bitShiftLeft(1, 63), math.bitShiftRight(-1, 60)]",
        [2, -1, -(2**63), 15],
    ),
    ("[int(dyn(true)), math.bitShiftRight(params.wide, 1)]", [1, 2**62 + 2]),
    ("[math.isNaN(0.0 / 0.0), -1.0 / 0.0 < -1e308, math.isFinite(1.0 / 0.0)]", [True, True, False]),
]
STRINGS = [
    ("['hello'.substring(1, 5), 'hello'.substring(5), 'hello'.substring(0, 0)]", ["ello", "", ""]),
    ("['é😀z'.size(), 'é😀z'.indexOf('z'), 'é😀é'.lastIndexOf('é'), 'abab'.lastIndexOf('ab', 1)]", [3, 2, 2, 0]),
    ("['é😀z'.substring(1, 3), 'é😀z'.charAt(1), 'é😀'.reverse(), 'aé'.upperAscii()]", ["😀z", "😀", "😀é", "Aé"]),
    ("['😀', '\\uffff', 'é', 'z', 'Z'].sort()", ["Z", "z", "é", "\uffff", "😀"]),
    ("[params.nul + 'c', size(params.nul), params.nul.matches('a.b$')]", ["a\0bc", 3, True]),
    ("['a,b,c'.split(','), 'a,b,c'.split(',', 2), 'aé'.split('')]", [["a", "b", "c"], ["a", "b,c"], ["a", "é"]]),
    ("['aaa'.replace('a', 'b', 2), 'ab'.replace('', '-'), '\\u00a0 a\\n'.trim()]", ["bba", "-a-b-", "a"]),
    (
        "['ab'.contains('b'), 'ab'.startsWith('b'), 'ab'.endsWith('b'), 'é'.matches('^\\\\pL$')]",
        [True, False, True, True],
    ),
    (r"""['\x41\101\n', r'\n', '''a'b''', strings.quote('a"\t')]""", ["AA\n", "\\n", "a'b", '"a\\"\\t"']),
    (
        r"['a*', '^a', '', '(x)|b'].map(it, regex.replace('aabé', it, '-'))",
        ["-b-é-", "-abé", "-a-a-b-é-", "aa-é"],
    ),
    (r"regex.replace('ab', '(x)|(b)', r'\1\\\2')", "a\\b"),
    ("[b'é\\xff', string(base64.decode('w6k')), base64.encode(bytes('é'))]", ["w6n/", "é", "w6k="]),
    ("'%s %d %.2f %e %x %b %%'.format(['a', 2, 2.5, 1500.0, 255, 5])", "a 2 2.50 1.500000e+03 ff 101 %"),
    ("'%s %s'.format([1234.5678, [null, {'b': 1.0, 'a': true}]])", "1234.5678 [null, {a: true, b: 1}]"),
    ("'%d %d %s %s %s'.format([2.0, 3.14, 1234567.0, 1e21, 1e-7])", f"2 3.14 1234567 {10**21} 0.0000001"),
    ("'%.1f'.format([9007199254740993])", "9007199254740993.0"),
]
LISTS = [
    ("[[1, 2].all(x, x > 1), [1, 2].exists(x, x > 1), [2, 2].exists_one(x, x > 1)]", [False, True, False]),
    ("[1, 2].map(x, [10].map(x, x + 1) + [x])", [[11, 1], [11, 2]]),
    (
        "[[1, 1.0, true, [1], [1u], [true], 'a', 'a'].distinct(), [2, 1.5].sort()]",
        [[1, True, [1], [True], "a"], [1.5, 2]],
    ),
    ("['bb', 'c', 'a'].sortBy(x, size(x))", ["c", "a", "bb"]),
    ("[[1, [2, [3]]].flatten(), [1, [2, [3]]].flatten(9)]", [[1, 2, [3]], [1, 2, 3]]),
    ("lists.range(4).slice(1, 4).reverse()", [3, 2, 1]),
    ("[1.0, 0.5, 'a', null, true, '1', 40, [1]].map(x, x in params.many)", [True] * 4 + [False] * 4),
    ("['ada' in params.owed, dyn(true) in {1: 0}, dyn(1.0) in {1: 0}, dyn(true) in [1]]", [True, False, True, False]),
    ("[{'a': [1]} == {'a': [dyn(1.0)]}, {'a': 1} == {'b': 1}, [1] != [1, 1]]", [True, False, True]),
]
LOGIC = [
    (
        "[1 / 0 == 1 || true, 1 / 0 == 1 && false, [0, 1].exists(x, 1 / x == 1), true ? 1 : 1 / 0]",
        [True, False, True, 1],
    ),
    ("[cel.bind(x, 1 / 0, 5), cel.bind(x, 2, cel.bind(x, x * x, x) + x)]", [5, 6]),
    ("[params.?a.b.c.orValue(1), params.?none.orValue(1), params.?n.orValue(1 / 0)]", [1, None, 2]),
    ("[params.many[?99].or(params.?n).value(), [].first().hasValue(), [1, 2].last().value()]", [2, False, 2]),
    ("[params.?n.optMap(x, x + 1).value(), params.?owed.optFlatMap(x, x.?no).hasValue()]", [3, False]),
    ("[[?params.?a, ?optional.ofNonZeroValue(0), 1], {?'a': params.?a, ?'n': params.?n}]", [[1], {"n": 2}]),
    ("[params.owed[?params.none].orValue(0), true ? 1 : {'a': 1, 'a': 2}.a]", [0, 1]),
    ("[has(params.none), has(params.a), has(params.?a.b)]", [True, False, False]),
    (f"[type(1) == int, type(params.none) == null_type, type({NOON}) == google.protobuf.Timestamp]", [True] * 3),
]
TIMES = [
    ("timestamp('2030-01-01T01:00:00.123456789+01:00')", "2030-01-01T00:00:00.123456789Z"),
    (f"{NOON} + duration('500ms')", "2030-07-04T12:00:00.500000Z"),
    (f"string({NOON} - duration('500ms'))", "2030-07-04T11:59:59.500Z"),
    ("[duration('1ns'), duration('1us'), duration('-1h0.5s')]", ["0.000000001s", "0.000001s", "-3600.5s"]),
    (f"[({NOON} - timestamp(0)).getHours(), int({NOON}), duration('-90m').getHours()]", [530388, 1909396800, -1]),
    (f"[{NOON}.getHours('Europe/Berlin'), {NOON}.getMinutes('-02:30'), {NOON}.getMonth()]", [14, 30, 6]),
    (f"[{NOON}.getDate(), {NOON}.getDayOfMonth(), {NOON}.getDayOfWeek(), {NOON}.getDayOfYear()]", [4, 3, 4, 184]),
]


@pytest.mark.parametrize(("source", "result"), [*MAP_ORDER, *NUMBERS, *STRINGS, *LISTS, *LOGIC, *TIMES], ids=str)
async def test_result(source, result):
    assert json.dumps(await evaluate(source)) == json.dumps(result)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{1: 'a', '1': 'b'}", 'two keys that JSON writes alike, as "1"'),
        ("{'a': 1, 'a': 2}", 'the key "a" twice'),
        ("{'a': params.?n}", "holds an optional"),
        ("type(1)", "is a type"),
        ("9223372036854775807 + 1", "does not fit in 64 bits"),
        ("0u - 1u", "does not fit in a uint"),
        ("int(1e19)", "does not fit"),
        ("params.n % 0", "divide by zero"),
        ("int('1_0')", '"1_0" is not an integer'),
        ("double('٣')", "is not a number"),
        ("params.owed[params.none]", "a value of type null cannot be a key of params.owed"),
        ("params.many[-1]", "has no item -1"),
        ("params.many[dyn(true)]", "params.many is of type list"),
        ("params.owed.adda + 1", 'Did you mean "ada"? If it may be absent, write .?adda.orValue('),
        ("params.many.filter(x, x)", "needs true or false"),
        ("params.n && true", "needs true or false"),
        ("[0, 1].all(x, 1 / x == 1)", "divide by zero"),
        ("params.many.sort()", "cannot be put in order"),
        ("params.many.sum()", "sum() takes numbers"),
        ("params.many.join()", "join() takes strings"),
        ("'abc'.substring(1, 4)", "position 4 is outside a text of size 3"),
        ("'a'.matches('(')", "regular expression is invalid"),
        ("'%s %s'.format([1])", "more clauses"),
        ("string(b'\\xff')", "not UTF-8"),
        (r"regex.replace('a', 'a', r'\1')", "no group"),
        ("base64.decode('a-b_')", "is not base64"),
        ("timestamp('2030-02-30T00:00:00Z')", "is not a timestamp"),
        ("duration('1d')", "is not a duration"),
        (f"{NOON}.getHours('../UTC')", "is not a time zone"),
        ("params.?a.value()", "an optional that has none"),
    ],
    ids=lambda each: each[:30],
)
async def test_error(source, said):
    with pytest.raises(ExpressionError) as caught:
        await evaluate(source)
    assert said in str(caught.value)


async def test_the_order_of_iteration_does_not_depend_on_how_a_map_was_written():
    shuffler, keys = random.Random(1), [f"key{number:03}" for number in range(200)]
    for _ in range(5):
        shuffled = dict.fromkeys(shuffler.sample(keys, len(keys)))
        assert await evaluate("params.it.map(k, k)", it=shuffled) == keys


async def test_filter_map_and_sort_work_on_a_long_list():
    numbers = random.Random(1).sample(range(150_000), 150_000)
    result = await evaluate("params.it.filter(x, x % 4 > 0).map(x, -x).sort()", it=numbers)
    assert result == sorted(-x for x in numbers if x % 4)
