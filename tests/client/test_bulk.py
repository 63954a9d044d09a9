import pytest

from perdure.client import bulk
from perdure.client.bulk import BulkAction
from perdure.core.views import CauseView, DeadLetterFamily, DeadLetterView, ListedRun, Page, Recovery
from perdure.primitives import limits
from tests.support.builders import call, fail, finally_, flow, job, loop, undo, wait
from tests.support.catalog import SHOP
from tests.support.outage import Provider
from tests.support.rig import LEASE, PlayedRun


async def act(api, action, **filters):
    selection = await bulk.select(api, action, filters)
    results = [await bulk.carry_out(api, action, target, {}) for target in selection.targets]
    return {each.target.run: each.problem for each in (*results, *selection.untouched)}


async def pending(api):
    return sorted([each.task async for each in api.all(Page[DeadLetterView], "dead-letters", status="PENDING")])


async def test_one_outage_is_one_cause_and_its_retry_does_each_effect_once_and_is_safe_to_repeat(rig, api):
    orders = await (provider := Provider(rig)).fail_jobs(runs=3, parents=2, children=3, tolerated=4)
    other = await rig.begin(flow(job("other")), tenant=SHOP)
    await other.fail("other", reason="NonRetryable", message="POST https://pay.example/charges/7 answered 404")
    outage, rest = (await api.get(Page[CauseView], "dead-letters/causes")).items
    assert (outage.error, outage.count, rest.count) == ("POST https://pay.example/charges/# answered 503", 19, 1)

    assert list((await act(api, BulkAction.RETRY, cause=outage.cause)).values()) == [None] * 6
    # The parents have yet to get to their children, whose letters are still pending.
    assert await act(api, BulkAction.RETRY, cause=outage.cause) == {}
    await provider.work_off()
    assert (provider.has_done_each_once(orders), len(orders), await pending(api)) == (True, 13, ["other"])
    repaired = [run async for run in api.all(Page[ListedRun], "runs", name="-retry-")]
    assert [run.phase for run in repaired] == ["SUCCEEDED"] * 6


async def test_a_filter_that_matches_only_a_child_retries_its_parent_and_only_some_tolerated_tasks_stay_apart(rig, api):
    await (provider := Provider(rig)).fail_jobs(parents=1, children=2, tolerated=3)
    assert await act(api, BulkAction.RETRY, param="order=batch-0-1") == {"batch-0": None}
    letters = [each.id async for each in api.all(Page[DeadLetterView], "dead-letters", workflow="billing")]
    assert await act(api, BulkAction.RETRY, id=letters[:2]) == {"billing": None}
    await provider.work_off()
    assert await pending(api) == ["each[0].pay"]


@pytest.mark.parametrize("action", [BulkAction.RETRY, BulkAction.RESUME, BulkAction.DISCARD])
async def test_no_action_on_many_decides_a_task_that_is_in_doubt(rig, api, action):
    wire = job("wire", sideEffects=True)
    await rig.define("wiring", flow(wire))
    specs = {
        "alone": flow(wire),
        "beside": flow(job("bad"), wire, failFast=False),
        "tolerated": flow(job("bad", continueOnFailure=True), wire | {"continueOnFailure": True}),
        "parent": flow(call("child", "wiring")),
    }
    for name, spec in specs.items():
        run = await rig.begin(spec, tenant=SHOP, name=name)
        await (run.child("child") if name == "parent" else run).start("wire")
        await run.work_off("bad")
    await rig.let_pass(LEASE + 3)
    problems = await act(api, action, **{"phase": ["FAILED", "SUCCEEDED"]} if action is BulkAction.RESUME else {})
    await rig.settle()
    assert ([bool(problems[name]) for name in specs], (await pending(api)).count("wire")) == ([True] * 4, 4)
    assert rig.connection.execute("SELECT FROM perdure.tasks WHERE (name, status) = ('wire', 'READY')").fetchall() == []


async def test_retrying_many_finishes_a_refund_and_does_not_ship_the_order_that_was_cancelled(rig, api):
    undone = await rig.begin(flow(job("charge", **undo()), job("ship", needs=["charge"])), tenant=SHOP)
    tidied = await rig.begin(flow(job("charge"), job("ship", needs=["charge"]), **finally_(job("refund"))), tenant=SHOP)
    for run in (undone, tidied):
        await run.succeed("charge")
        await run.cancel()
        await run.work_off("charge/undo", "refund")
    await act(api, BulkAction.RETRY)
    ready = rig.connection.execute("SELECT name FROM perdure.tasks WHERE status = 'READY' ORDER BY 1").fetchall()
    assert ready == [("charge/undo",), ("refund",)]


async def test_resuming_many_passes_over_outcomes_children_and_what_was_resumed_or_given_up(rig, api):
    await rig.define("child", flow(job("a")))
    specs = {
        "given-up": flow(job("a")),
        "resumed": flow(job("a")),
        "dead": flow(job("a")),
        "parent": flow(call("c", "child")),
    }
    runs = {name: await rig.begin(spec, tenant=SHOP, name=name) for name, spec in specs.items()}
    for name, run in runs.items():
        await (run.child("c") if name == "parent" else run).work_off("a")
    await runs["given-up"].discard("a")
    await runs["resumed"].resume()
    await rig.begin(flow(fail("no", "nobody approved")), tenant=SHOP, name="refused")
    await rig.begin(flow(wait("nap", "1d"), timeout="1s"), tenant=SHOP, name="timed-out")
    await rig.let_pass(2)
    assert await act(api, BulkAction.RESUME) == {"dead": None, "parent": None, "timed-out": None}


async def test_cancelling_many_starts_none_of_those_that_are_queued_and_leaves_no_failed_parent(rig, api):
    await rig.define("child", flow(job("a")))
    runs = [await rig.begin(flow(call("c", "child"), concurrency={"limit": 1}), tenant=SHOP) for _ in range(3)]
    for target in (await bulk.select(api, BulkAction.CANCEL, {})).targets:
        await bulk.carry_out(api, BulkAction.CANCEL, target, {})
        await rig.settle()
    assert ([await run.phase() for run in runs], len(rig.launched)) == (["CANCELLED"] * 3, 1)


async def nested(rig):
    await rig.define("inner", flow(job("a"), job("b"), failFast=False, **finally_(job("tidy"))))
    await rig.define("middle", flow(call("inner", "inner")))
    top = await rig.begin(flow(loop("each", call("middle", "middle"), count=1)), tenant=SHOP)
    await (inner := top.child("each[0].middle").child("inner")).work_off("a", "b", "tidy")
    return top, inner


async def test_discarding_a_parents_letter_gives_up_its_childrens_work_but_not_their_cleaning_up(rig, api):
    top, _ = await nested(rig)
    [family] = (await api.get(Page[DeadLetterFamily], "dead-letters/families")).items
    assert (family.task, sorted(each.task for each in family.below)) == ("each[0].middle", ["a", "b", "inner", "tidy"])
    assert len((await api.post(f"dead-letters/{family.id}/discard"))["alongWith"]) == 3
    assert [each.task for each in (await api.get(Page[DeadLetterFamily], "dead-letters/families")).items] == ["tidy"]
    assert (await top.letters())["each[0].middle"].status == "DISCARDED"


async def test_a_parents_letter_goes_with_the_last_of_its_childs(rig, api):
    _, inner = await nested(rig)
    await inner.discard("a")
    assert await pending(api) == ["b", "each[0].middle", "inner", "tidy"]
    await inner.discard("b")
    assert await pending(api) == ["tidy"]


async def test_retrying_many_goes_on_with_a_cancelled_run_only_if_that_phase_is_asked_for(rig, api):
    run = await rig.begin(flow(job("mail", continueOnFailure=True), wait("nap", "1d")), tenant=SHOP)
    await run.work_off("mail")
    await run.cancel()
    assert "was cancelled" in (await act(api, BulkAction.RETRY))["run"]
    assert await pending(api) == ["mail"]
    assert await act(api, BulkAction.RETRY, phase=["CANCELLED"]) == {"run": None}


async def test_the_undos_of_a_run_are_retried_first_and_its_steps_by_the_next_command(rig, api):
    run = await rig.begin(flow(job("charge", **undo()), job("ship", needs=["charge"])), tenant=SHOP)
    await run.work_off("ship", "charge/undo")
    selection = await bulk.select(api, BulkAction.RETRY, {})
    [undos], [steps] = selection.targets, selection.untouched
    result = await bulk.carry_out(api, BulkAction.RETRY, undos, {})
    assert (result.problem, undos.count, "undos of its run come first" in steps.problem) == (None, 1, True)
    await rig.settle()
    assert await PlayedRun(rig, result.new_runs[0], SHOP).work_off() == ["charge/undo"]
    assert (await act(api, BulkAction.RETRY), await pending(api)) == ({"run": None}, [])


@pytest.mark.parametrize(
    ("matching", "count", "rest"),
    [("tidy", 1, ["a", "b", "each[0].middle", "inner"]), ("a", 4, ["tidy"]), (None, 5, [])],
)
async def test_discarding_many_counts_and_discards_a_childs_cleaning_up_only_if_that_matches(
    rig, api, matching, count, rest
):
    _, inner = await nested(rig)
    wanted = {"id": [(await inner.letters())[matching].id]} if matching else {}
    assert bulk.total((await bulk.select(api, BulkAction.DISCARD, wanted)).targets) == count
    await act(api, BulkAction.DISCARD, **wanted)
    assert await pending(api) == rest


async def test_resuming_many_leaves_children_to_their_parent(rig, api):
    await Provider(rig).fail_jobs(parents=1, children=2)
    assert all("is a child" in why for why in (await act(api, BulkAction.RESUME, workflow="order")).values())
    assert (await act(api, BulkAction.RESUME), await act(api, BulkAction.RESUME)) == ({"batch-0": None}, {})


async def test_past_the_limit_the_same_action_again_reaches_the_rest(rig, api, monkeypatch):
    monkeypatch.setattr(limits, "BULK_ITEMS", 2)
    for name in "abc":
        await (await rig.begin(flow(job("a")), tenant=SHOP, name=name)).work_off("a")
    assert [[*await act(api, BulkAction.RESUME)] for _ in range(2)] in ([["b", "c"], ["a"]], [["c", "b"], ["a"]])


async def test_an_effect_that_a_retried_run_had_begun_is_told_of_as_a_repeat(rig, api):
    run = await rig.begin(flow(job("pay")), tenant=SHOP)
    await (worker := await run.start("pay")).begin_effect("charge")
    await worker.fail("NonRetryable")
    again = await run.retry("pay")
    worker = await again.start("pay")
    assert (await worker.begin_effect("charge")).verdict == "perform"
    [told] = (await api.get(Page[Recovery], f"runs/{again.uid}/recoveries")).items
    assert (told.outcome, [each.effect for each in told.repeats]) == ("repeated", ["charge"])
