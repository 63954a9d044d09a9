"""What a step is given, and what becomes of its result. Steps that need nothing of each other share a run."""

import sys
from pathlib import Path

import pytest

from tests.support.builders import flow, from_secret, loop, py, sh

ONCE = {"retry": {"maxAttempts": 1}}


async def failure_of(laptop, step, *others):
    run = await laptop.run(flow(step, defaults={"retry": {"delay": 0}}), *others)
    death = run.journal.one("TASK_DEAD_LETTERED")
    return death["data"]["error"] | {"attempts": death["attempt"]}


async def test_data_arrives_as_that_text_by_every_road(laptop):
    text = '"; touch pwned; echo " ${{ 1 + 1 }} $(HOME) $$ `id` \\n é\n'
    it = "${{ params.text }}"
    steps = (
        sh("env", 'printf "%s." "$TEXT" > "$PERDURE_OUTPUT"', env={"TEXT": it}),
        {"name": "args", "run": {"command": ["printf", "%s."], "args": [it], "output": "stdout"}},
        {"name": "positional", "run": {"script": 'printf "%s." "$1"', "args": [it], "output": "stdout"}},
        sh("input", 'cp "$PERDURE_INPUT" "$PERDURE_OUTPUT"', input=it + "."),
        py("python", "def main(ctx, text): return text + '.'", input={"text": it}),
    )
    run = await laptop.run(flow(*steps, params={"text": {}}), text=text)
    assert [run.journal.output_of(step["name"]) for step in steps] == [text + "."] * 5
    assert not Path("pwned").exists()


async def test_a_script_has_its_shebang_and_the_callers_directory_and_variables(laptop, monkeypatch):
    monkeypatch.setenv("FROM_CALLER", "yes")
    script = '#!/usr/bin/env bash\r\nwords=("$PWD" $FROM_CALLER ${PERDURE_DATABASE_URL-none})\r\necho "${words[@]}"\r\n'
    run = await laptop.run(flow({"name": "a", "run": {"script": script}}))
    assert await run.log() == f"{Path.cwd()} yes none\n"


async def test_python_steps_may_be_async_or_name_a_handler(laptop, tmp_path):
    (tmp_path / "shop.py").write_text("def total(ctx, prices): return sum(prices)")
    run = await laptop.run(
        flow(
            py("async", "async def main(ctx): return [ctx.run, ctx.task, ctx.attempt]"),
            {"name": "handler", "python": {"handler": "shop:total"}, "input": {"prices": [1, 2]}},
        )
    )
    assert (run.journal.output_of("async"), run.journal.output_of("handler")) == (["run", "async", 1], 3)


async def test_an_output_of_a_mebibyte_reaches_the_next_step_whole(laptop):
    run = await laptop.run(
        flow(
            py("a", "def main(ctx): return 'é' * 2**19"),
            py("b", "def main(ctx, it): return it == 'é' * 2**19", input={"it": "${{ steps.a.output }}"}),
        )
    )
    assert run.journal.output_of("b") is True


async def test_a_script_stops_at_its_first_failing_command_and_its_last_line_is_the_error(laptop):
    failure = await failure_of(laptop, sh("a", "echo no such order; (exit 3); echo unreached", retry={"failOn": [3]}))
    assert (failure["message"], failure["exitCode"], failure["attempts"]) == ("exit code 3: no such order", 3, 1)


async def test_an_exception_is_retried_and_its_stack_shows_the_steps_own_lines(laptop):
    failure = await failure_of(laptop, py("a", "def main(ctx):\n  return {}['key']", retry={"maxAttempts": 2}))
    assert (failure["message"], failure["attempts"]) == ("KeyError: 'key'", 2)
    assert "return {}['key']" in failure["stack"]
    assert "perdure_worker" not in failure["stack"]


async def test_what_cannot_succeed_is_tried_once(laptop):
    cases = {
        "card declined": py("a", "from perdure_worker import *\ndef main(ctx): raise NonRetryable('card declined')"),
        "SyntaxError": py("a", "def main(ctx) oops"),
        "cannot be called": py("a", "def main(ctx): pass", input={"extra": 1}),
        "cannot be written as JSON": py("a", "def main(ctx): return {1, 2}"),
        "limit of 4 MiB": py("a", "def main(ctx): return 'x' * 5_000_000"),
        "limit of 64 levels": sh("a", f"echo '{'[' * 70}{']' * 70}' > \"$PERDURE_OUTPUT\""),
        "not UTF-8": sh("a", "printf '\\377' > \"$PERDURE_OUTPUT\""),
        "cannot run no-such-program": {"name": "a", "run": {"command": ["no-such-program"]}},
        "Pass large data in `input`": sh("a", "true", env={"BIG": "x" * 200_000}),
    }
    for said, step in cases.items():
        failure = await failure_of(laptop, step)
        assert (said in failure["message"], failure["attempts"]) == (True, 1), failure


async def test_a_missing_secret_is_named_and_costs_no_attempt(laptop):
    failure = await failure_of(laptop, sh("a", "true", env={"KEY": from_secret("stripe", "key")}))
    assert (failure["message"].startswith('Secret "stripe" not found'), failure["attempts"]) == (True, None)


async def test_logs_are_kept_for_each_attempt(laptop):
    step = sh("a", 'printf "try $PERDURE_ATTEMPT \\377\\0"; test $PERDURE_ATTEMPT = 2', retry={"delay": 0})
    run = await laptop.run(flow(step))
    assert [await run.log("a", attempt) for attempt in (1, 2)] == ["try 1 \ufffd\0", "try 2 \ufffd\0"]


async def test_a_long_log_keeps_its_head_and_tail_and_says_how_much_was_dropped(laptop):
    run = await laptop.run(flow(sh("a", "echo first; yes 123456789 | head -c 12000000; echo last", **ONCE)))
    chunks = await run.chunks()
    kept = "".join(chunk.text for chunk in chunks)
    assert (kept[:6], kept[-5:]) == ("first\n", "last\n")
    assert 4_000_000 < len(kept) < 4_300_000
    assert len(kept) + sum(chunk.dropped for chunk in chunks) == 12_000_011


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("from perdure_worker import *\ndef main(ctx): raise NonRetryable('x' * 9_000_000 + 'the end')", "the end"),
        ("async def pay(): pass\ndef main(ctx): ctx.effect('pay', pay)", "Write: await ctx.effect(…)"),
        ("def main(): pass", "Its first parameter must be ctx"),
    ],
)
async def test_what_can_never_work_is_tried_once_and_says_why(laptop, source, said):
    failure = await failure_of(laptop, py("a", source))
    assert (failure["message"].endswith(said), failure["attempts"]) == (True, 1)


async def test_a_mebibyte_and_hostile_text_reach_the_next_step_as_they_are(laptop):
    text = '"; touch pwned; echo " ${{ 1 + 1 }} $(HOME) $$'
    first = py("a", "def main(ctx, text): return text * 25_000", input={"text": "${{ params.text }}"})
    second = sh("b", 'cat "$PERDURE_INPUT" > "$PERDURE_OUTPUT"; echo "$T"', input="${{ steps.a.output }}")
    each = loop("each", second | {"env": {"T": "${{ item }}"}}, over=["${{ params.text }}"])
    run = await laptop.run(flow(first, each, params={"text": {}}, output="${{ steps.each.output[0] }}"), text=text)
    assert (run.output, await run.log("each[0].b")) == (text * 25_000, f"{text}\n")


@pytest.mark.parametrize(
    ("command", "script", "printed"),
    [
        ([sys.executable, "-u"], "#!/bin/false\nimport sys; print(sys.argv[1:])", "['a b']"),
        (["sh", "-c"], "echo ran", "ran"),
    ],
)
async def test_a_command_is_the_interpreter_of_a_script(laptop, command, script, printed):
    step = {"name": "a", "run": {"command": command, "script": script, "args": ["${{ 'a b' }}"], "output": "stdout"}}
    run = await laptop.run(flow(step, output="${{ steps.a.output }}"))
    assert run.output == printed, run.error
