import asyncio
import random
import sys
import threading

import pytest

from perdure.expressions.cel import parser
from perdure.expressions.cel.budget import Budget
from perdure.expressions.cel.library import FUNCTIONS
from perdure.expressions.rendering import render, render_within
from perdure.expressions.templates import ExpressionError
from perdure.expressions.threads import run
from perdure.primitives import limits
from perdure.spec.validation.resources import validate_workflow
from tests.support.builders import flow, value
from tests.support.memory import traced


def data(size):
    ids = [f"k{number}" for number in range(size)]
    return {"rows": [{"id": each, "n": 1} for each in ids], "ids": ids, "table": dict.fromkeys(ids, 1)}


def evaluate(source, params, budget=None):
    return render_within(budget or Budget(), {"it": f"${{{{ {source} }}}}"}, {"params": params})["it"]


def calls(source, params):
    """Counted by the interpreter, so that work which is not charged shows too."""
    made = []
    sys.setprofile(lambda *_: made.append(None))
    try:
        evaluate(source, params)
    finally:
        sys.setprofile(None)
    return len(made)


@pytest.mark.parametrize(
    "source",
    [
        "params.rows.filter(row, row.n > 0)",
        "params.rows.map(row, {'id': row.id})",
        "params.rows.all(row, row.id in params.ids && row.id in params.table)",
        "params.rows.exists_one(row, row.n == size(params.rows))",
        "params.table.map(id, params.table[id]).sum()",
        "params.rows.distinct().sortBy(row, row.id)",
        "params.ids.map(id, [id]).flatten().join(',').split(',')",
    ],
)
def test_ten_times_the_items_take_ten_times_the_work(source):
    evaluate(source, data(1))
    small, large = Budget(), Budget()
    evaluate(source, data(100), small)
    evaluate(source, data(1000), large)
    assert calls(source, data(1000)) < 11 * calls(source, data(100))
    assert large.steps < 13 * small.steps
    assert large.bytes <= 11 * small.bytes


def test_an_expression_is_charged_the_same_whatever_ran_before():
    params, first, second = data(100), Budget(), Budget()
    for budget in (first, second):
        assert evaluate("'k7' in params.ids && 'k7'.matches('^k[0-7]{1,3}$')", params, budget)
    assert (first.steps, first.bytes) == (second.steps, second.bytes)


@pytest.mark.parametrize(
    "condition",
    [f"row.n in {list(range(200))}", f"{dict.fromkeys(range(200), 1)}[row.n] == 1", r"row.id.matches(r'\pL')"],
    ids=("list", "map", "pattern"),
)
def test_a_table_or_pattern_in_a_filter_is_paid_for_once(condition):
    few, many = Budget(), Budget()
    assert evaluate(f"size(params.rows.filter(row, {condition}))", data(10), few) == 10
    assert evaluate(f"size(params.rows.filter(row, {condition}))", data(1010), many) == 1010
    assert many.steps - few.steps < 40 * 1000
    assert many.bytes - few.bytes < 100 * 1000


async def test_asking_a_long_list_again_needs_no_thread():
    params = data(20_000)

    def ask(budget):
        assert evaluate("'k7' in params.ids", params, budget)
        return threading.current_thread()

    assert await run(ask) is not threading.current_thread()
    assert await run(ask) is threading.current_thread()


def test_a_result_shares_nothing_with_the_next():
    evaluate("{'a': [1]}", {})["a"].append(2)
    assert evaluate("{'a': [1]}", {}) == {"a": [1]}


def doubled(start, twice, times, end):
    return f"cel.bind(x, {start}, " + f"cel.bind(x, {twice}, " * times + end + ")" * (times + 1)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("params.ids.all(a, params.ids.all(b, true)) || true", "operations"),
        (doubled("[1]", "[x, x]", 40, "x == x"), "operations"),
        (doubled("[1]", "[x, x]", 40, "x"), "operations"),
        (doubled("[1]", "[x, x]", 40, "[x].distinct()"), "limit of"),
        (doubled("[1]", "[x, x]", 40, "'%s'.format([x])"), "operations"),
        (doubled("[1]", "[x, x]", 40, "x.flatten(40)"), "limit of"),
        (doubled("[1]", "x + x", 40, "size(x)"), "memory"),
        (doubled("'a'", "x + x", 40, "size(x)"), "memory"),
        (doubled("1", "[[[[[x]]]]]", 40, "x == x"), "nested deeper"),
        (doubled("1", "optional.of(optional.of(optional.of(x)))", 40, "x == x"), "nested deeper"),
        ("params.text.replace('a', params.text)", "16,777,216 characters"),
        ("params.ids.map(x, params.text).join()", "16,777,216 characters"),
        ("lists.range(9223372036854775807)", "memory"),
        ("params.text.split('')", "memory"),
        ("params.text.matches('(a|b){999}c')", "operations"),
        ("regex.replace(params.text, '.*z|.', '')", "operations"),
        ("'a'.matches(params.ids.map(x, r'\\pL').join())", "memory"),
    ],
    ids=lambda each: each[-30:],
)
def test_a_runaway_expression_ends_at_a_limit_and_within_its_memory(monkeypatch, source, said):
    monkeypatch.setattr(limits, "EXPRESSION_STEPS", 100_000)
    monkeypatch.setattr(limits, "EXPRESSION_MEMORY_BYTES", 2 * limits.MIB)
    params = data(1000) | {"text": "a" * 100_000}
    with traced() as memory:
        with pytest.raises(ExpressionError, match=said):
            evaluate(source, params)
        assert memory()[1] < 3 * limits.MIB


def test_a_pattern_that_makes_other_engines_backtrack_is_cheap():
    assert evaluate("params.text.matches('^(a+)+$')", {"text": "a" * 10_000 + "b"}) is False


def test_no_arguments_crash_a_function():
    edges = {
        "int": ["0", "-1", "3", "9223372036854775807", "-9223372036854775808", "params.huge", "params.wide"],
        "uint": ["0u", "18446744073709551615u"],
        "double": ["-0.0", "1e308", "-1e308", "(0.0 / 0.0)", "(1.0 / 0.0)"],
        "string": ["''", "'é'", "'%e%f'", "'%d%x'", "'%.9999f'", "'0x1p99'", "'1e999'", "'9h'", "'+14:00'", "'='"],
        "bytes": ["b''", "b'\\xff'"],
        "bool": ["true"],
        "list": ["[]", "[params.huge, 0.5]", "[1e308, 1e308]", "[null, {}]", "[[1], optional.none()]", "['a', 'b']"],
        "map": ["{}", "{true: 1, 2u: null}"],
        "timestamp": ["timestamp('0001-01-01T00:00:00Z')", "timestamp('9999-12-31T23:59:59.999999999Z')"],
        "duration": ["duration('-87660000h')", "duration('1ns')"],
        "optional": ["optional.none()", "optional.of(int)"],
    }
    chooser, anything, results = random.Random(1), [each for kind in edges.values() for each in kind], 0
    for overload in (overload for function in FUNCTIONS.values() for overload in function.overloads for _ in range(12)):
        name, given = (
            overload.function,
            [chooser.choice(edges.get(each.name, anything)) for each in overload.parameters],
        )
        if name.startswith("."):
            source = f"({given[0]}){name}({', '.join(given[1:])})"
        elif len(given) == 2 and (name == "in" or not name[0].isalpha()):
            source = f" {name} ".join(given)
        else:
            source = f"{name}({', '.join(given)})"
        try:
            evaluate(source, {"huge": 10**400, "wide": 2**63})
        except ExpressionError:
            continue
        results += 1
    assert results > 1000


class Work:
    """Spends its steps, and then goes on until it is told to stop."""

    def __init__(self, steps, *, is_endless=False):
        self.steps = steps
        self.may_end = threading.Event()
        self.is_under_way = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        if not is_endless:
            self.may_end.set()

    def __call__(self, budget):
        budget.spend(self.steps)
        self._loop.call_soon_threadsafe(self.is_under_way.set)
        while not self.may_end.wait(0.001):
            budget.spend(1_000)
        return threading.current_thread()


async def test_costly_expressions_run_one_at_a_time_and_hold_up_no_cheaper_one():
    costly = [Work(1_000_000, is_endless=True) for _ in range(5)]
    tasks = [asyncio.create_task(run(costly[0]))]
    await costly[0].is_under_way.wait()
    tasks += [asyncio.create_task(run(each)) for each in costly[1:]]
    await asyncio.sleep(0)
    assert await run(Work(100)) is threading.current_thread()
    assert await run(Work(100_000)) is not threading.current_thread()
    assert [each.is_under_way.is_set() for each in costly] == [True, False, False, False, False]
    for each in costly:
        each.may_end.set()
    await asyncio.gather(*tasks)


@pytest.fixture
def parsing_threads(monkeypatch):
    threads, parse = set(), parser.parse
    monkeypatch.setattr(parser, "parse", lambda source: threads.add(threading.current_thread()) or parse(source))
    return threads


async def test_long_expressions_are_not_parsed_on_the_event_loop(parsing_threads):
    assert await render({"it": "${{ 41" + " + 1" * 2_000 + " }}"}, {}) == {"it": 2041}
    steps = [value(f"s{number}", f"${{{{ {number}{' - 1' * 100} }}}}") for number in range(100)]
    assert not (await validate_workflow(flow(*steps))).problems
    assert parsing_threads
    assert threading.current_thread() not in parsing_threads


async def test_a_cancelled_evaluation_makes_way_for_the_next():
    task = asyncio.create_task(run(endless := Work(1_000_000, is_endless=True)))
    await endless.is_under_way.wait()
    task.cancel()
    async with asyncio.timeout(30):
        await run(Work(1_000_000))
