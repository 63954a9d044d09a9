"""`join: noneFailed` and a loop's `failFast: false`, which let work go on where it would otherwise stop."""

from tests.support.builders import flow, job, loop, undo, value, when


def patient(*steps, **fields):
    return loop("each", *steps, count=3, failFast=False, **fields)


async def test_none_failed_runs_after_skips_and_tolerated_failures_but_no_other(rig):
    before = job("skipped", **when("false")), job("tolerated", continueOnFailure=True), job("bad")
    after = (job(f"after-{each['name']}", needs=[each["name"]], join="noneFailed") for each in before)
    run = await rig.begin(flow(*before, *after, failFast=False))
    assert {"after-skipped", "after-tolerated"} == set(await run.work_off("tolerated", "bad")) - {"tolerated", "bad"}


async def test_a_patient_loop_goes_through_every_item_and_then_fails_with_the_first_error(rig):
    run = await rig.begin(flow(patient(job("a"), job("b", needs=["a"]), parallelism=2), job("next", needs=["each"])))
    played = await run.work_off("each[0].a", "each[2].b")
    assert sorted(played) == ["each[0].a", "each[1].a", "each[1].b", "each[2].a", "each[2].b"]
    assert ((await run.detail()).error.startswith('task "each[0].a" failed'), await run.phase()) == (True, "FAILED")
    again = await run.resume()
    assert (await again.work_off(), await again.phase()) == (
        ["each[0].a", "each[0].b", "each[2].b", "next"],
        "SUCCEEDED",
    )


async def test_it_still_tolerates_max_failures(rig):
    run = await rig.begin(flow(patient(job("a"), maxFailures=1)))
    assert (len(await run.work_off("each[0].a")), await run.phase()) == (3, "SUCCEEDED")


async def test_each_of_its_successes_is_undone_once_whether_it_fails_or_is_cancelled(rig):
    spec = flow(patient(job("pay", sideEffects=True, **undo()), job("ship", needs=["pay"])))
    run = await rig.begin(spec)
    undone = [name for name in await run.work_off("each[0].ship") if name.endswith("/undo")]
    assert sorted(undone) == [f"each[{index}].pay/undo" for index in range(3)]

    run = await rig.begin(spec)
    await run.succeed("each[0].pay")
    await run.fail("each[0].ship", reason="NonRetryable")
    await run.cancel()
    assert (await run.work_off(), await run.phase()) == (["each[0].pay/undo"], "CANCELLED")


async def test_an_exit_code_can_be_read_also_in_a_resumed_run(rig):
    codes = value("codes", "${{ [steps.bad.exitCode, steps.good.exitCode] }}", needs=["gate"])
    steps = job("bad", continueOnFailure=True), job("good"), job("gate", needs=["bad", "good"]), codes
    run = await rig.begin(flow(*steps, output="${{ steps.codes.output }}"))
    await run.fail("bad", reason="NonRetryable", exit_code=3)
    await run.work_off("gate")
    await run.discard("bad")
    await (again := await run.retry("gate")).work_off()
    assert (await again.detail()).output == [3, 0]
