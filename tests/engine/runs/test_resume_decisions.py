"""Doubt, staleness, and the decisions that settle them."""

import pytest

from perdure.engine import protocol
from perdure.engine.errors import ConflictError
from perdure.engine.runs import dead_letters
from perdure.engine.workers.tools import Tools
from perdure.primitives.problems import InvalidError
from tests.support.builders import call, finally_, flow, from_secret, job, loop, switch, uses, value, wait, when

SHA = {"params": {"sha": {"default": "old"}, "note": {"default": ""}}}
CHARGED = when('steps.charge.status == "SUCCEEDED"')
NEW = {"sha": "new"}


def pay(name, **fields):
    return job(name, sideEffects=True, **fields)


def reading(step):
    return {"input": f"${{{{ steps.{step}.output }}}}"}


SAGA = flow(
    pay("charge"),
    job("ship", needs=["charge"]),
    **finally_(pay("refund", **when('run.status != "SUCCEEDED" && steps.charge.status == "SUCCEEDED"'))),
)


async def played(rig, spec, *failing):
    run = await rig.begin(spec)
    await run.work_off(*failing)
    return run


async def key_of(run, task, **failure):
    """Play the task, and return what its idempotency keys derive from."""
    worker = await run.start(task)
    key = worker.lease.idempotency_seed
    await (worker.fail(**failure) if failure else worker.succeed())
    return key


async def test_a_task_in_doubt_must_be_named_and_keeps_its_key(rig):
    run = await rig.begin(flow(pay("pay"), job("after", needs=["pay"])))
    key = await key_of(run, "pay", reason="NoAnswer")
    with pytest.raises(ConflictError, match='"pay" is in doubt, its outcome unknown: skip or rerun it'):
        await run.resume()
    with pytest.raises(InvalidError, match="there is no result"):
        await run.resume(keep=["pay"])
    assert await key_of(await run.resume(rerun=["pay"]), "pay") == key


async def test_retrying_a_letter_decides_that_task_and_no_other(rig):
    run = await rig.begin(flow(loop("each", pay("pay"), count=2, parallelism=2)))
    workers = [await run.start("each[0].pay"), await run.start("each[1].pay")]
    await run.cancel()
    for worker in workers:
        await worker.stop()
    letter = (await run.letters())["each[1].pay"].id
    assert await run.undecided(deadLetter=letter) == {"each[0].pay": "doubt"}
    resumed = await run.resume(deadLetter=letter, skip=[{"task": "each[0].pay"}])
    assert await resumed.work_off() == ["each[1].pay"]


async def test_a_skip_of_a_step_is_for_the_iterations_that_failed(rig):
    spec = flow(
        loop("each", pay("pay", input="${{ item }}"), count=4, maxFailures=1), output="${{ steps.each.output }}"
    )
    run = await played(rig, spec, "each[0].pay", "each[2].pay")
    resumed = await run.resume(skip=[{"task": "pay", "output": "by hand"}])
    assert await resumed.work_off() == ["each[3].pay"]
    assert (await resumed.detail()).output == ["by hand", 1, "by hand", 3]


async def test_a_decision_outlasts_a_resume_that_never_got_to_it(rig):
    run = await rig.begin(flow(pay("pay")))
    key = await key_of(run, "pay", reason="NoAnswer")
    second = await run.resume(rerun=["pay"])
    await second.cancel()
    assert await key_of(await second.resume(), "pay") == key


async def test_a_refunded_charge_is_stale_until_it_is_made_again_with_a_fresh_key(rig):
    run = await rig.begin(SAGA)
    first = await key_of(run, "charge")
    assert await run.work_off("ship") == ["ship", "refund"]
    with pytest.raises(ConflictError, match='"charge" is stale, as "refund" in finally may have taken its work back'):
        await run.resume(deadLetter=(await run.letters())["ship"].id)
    second = await run.resume(rerun=["charge"])
    assert await key_of(second, "charge") != first
    assert await second.work_off("ship") == ["ship", "refund"]
    assert await second.undecided() == {"charge": "stale"}
    assert await (await second.resume(keep=["charge"])).work_off() == ["ship"]


@pytest.mark.parametrize(
    ("final", "stale"),
    [
        ([pay("tidy")], {}),
        ([job("tidy", **CHARGED)], {}),
        ([{"name": "tidy", "notify": {"urlFrom": from_secret("chat", "url"), "body": "x"}, **CHARGED}], {}),
        ([pay("tidy", **when('steps.charge.status == "DEAD"'))], {}),
        ([pay("tidy", **CHARGED)], {"charge"}),
        ([value("id", "${{ steps.charge.output }}"), pay("tidy", **reading("id"))], {"charge"}),
        ([pay("tidy", **reading("receipt"))], {"charge", "receipt"}),
        ([loop("tidy", pay("x", **reading("charge")), count=1)], {"charge"}),
        ([call("tidy", "refund", **CHARGED)], {"charge"}),
        ([call("tidy", "look", **CHARGED)], {}),
    ],
)
async def test_only_a_side_effect_of_finally_makes_stale_what_it_builds_on(rig, final, stale):
    await rig.define("refund", flow(pay("x")))
    await rig.define("look", flow(job("x")))
    steps = pay("charge"), value("receipt", "${{ steps.charge.output }}"), job("ship", needs=["receipt"])
    run = await played(rig, flow(*steps, **finally_(*final)), "ship")
    if "workflow" in final[0]:
        await run.child("tidy").work_off()
    assert set(await run.undecided()) == set(stale)


async def test_a_refund_in_doubt_is_settled_and_still_guards_the_next_charge(rig):
    run = await rig.begin(SAGA)
    await run.succeed("charge")
    await run.fail("ship", reason="NonRetryable")
    await run.fail("refund", reason="NoAnswer")
    assert await run.undecided() == {"refund": "doubt", "charge": "stale"}
    second = await run.resume(skip=[{"task": "refund"}], rerun=["charge"])
    assert await second.work_off("ship") == ["charge", "ship", "refund"]


async def test_a_failure_in_finally_alone_repeats_nothing_else(rig):
    spec = flow(pay("book"), **finally_(pay("release", **reading("book")), job("mail")))
    assert await (await (await played(rig, spec, "mail")).resume()).work_off() == ["mail"]


DEPLOY = flow(
    job("lint"),
    job("build", input="${{ params.sha }}"),
    job("test", **reading("build")),
    wait("approve", signal="go", needs=["test"]),
    pay("deploy", needs=["approve", "lint"], **reading("build")),
    output="${{ steps.deploy.output }}",
    **SHA,
)


@pytest.fixture
async def deployment(rig):
    run = await played(rig, DEPLOY)
    await run.signal("go", "ada")
    await run.work_off("deploy")
    return run


async def test_a_changed_parameter_makes_stale_what_read_it_and_every_approval(deployment):
    assert await deployment.undecided(params={"sha": "old"}) == {}
    assert await deployment.undecided(params={"note": "hi"}) == {"approve": "stale"}
    assert list(await deployment.undecided(params=NEW)) == ["build", "test", "approve"]
    assert list(await deployment.undecided(params=NEW, keep=["build"])) == ["test", "approve"]


async def test_a_rerun_takes_its_dependants_along_and_the_wait_drops_its_signal(deployment):
    resumed = await deployment.resume(params=NEW, rerun=["build"])
    assert await resumed.work_off() == ["build", "test"]
    assert (await resumed.statuses())["approve"] == "WAITING"
    await resumed.signal("go", "bob")
    assert (await resumed.work_off(), (await resumed.detail()).output) == (["deploy"], "new")


async def test_keep_ends_the_spread_of_a_rerun(deployment):
    resumed = await deployment.resume(params=NEW, rerun=["build"], keep=["approve"])
    assert (await resumed.work_off(), (await resumed.detail()).output) == (["build", "test", "deploy"], "new")


async def test_an_approval_that_came_early_is_as_stale_as_one_that_was_taken(rig):
    run = await rig.begin(DEPLOY)
    await run.signal("go", "ada")
    await run.work_off("test")
    assert await run.undecided(params={"note": "hi"}) == {"approve": "stale"}
    resumed = await run.resume(params=NEW, rerun=["build"])
    await resumed.work_off()
    assert (await resumed.statuses())["approve"] == "WAITING"


async def test_a_callback_outlasts_the_retry_of_the_charge_that_caused_it(rig):
    run = await rig.begin(flow(pay("charge"), wait("paid", signal="paid", needs=["charge"])))
    await run.signal("paid")
    await run.fail("charge", reason="NoAnswer")
    resumed = await run.resume(rerun=["charge"])
    await resumed.work_off()
    assert await resumed.phase() == "SUCCEEDED"


@pytest.mark.parametrize(
    ("step", "stale"),
    [
        (job("x", env={"A": "${{ params.sha }}"}), ["x"]),
        (job("x", input="${{ params }}"), ["x"]),
        (job("x", **when('params.sha == "new"')), ["x"]),
        (job("x", needs=["which.old"]), ["x"]),
        (job("x", needs=["which"]), []),
        (loop("x", job("y"), over=["${{ params.sha }}"]), ["x"]),
        (loop("x", job("y"), count=1, output="${{ params.sha }}"), ["x"]),
        (loop("x", job("y", input="${{ params.sha }}"), job("z"), count=3), ["x.y"]),
    ],
)
async def test_a_parameter_is_followed_through_every_field(rig, step, stale):
    which = switch("which", old='${{ params.sha == "old" }}')
    run = await played(
        rig, flow(which, step, job("last", needs=["x"], join="any"), job("bad"), **SHA) | {"parallelism": 1}, "bad"
    )
    assert [task for task in await run.undecided(params=NEW) if task != "which"] == stale


async def test_effects_of_a_failed_task_are_stale_under_a_changed_parameter(rig):
    run = await rig.begin(flow(job("a", input="${{ params.sha }}"), **SHA))
    worker = await run.start("a")
    await worker.begin_effect("build")
    await worker.record_effect("build", "old")
    await worker.fail("NonRetryable")
    assert await run.undecided(params=NEW) == {"a": "stale"}
    worker = await (await run.resume(params=NEW, rerun=["a"])).start("a")
    assert (await worker.begin_effect("build")).verdict == "perform"


BATCH = flow(
    job("load"),
    loop("each", pay("a", needs=["load"]), job("b", **reading("a")), job("c"), count=2),
    job("report", **reading("each")),
    job("apart"),
    parallelism=1,
    **finally_(job("tidy")),
)


@pytest.mark.parametrize(
    ("decisions", "again"),
    [
        ({"rerun": ["report"]}, "report"),
        ({"rerun": ["each[1].a"]}, "each[1].a each[1].b report"),
        ({"rerun": ["b"]}, "each[0].b each[1].b report"),
        ({"rerun": ["each[0]"]}, "each[0].a each[0].b each[0].c report"),
        ({"rerun": ["each"], "keep": ["a", "each[0]", "report"]}, "each[1].b each[1].c"),
        ({"rerun": ["load"]}, "load each[0].a each[0].b each[1].a each[1].b report"),
        ({"rerun": ["load"], "keep": ["each"]}, "load"),
    ],
)
async def test_a_run_that_succeeded_is_rerun_from_any_task(rig, decisions, again):
    run = await played(rig, BATCH)
    resumed = await run.resume(**decisions)
    assert (await resumed.work_off(), await resumed.phase()) == ([*again.split(), "tidy"], "SUCCEEDED")
    with pytest.raises(ConflictError, match='already resumed, as run "again"'):
        await run.resume(**decisions)


async def test_a_rerun_holds_through_a_resume_that_is_cancelled(rig):
    second = await (await played(rig, BATCH)).resume(rerun=["each.b"])
    await second.succeed("each[0].b")
    await second.cancel()
    await second.work_off()
    assert await (await second.resume()).work_off() == ["each[1].b", "report", "tidy"]


async def test_a_loop_takes_new_items_from_a_step_that_is_rerun(rig):
    spec = flow(job("list"), loop("each", job("x", input="${{ item }}"), over="${{ steps.list.output }}"))
    run = await rig.begin(spec | {"output": "${{ steps.each.output }}"})
    await run.succeed("list", [1, 2])
    await run.work_off()
    with pytest.raises(InvalidError, match='"each" starts over'):
        await run.resume(rerun=["list"], keep=["each[0].x"])
    resumed = await run.resume(rerun=["list"])
    await resumed.succeed("list", [7])
    assert (await resumed.work_off(), (await resumed.detail()).output) == (["each[0].x"], [7])


@pytest.mark.parametrize("answers", [[True], [False, False, False, True]])
async def test_until_is_asked_again_when_what_it_reads_is_rerun(rig, answers):
    run = await rig.begin(
        flow(loop("poll", job("x"), count=9, until="${{ steps.x.output }}"), output="${{ steps.poll.output }}")
    )
    for index, answer in enumerate([False, True]):
        await run.succeed(f"poll[{index}].x", answer)
    resumed = await run.resume(rerun=["x"])
    for index, answer in enumerate(answers):
        await resumed.succeed(f"poll[{index}].x", answer)
    assert (await resumed.detail()).output == answers


async def test_rerunning_a_loop_keeps_the_keys_of_what_is_in_doubt(rig):
    run = await rig.begin(flow(loop("each", pay("x"), count=2)))
    done, doubtful = await key_of(run, "each[0].x"), await key_of(run, "each[1].x", reason="NoAnswer")
    resumed = await run.resume(rerun=["each"])
    assert (await key_of(resumed, "each[0].x") == done, await key_of(resumed, "each[1].x")) == (False, doubtful)


async def test_a_rerun_does_not_decide_a_doubt_further_down(rig):
    run = await rig.begin(flow(job("a"), pay("b", **reading("a"))))
    await run.succeed("a", "old")
    key = await key_of(run, "b", reason="NoAnswer")
    assert await run.undecided(rerun=["a"]) == {"b": "doubt"}
    resumed = await run.resume(rerun=["a", "b"])
    await resumed.succeed("a", "new")
    lease = (await resumed.start("b")).lease
    assert (lease.input, lease.idempotency_seed) == ("new", key)


async def test_a_discarded_task_runs_only_when_it_is_named(rig):
    run = await played(rig, flow(job("a"), job("b", needs=["a"], continueOnFailure=True)), "b")
    await dead_letters.discard_letter(rig.engine.db, run.tenant, (await run.letters())["b"].id, "ann")
    second = await run.resume(rerun=["a"])
    assert await second.work_off() == ["a"]
    assert await (await second.resume(rerun=["b"])).work_off() == ["b"]


async def test_a_rerun_does_not_take_its_output_from_the_cache(rig):
    assert await (await (await played(rig, flow(job("a", cache={})))).resume(rerun=["a"])).work_off() == ["a"]


async def test_a_resumed_run_keeps_the_time_that_it_was_scheduled_for(rig):
    run = await played(rig, flow(job("a"), output="${{ run.scheduledAt }}"))
    rig.be_down_for(86_400)
    resumed = await run.resume(rerun=["a"])
    await resumed.work_off()
    assert (await resumed.detail()).output == (await run.detail()).output


async def test_rerunning_all_that_could_leave_files_gets_a_workspace_of_its_own(rig):
    run = await played(rig, flow(job("a"), job("b", needs=["a"]), workspace={}))
    second = await run.resume(rerun=["b"])
    assert rig.launched[-1].first_run == run.uid
    await second.work_off()
    third = await second.resume(rerun=["a"])
    assert rig.launched[-1].first_run == third.uid


@pytest.mark.parametrize(
    ("decisions", "said"),
    [
        ({"rerun": ["reprot"]}, 'Did you mean "report"'),
        ({"rerun": ["each[7].a"]}, "has no such task"),
        ({"rerun": ["load[0]"]}, '"load" is not a loop'),
        ({"keep": ["each..a"]}, "has no such task"),
        ({"rerun": ["a"], "keep": ["each.a"]}, 'already in "rerun"'),
        ({"skip": [{"task": "each[0]"}]}, "it is an iteration"),
    ],
)
async def test_a_decision_that_names_nothing_is_refused(rig, decisions, said):
    with pytest.raises(InvalidError, match=said):
        await (await played(rig, BATCH)).resume(**decisions)


async def test_a_preview_folds_iterations_and_changes_nothing(rig):
    run = await played(rig, flow(loop("each", job("x"), count=9), job("after", needs=["each"])))
    told = await run.preview(rerun=["x"])
    assert [(each.task, each.count) for each in told.consequences] == [("each.x", 9), ("after", 1)]
    assert (await run.detail()).resumed_by is None


class TestChildren:
    @pytest.fixture
    async def parent(self, rig):
        build = job("build", input="${{ params.sha }}")
        await rig.define("sub", flow(build, pay("pay", needs=["build"]), output="${{ steps.build.output }}", **SHA))
        child = call("c", "sub", {"sha": "${{ params.sha }}"}, needs=["first"])
        run = await rig.begin(flow(job("first"), child, job("after", **reading("c")), **SHA))
        await run.succeed("first")
        await run.child("c").succeed("build", "old")
        return run

    async def test_a_doubt_in_a_child_is_decided_by_its_own_name(self, parent):
        key = await key_of(parent.child("c"), "pay", reason="NoAnswer")
        assert await parent.undecided(deadLetter=(await parent.letters())["c"].id) == {"c.pay": "doubt"}
        second = await parent.resume(rerun=["c"])
        assert await key_of(second.child("c"), "pay", reason="NoAnswer") == key
        third = await second.resume(skip=[{"task": "c.pay"}])
        assert (await third.child("c").work_off(), await third.work_off()) == ([], ["after"])

    async def test_a_changed_parameter_is_followed_into_a_child(self, parent):
        await parent.child("c").work_off("pay")
        assert await parent.undecided(params=NEW) == {"c.build": "stale"}
        resumed = await parent.resume(params=NEW, rerun=["c.build"])
        assert await resumed.child("c").work_off() == ["build", "pay"]
        assert (await resumed.start("after")).lease.input == "new"

    @pytest.mark.parametrize(("named", "again"), [("c.pay", ["pay"]), ("c", ["build", "pay"])])
    async def test_a_child_that_succeeded_is_rerun_in_part_or_whole(self, parent, named, again):
        await parent.child("c").work_off()
        await parent.work_off()
        resumed = await parent.resume(rerun=[named])
        assert (await resumed.child("c").work_off(), await resumed.work_off()) == (again, ["after"])

    async def test_a_child_after_a_rerun_starts_over_but_for_the_keys_in_doubt(self, parent):
        key = await key_of(parent.child("c"), "pay", reason="NoAnswer")
        second = await parent.resume(rerun=["first", "c.pay"])
        await second.cancel()
        third = await second.resume()
        await third.succeed("first")
        await third.child("c").succeed("build")
        assert await key_of(third.child("c"), "pay") == key

    async def test_the_letters_of_a_child_that_is_left_behind_go_with_it(self, parent):
        await parent.child("c").work_off("pay")
        await parent.resume(rerun=["first"])
        assert (await parent.child("c").letters())["pay"].status == "REQUEUED"

    async def test_an_approval_in_a_child_is_stale_under_its_parents_new_parameters(self, rig):
        await rig.define("gate", flow(wait("approve", signal="go")))
        run = await rig.begin(flow(call("c", "gate"), job("deploy", needs=["c"]), **SHA))
        await run.child("c").signal("go")
        await run.work_off("deploy")
        assert await run.undecided(params=NEW) == {"c": "stale"}
        resumed = await run.resume(params=NEW, rerun=["c.approve"])
        assert await resumed.child("c").statuses() == {"approve": "WAITING"}

    async def test_a_child_cannot_ship_by_itself_once_its_parent_has_refunded(self, rig):
        await rig.define("shipping", flow(job("ship")))
        run = await played(rig, SAGA | {"steps": [pay("charge"), call("c", "shipping", needs=["charge"])]})
        await run.child("c").work_off("ship")
        await run.work_off()
        with pytest.raises(ConflictError, match='"refund" in finally may have taken back the work of "charge"'):
            await run.child("c").resume()

    @pytest.mark.parametrize("failure", ["NoAnswer", "NonRetryable"])
    async def test_naming_one_task_of_a_refunded_child_does_not_vouch_for_the_rest(self, rig, failure):
        await rig.define("order", flow(pay("charge"), pay("ship", needs=["charge"])))
        run = await rig.begin(flow(call("c", "order"), **finally_(pay("refund", **when('steps.c.status == "DEAD"')))))
        await run.child("c").succeed("charge")
        await run.child("c").fail("ship", reason=failure)
        assert await run.work_off() == ["refund"]
        assert await run.undecided(rerun=["c.ship"]) == {"c": "stale"}
        resumed = await run.resume(rerun=["c", "c.ship"])
        assert await resumed.child("c").work_off() == ["charge", "ship"]

    async def test_a_doubt_that_a_child_tolerated_is_not_repeated_by_a_rerun_before_it(self, rig):
        await rig.define("sub", flow(job("look"), pay("pay", continueOnFailure=True)))
        run = await played(rig, flow(job("first"), call("c", "sub", needs=["first"])))
        key = await key_of(run.child("c"), "pay", reason="NoAnswer")
        await run.child("c").work_off()
        assert await run.undecided(rerun=["first"]) == {"c.pay": "doubt"}
        resumed = await run.resume(rerun=["first", "c.pay"])
        await resumed.work_off()
        assert (await key_of(resumed.child("c"), "pay"), await resumed.child("c").work_off()) == (key, ["look"])

    async def test_a_doubt_from_the_retry_of_a_child_by_itself_is_asked_about(self, parent):
        await parent.child("c").work_off("pay")
        await (await parent.child("c").resume()).fail("pay", reason="NoAnswer")
        assert await parent.undecided(rerun=["first"]) == {"c.pay": "doubt"}

    @pytest.mark.parametrize("is_tolerated", [True, False])
    async def test_a_loop_that_starts_over_asks_about_the_doubts_of_its_children(self, rig, is_tolerated):
        await rig.define("sub", flow(job("look"), pay("pay", needs=["look"], continueOnFailure=is_tolerated)))
        run = await played(rig, flow(job("first"), loop("each", call("c", "sub"), count=1, needs=["first"])))
        await run.child("each[0].c").succeed("look")
        await run.child("each[0].c").fail("pay", reason="NoAnswer")
        assert await run.undecided(rerun=["first"]) == {"each[0].c": "doubt"}
        assert await run.undecided(rerun=["first", "each.c.look"]) == {"each[0].c": "doubt"}
        await run.resume(rerun=["first", "each[0].c"])
        assert (await run.child("each[0].c").letters())["pay"].status == "REQUEUED"


AGENT = {"name": "a", "ai": {"endpoint": "https://models.example", "model": "m", "prompt": "p", "tools": ["tool"]}}


async def use_the_tool(rig, agent):
    tools = Tools(rig.engine.db, rig.engine.attempts, None)
    await tools.call(agent.lease.token, protocol.ToolCall(key="k", workflow="tool", params={}))
    await rig.settle()


class TestTools:
    @pytest.fixture(autouse=True)
    async def _tool(self, rig):
        await rig.define("tool", flow(pay("pay")))

    @pytest.mark.parametrize("is_cancelled", [True, False])
    async def test_a_doubt_in_a_tool_is_asked_about_though_its_agent_never_heard_of_it(self, rig, is_cancelled):
        run = await rig.begin(flow(AGENT))
        await use_the_tool(rig, agent := await run.start("a"))
        tool = await run.child("a").start("pay")
        if is_cancelled:
            await run.cancel()
        await (agent.stop() if is_cancelled else agent.fail("NonRetryable"))
        await tool.fail("NoAnswer")
        assert await run.undecided() == {"a.pay": "doubt"}
        resumed = await run.resume(rerun=["a.pay"])
        await use_the_tool(rig, await resumed.start("a"))
        assert await key_of(resumed.child("a"), "pay") == tool.lease.idempotency_seed

    async def test_a_refund_by_the_tool_of_an_agent_in_finally_makes_the_charge_stale(self, rig):
        run = await rig.begin(SAGA | finally_(AGENT | CHARGED))
        await run.succeed("charge")
        await run.fail("ship", reason="NonRetryable")
        await use_the_tool(rig, agent := await run.start("a"))
        await run.child("a").work_off()
        await agent.succeed()
        assert await run.undecided() == {"charge": "stale"}


async def test_a_doubt_from_the_retry_of_another_letter_is_not_repeated_by_a_rerun(rig):
    tolerated = {"needs": ["first"], "continueOnFailure": True}
    run = await played(rig, flow(job("first"), job("mail", **tolerated), pay("pay", **tolerated)), "mail", "pay")
    letters = await run.letters()
    await (await run.resume(deadLetter=letters["pay"].id)).fail("pay", reason="NoAnswer")
    other = await run.resume(deadLetter=letters["mail"].id)
    await other.work_off()
    assert await other.undecided(rerun=["first"]) == {"pay": "doubt"}


async def test_an_early_approval_in_a_loop_is_dropped_with_the_work_that_it_was_for(rig):
    body = job("build"), job("test", needs=["build"]), wait("approve", signal="go", needs=["test"])
    run = await rig.begin(flow(loop("each", *body, count=1)))
    await run.signal("go")
    await run.work_off("each[0].test")
    resumed = await run.resume(rerun=["build"])
    await resumed.work_off()
    assert (await resumed.statuses())["each[0].approve"] == "WAITING"


async def test_a_parameter_that_a_repair_adds_outdates_an_approval(deployment):
    repaired = DEPLOY | {"params": SHA["params"] | {"target": {"default": "staging"}}}
    assert await deployment.undecided(repaired=repaired) == {}
    assert await deployment.undecided(repaired=repaired, params={"target": "production"}) == {"approve": "stale"}


class TestFinishingFinally:
    """The retry of a dead letter in `finally`, when `steps` had not succeeded."""

    @pytest.fixture(params=["CANCELLED", "FAILED"])
    async def unrefunded(self, rig, request):
        run = await rig.begin(SAGA)
        await run.succeed("charge")
        await (run.cancel() if request.param == "CANCELLED" else run.fail("ship", reason="NonRetryable"))
        run.key, run.ending = await key_of(run, "refund", reason="NoAnswer"), request.param
        run.letter = (await run.letters())["refund"].id
        return run

    @pytest.mark.parametrize("by_letter", [True, False])
    async def test_it_runs_nothing_else_and_ends_as_steps_did(self, unrefunded, by_letter):
        options = {"deadLetter": unrefunded.letter} if by_letter else {"rerun": ["refund"]}
        assert (await unrefunded.preview(**options)).finishes
        again = await unrefunded.resume(**options)
        assert (again.ready(), await key_of(again, "refund")) == (["refund"], unrefunded.key)
        assert (await again.work_off(), await again.phase()) == ([], unrefunded.ending)

    async def test_the_run_can_go_forward_afterwards_and_knows_of_the_refund(self, unrefunded):
        again = await unrefunded.resume(deadLetter=unrefunded.letter)
        await again.work_off()
        assert await again.undecided() == {"charge": "stale"}
        forward = await again.resume(rerun=["charge"])
        assert (await forward.work_off(), await forward.phase()) == (["charge", "ship"], "SUCCEEDED")
        assert {letter.status for letter in (await unrefunded.letters()).values()} == {"REQUEUED"}

    async def test_a_refund_that_is_named_is_not_dropped_for_a_second_charge(self, unrefunded):
        with pytest.raises(InvalidError, match=f"Retry dead letter {unrefunded.letter} first"):
            await unrefunded.resume(rerun=["charge", "refund"])

    async def test_the_failed_step_keeps_its_letter_and_its_doubt(self, rig):
        run = await rig.begin(flow(pay("ship"), **finally_(pay("tidy"))))
        key = await key_of(run, "ship", reason="NoAnswer")
        await run.work_off("tidy")
        letters = await run.letters()
        again = await run.resume(deadLetter=letters["tidy"].id)
        assert (await again.work_off(), await again.undecided()) == (["tidy"], {"ship": "doubt"})
        assert await key_of(await run.resume(deadLetter=letters["ship"].id), "ship") == key


@pytest.mark.parametrize(
    ("condition", "stale"),
    [
        ('run.status != "SUCCEEDED"', {"charge": "stale"}),
        ('steps.ship.status == "DEAD"', {"charge": "stale"}),
        ('params.sha == "old"', {}),
    ],
)
async def test_a_side_effect_that_answers_a_failure_may_have_taken_back_any_other(rig, condition, stale):
    steps = job("look"), pay("charge", needs=["look"]), job("ship", needs=["charge"])
    run = await played(rig, flow(*steps, **SHA, **finally_(pay("refund", **when(condition)))), "ship")
    assert await run.undecided() == stale


async def test_the_letter_of_a_child_with_steps_left_cannot_be_skipped(rig):
    await rig.define("order", flow(pay("charge"), pay("ship", needs=["charge"])))
    run = await rig.begin(flow(call("c", "order")))
    await run.child("c").fail("charge", reason="NoAnswer")
    with pytest.raises(InvalidError, match=r'its child has steps that never ran.*"c\.TASK"'):
        await run.resume(deadLetter=(await run.letters())["c"].id, skip=[{"task": "c"}])
    assert await (await run.resume(skip=[{"task": "c.charge"}])).child("c").work_off() == ["ship"]


class TestRepairs:
    def release(self, version, **more):
        build = job("build", env={"VERSION": version, **more})
        return flow(build, job("deploy", needs=["build"], env={"VERSION": version}))

    async def test_a_step_that_is_given_other_inputs_is_stale(self, rig):
        run = await played(rig, self.release("v1"), "deploy")
        assert await run.undecided(repaired=self.release("v1", DEBUG="1")) == {}
        assert await run.undecided(repaired=self.release("v2")) == {"build": "stale"}
        assert await (await run.resume(repaired=self.release("v2"), rerun=["build"])).work_off() == ["build", "deploy"]

    async def test_so_is_one_in_a_child(self, rig):
        await rig.define("release", self.release("v1"))
        run = await rig.begin(parent := flow(call("c", "release")))
        await run.child("c").work_off("deploy")
        await rig.define("release", self.release("v2"))
        assert await run.undecided(repaired=parent) == {"c.build": "stale"}

    async def test_a_renamed_payment_is_not_made_again_unasked(self, rig):
        run = await played(rig, flow(pay("charge"), job("ship", needs=["charge"])), "ship")
        renamed = flow(pay("pay"), job("ship", needs=["pay"]))
        with pytest.raises(
            InvalidError, match='no longer has "charge", whose side effect stands, and has gained "pay"'
        ):
            await run.resume(repaired=renamed)
        assert await run.undecided(repaired=flow(job("ship"))) == {}
        assert await (await run.resume(repaired=renamed, rerun=["charge"])).work_off() == ["pay", "ship"]


FAILED = when('run.status != "SUCCEEDED"')


async def letter_of(run, task):
    return {"deadLetter": (await run.letters())[task].id}


class TestWhatFinallySeesWhenItIsFinished:
    async def test_a_loop_that_failed_is_still_failed_and_goes_on_later(self, rig):
        seen = {"input": "${{ [steps.each.status, steps.each.error, run.status, run.error] }}"}
        final = finally_(job("before", **seen), pay("refund"), job("after", needs=["refund"], **seen))
        run = await rig.begin(flow(loop("each", loop("inner", job("x"), count=2), count=2), **final))
        await run.succeed("each[0].inner[0].x")
        await run.fail("each[0].inner[1].x", reason="NonRetryable")
        before = await run.start("before")
        await before.succeed()
        await run.work_off("refund")
        again = await run.resume(**await letter_of(run, "refund"))
        await again.succeed("refund")
        after = await again.start("after")
        await after.succeed()
        assert after.lease.input == before.lease.input
        played = await (await again.resume()).work_off()
        assert played[:3] == ["each[0].inner[1].x", "each[1].inner[0].x", "each[1].inner[1].x"]

    async def test_the_cancelled_retry_of_a_tolerated_failure_is_still_to_do(self, rig):
        tolerated = {"continueOnFailure": True}
        run = await played(rig, flow(job("a", **tolerated), **finally_(job("tidy", **tolerated))), "a", "tidy")
        await (second := await run.resume()).cancel()
        await second.work_off("tidy")
        third = await second.resume(**await letter_of(second, "tidy"))
        assert await third.work_off() == ["tidy"]
        assert "a" in await (await third.resume()).work_off()

    async def test_a_retry_that_was_cancelled_in_the_queue_can_be_repeated(self, rig):
        run = await played(rig, SAGA | {"concurrency": {"key": "k"}}, "ship", "refund")
        other = await rig.begin(flow(job("a"), concurrency={"key": "k"}), name="other")
        await (queued := await run.resume(**await letter_of(run, "refund"))).cancel()
        await other.work_off()
        again = await queued.resume(rerun=["refund"])
        assert (await again.work_off(), await again.phase()) == (["refund"], "FAILED")

    async def test_a_child_is_asked_later_about_a_parameter_that_changes_now(self, rig):
        steps = job("build", input="${{ params.sha }}"), job("deploy", needs=["build"])
        await rig.define("release", flow(*steps, **SHA))
        run = await rig.begin(flow(call("c", "release", {"sha": "${{ params.sha }}"}), **SHA, **finally_(job("tidy"))))
        await run.child("c").work_off("deploy")
        await run.work_off("tidy")
        again = await run.resume(**await letter_of(run, "tidy"), params=NEW)
        await again.work_off()
        assert await again.undecided() == {"c.build": "stale"}


class TestALoopOfRefunds:
    SPEC = flow(
        pay("charge"), job("ship", needs=["charge"]), **finally_(loop("each", pay("refund", **FAILED), count=1))
    )

    async def test_it_may_have_taken_back_any_side_effect(self, rig):
        assert await (await played(rig, self.SPEC, "ship")).undecided() == {"charge": "stale"}

    async def test_a_rerun_of_its_step_only_finishes_finally(self, rig):
        run = await played(rig, self.SPEC, "ship", "each[0].refund")
        assert await (await run.resume(rerun=["refund"])).work_off() == ["each[0].refund"]

    async def test_it_is_not_dropped_for_a_second_charge(self, rig):
        run = await played(rig, self.SPEC, "ship", "each[0].refund")
        with pytest.raises(InvalidError, match=r"Retry dead letter .* first"):
            await run.resume(rerun=["charge", "refund"])


class TestRenames:
    @pytest.mark.parametrize("failing", [["ship", "tidy"], ["tidy"]])
    async def test_a_renamed_step_of_finally_is_not_repeated_when_finally_goes_on(self, rig, failing):
        run = await played(rig, flow(job("ship"), **finally_(pay("refund"), job("tidy"))), *failing)
        renamed = flow(job("ship"), **finally_(pay("repay"), job("tidy")))
        with pytest.raises(InvalidError, match='no longer has "refund"'):
            await run.resume(**await letter_of(run, "tidy"), repaired=renamed)

    async def test_a_step_that_finally_gains_is_announced(self, rig):
        run = await played(rig, flow(job("ship"), **finally_(job("tidy"))), "ship", "tidy")
        repaired = flow(job("ship"), job("later"), **finally_(job("tidy"), job("more")))
        preview = await run.preview(**await letter_of(run, "tidy"), repaired=repaired)
        assert [each.task for each in preview.consequences] == ["tidy", "more"]

    async def test_the_rerun_that_the_refusal_offers_works_for_a_task_in_doubt(self, rig):
        run = await rig.begin(flow(pay("charge")))
        await run.fail("charge", reason="NoAnswer")
        assert await (await run.resume(repaired=flow(pay("pay")), rerun=["charge"])).work_off() == ["pay"]

    async def test_a_renamed_child_workflow_does_not_pay_again_unasked(self, rig):
        for name in ("order", "purchase"):
            await rig.define(name, flow(pay("charge"), job("ship", needs=["charge"])))
        run = await rig.begin(flow(call("c", "order")))
        await run.child("c").work_off("ship")
        renamed = flow(call("c", "purchase"))
        with pytest.raises(InvalidError, match='"c" no longer calls "order"'):
            await run.resume(repaired=renamed)
        assert await (await run.resume(repaired=renamed, rerun=["c"])).child("c").work_off() == ["charge", "ship"]


async def test_a_child_is_asked_about_a_parameter_that_the_repair_of_its_parent_changes(rig):
    await rig.define("release", flow(job("build", input="${{ params.sha }}"), job("deploy", needs=["build"]), **SHA))
    run = await rig.begin(flow(call("c", "release", {"sha": "v1"})))
    await run.child("c").work_off("deploy")
    assert await run.undecided(repaired=flow(call("c", "release", {"sha": "v2"}))) == {"c.build": "stale"}


@pytest.mark.parametrize("where", ["grandchild", "loop"])
async def test_nor_can_a_letter_be_skipped_with_steps_left_further_down(rig, where):
    await rig.define("inner", flow(pay("charge"), pay("ship", needs=["charge"])))
    await rig.define("order", flow(loop("g", pay("charge"), count=2) if where == "loop" else call("g", "inner")))
    run = await rig.begin(flow(call("c", "order")))
    failing = run.child("c") if where == "loop" else run.child("c").child("g")
    await failing.fail(failing.ready()[0], reason="NoAnswer")
    with pytest.raises(InvalidError, match="its child has steps that never ran"):
        await run.resume(**await letter_of(run, "c"), skip=[{"task": "c"}])


async def test_a_child_that_is_rerun_with_all_its_tasks_kept_only_computes_its_output_again(rig):
    await rig.define("release", flow(pay("build"), **SHA, output="${{ params.sha }}"))
    run = await rig.begin(
        flow(call("c", "release", {"sha": "${{ params.sha }}"}), **SHA, output="${{ steps.c.output }}")
    )
    await run.child("c").work_off()
    again = await run.resume(params=NEW, rerun=["c"], keep=["c.build"])
    assert (await again.detail()).output == "new"


async def test_a_child_cannot_go_on_by_itself_once_a_retry_of_its_parents_finally_has_refunded(rig):
    await rig.define("shipping", flow(job("ship")))
    run = await rig.begin(SAGA | flow(pay("charge"), call("c", "shipping", needs=["charge"])))
    await run.succeed("charge")
    await run.child("c").work_off("ship")
    await run.work_off("refund")
    again = await run.resume(**await letter_of(run, "refund"))
    with pytest.raises(ConflictError, match="is ending"):
        await run.child("c").resume()
    await again.work_off()
    with pytest.raises(ConflictError, match='in run "again", "refund" in finally may have taken back'):
        await run.child("c").resume()


async def test_a_refund_that_reads_only_the_step_that_failed_may_have_taken_back_any_other(rig):
    await rig.define("shipping", flow(pay("label"), job("send", needs=["label"])))
    refund = pay("refund", **when('steps.c.status == "DEAD"'))
    run = await rig.begin(flow(pay("charge"), call("c", "shipping", needs=["charge"]), **finally_(refund)))
    await run.succeed("charge")
    await run.child("c").work_off("send")
    await run.work_off()
    assert await run.undecided() == {"charge": "stale", "c": "stale"}


async def test_the_question_about_a_doubt_mentions_a_refund(rig):
    run = await rig.begin(flow(pay("charge"), **finally_(pay("refund", **FAILED))))
    await run.fail("charge", reason="NoAnswer")
    await run.work_off()
    [question] = (await run.preview()).undecided
    assert question.why.endswith('If it did happen, "refund" in finally may have taken its work back')


async def test_a_run_that_finishes_finally_still_names_the_tasks_in_doubt(rig):
    run = await rig.begin(flow(pay("ship"), **finally_(job("tidy"))))
    worker = await run.start("ship")
    await run.cancel()
    await worker.stop()
    await run.work_off("tidy")
    again = await run.resume(**await letter_of(run, "tidy"))
    await again.work_off()
    assert (await again.detail()).error == 'cancelled on request; outcome unknown for task "ship"'
    await (forward := await again.resume(rerun=["ship"])).work_off()
    assert (await forward.detail()).message is None


async def test_a_loop_that_has_become_a_child_does_not_pay_again_unasked(rig):
    await rig.define("payments", flow(each := loop("each", pay("x"), count=2)))
    run = await played(rig, flow(each), "each[1].x")
    with pytest.raises(InvalidError, match=r'no longer has "each\.x"'):
        await run.resume(repaired=flow(call("each", "payments")))


async def test_a_repaired_step_can_change_the_files_that_the_user_of_another_image_has_left(rig):
    def spec(image):
        return flow(job("a"), job("b", needs=["a"]), workspace={}, defaults={"image": image})

    run = await rig.begin(spec("old"))
    await run.work_off("b")
    await run.resume(repaired=spec("new"))
    assert [launch.shares_a_group for launch in rig.launched] == [False, False, True]


class TestAFailureAfterAToleratedOne:
    """Both are retried, and the second must not be given the null again."""

    FETCH = job("fetch", input="rows", continueOnFailure=True)
    PASSED_ON = {"given": "${{ steps.fetch.output }}"}
    INNER = flow(job("report", input="${{ params.given }}"), params={"given": {}}, output="${{ steps.report.output }}")

    @pytest.mark.parametrize(
        ("reader", "task", "output"),
        [
            (job("r", **reading("fetch")), "r", "rows"),
            (loop("r", job("a", **reading("fetch")), count=1, output="${{ steps.a.output }}"), "r[0].a", ["rows"]),
            (uses("r", "inner", PASSED_ON), "r.report", "rows"),
        ],
    )
    async def test_reads_the_new_output(self, rig, reader, task, output):
        await rig.define("inner", self.INNER)
        run = await played(rig, flow(self.FETCH, reader, output="${{ steps.r.output }}"), "fetch", task)
        resumed = await run.resume()
        assert (await resumed.work_off(), (await resumed.detail()).output) == (["fetch", task], output)

    async def test_reads_the_new_output_of_a_loop(self, rig):
        each = loop("each", job("a", input=1), count=2, maxFailures=1, output="${{ steps.a.output }}")
        run = await played(rig, flow(each, job("r", **reading("each"))), "each[1].a", "r")
        await (resumed := await run.resume()).succeed("each[1].a", 2)
        assert (await resumed.start("r")).lease.input == [1, 2]

    async def test_reads_the_output_of_a_skip(self, rig):
        run = await played(rig, flow(self.FETCH, job("r", **reading("fetch"))), "fetch", "r")
        resumed = await run.resume(skip=[{"task": "fetch", "output": "by hand"}])
        assert (await resumed.start("r")).lease.input == "by hand"

    async def test_passes_the_new_output_to_its_child(self, rig):
        await rig.define("inner", self.INNER)
        run = await played(rig, flow(self.FETCH, call("r", "inner", self.PASSED_ON)), "fetch")
        await run.child("r").work_off("report")
        await (resumed := await run.resume()).work_off()
        assert (await resumed.child("r").start("report")).lease.input == "rows"

    async def test_is_stale_if_it_has_effects(self, rig):
        run = await rig.begin(flow(self.FETCH, job("r", **reading("fetch"))))
        await run.fail("fetch", reason="NonRetryable")
        await (worker := await run.start("r")).begin_effect("mail")
        await worker.record_effect("mail", "sent, with no rows")
        await worker.fail("NonRetryable")
        assert await run.undecided() == {"r": "stale"}
