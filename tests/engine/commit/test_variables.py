import pytest

from tests.support.builders import flow, http, job, loop, undo, uses

URL, ANSWER = "https://shop.example", {"status": 404, "body": "no"}
TOLERATED = {"continueOnFailure": True}


@pytest.mark.parametrize(
    ("step", "failure", "seen"),
    [
        (job("a"), None, [0, None]),
        (job("a", **TOLERATED), {"exit_code": 3}, [3, None]),
        (http("a", URL), None, [None, ANSWER]),
        (http("a", URL, step=TOLERATED), {"response": ANSWER}, [None, ANSWER]),
    ],
)
async def test_only_a_script_has_an_exit_code_and_only_a_request_a_response(rig, step, failure, seen):
    run = await rig.begin(flow(step, output="${{ steps.a }}"))
    await (run.fail("a", reason="NonRetryable", **failure) if failure else run.succeed("a", ANSWER))
    assert list(map((await run.detail()).output.get, ("exitCode", "response"))) == seen


async def test_a_step_read_whole_has_every_field_and_one_that_was_skipped_has_nulls(rig):
    saves = {"save": {"rows": {"path": "/tmp/a", "optional": True}, "more": "/tmp/b"}}
    run = await rig.begin(
        flow(job("a", **saves), job("never", **{"if": False}), output="${{ [steps.a, steps.never.exitCode] }}")
    )
    await (await run.start("a")).save(1, more=b"x")
    whole, exit_code = (await run.detail()).output
    assert (whole["output"], whole["files"]["rows"], whole["files"]["more"]["size"], exit_code) == (1, None, 1, None)


async def test_an_undo_reads_its_own_iteration_although_that_has_ended(rig):
    body = (job("charge", **undo(input="${{ [index, steps.charge.output] }}")),)
    run = await rig.begin(flow(loop("each", *body, count=1), job("ship", needs=["each"])))
    await run.succeed("each[0].charge", 7)
    await run.fail("ship", reason="NonRetryable")
    assert (await run.start("each[0].charge/undo")).lease.input == [0, 7]


@pytest.mark.parametrize(("fate", "told"), [("fails", ["FAILED", True]), ("is stopped", ["CANCELLED", False])])
async def test_an_undo_in_a_group_is_told_what_has_called_for_it_while_the_run_goes_on(rig, fate, told):
    await rig.define(
        "part",
        flow(job("charge", **undo(input="${{ [run.status, run.error != null] }}")), job("ship", needs=["charge"])),
    )
    run = await rig.begin(flow(loop("each", uses("g", "part"), count=2, parallelism=2, **TOLERATED), job("beside")))
    await run.succeed("each[0].g.charge")
    await run.fail("each[0].g.ship" if fate == "fails" else "each[1].g.charge", reason="NonRetryable")
    assert (await run.start("each[0].g.charge/undo")).lease.input == told


async def test_with_other_parameters_an_undo_in_a_group_keeps_only_what_came_from_its_run_alone(rig):
    declared = {name: {"type": "string"} for name in ("own", "mixed", "given")}
    await rig.define("part", flow(job("charge", **undo(input="${{ params }}")), params=declared))
    given = {"own": "${{ run.name }}", "mixed": "${{ run.name + params.p }}", "given": "${{ params.p }}"}
    run = await rig.begin(
        flow(uses("g", "part", given), job("ship", needs=["g"]), params={"p": {"type": "string"}}), p="1"
    )
    await run.work_off("ship", "g.charge/undo")
    again = await run.retry("g.charge/undo", params={"p": "2"}, keep=["g"])
    assert (await again.start("g.charge/undo")).lease.input == {"own": "run", "mixed": "again2", "given": "2"}
