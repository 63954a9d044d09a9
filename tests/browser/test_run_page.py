"""A run's page tells the truth, and cuts nothing without leading to the rest."""

from playwright.async_api import expect

from perdure.core.model.records import StepProgress
from perdure.engine import protocol
from tests.support.browser import follow, press
from tests.support.builders import flow, job, loop, value, wait
from tests.support.catalog import SHOP
from tests.support.rig import LEASE


async def test_each_broken_task_has_one_true_account_and_a_repeat_comes_first(page, visit, rig):
    retry = {"maxLosses": 2}
    steps = value("first", 1), loop("each", value("x", 1), count=35), *(job(name, retry=retry) for name in "abc")
    late = loop("late", job("x"), count=4, parallelism=4, needs=["each"])
    run = await rig.begin(flow(*steps, late, failFast=False), tenant=SHOP)
    lost = ("b", "c", *(f"late[{n}].x" for n in range(4)))
    for tasks in (("a", *lost), "a", "a"):
        workers = {task: await run.start(task) for task in tasks}
        if "c" in workers:
            await workers["c"].begin_effect("charge")
        await rig.let_pass(LEASE)
    await (second := await run.start("c")).begin_effect("charge")
    await second.succeed()
    await run.work_off()
    await visit(page, "runs/run")
    told = ["c may have performed effect", "a did not recover", "b recovered", "late[0].x recovered", "late[1].x"]
    await expect(page.locator(".recovery strong")).to_contain_text(told)
    await expect(page.locator(".recovery.good")).to_have_count(3)
    await follow(page, "More tasks were broken")
    await expect(page.locator(".recovery")).to_have_count(7)


async def test_effects_logs_and_attempts_are_whole_or_lead_to_the_rest(page, visit, rig):
    run = await rig.begin(flow(job("a", retry={"maxAttempts": 200, "delay": 0})), tenant=SHOP)
    for attempt in range(1, 111):
        await run.fail("a", message=f"failure {attempt}.")
    last = await run.start("a")
    for n in range(130):
        await last.begin_effect(f"key-{n}")
        await last.record_effect(f"key-{n}", n)
    for n in range(61):
        await rig.engine.attempts.log(last.lease.token, protocol.Log(position=8 * n, text=f"line {n:02}\n"))
    await visit(page, "runs/run?task=a")
    task, effects = page.locator("#task"), page.get_by_role("group", name="Result of the effect")
    await expect(page.get_by_role("group", name="Log")).to_have_text("".join(f"line {n:02}\n" for n in range(61)))
    await expect(effects).to_have_text([str(n) for n in range(2, 130)])
    await follow(page, "Earlier effects")
    await expect(effects).to_have_text(["0", "1"])
    await follow(page, "Earlier attempts", "Attempt 1 ,")
    await expect(task).to_contain_text("failure 1.")
    await follow(page, "Latest attempts", "Attempt 110 ,")
    await expect(task).to_contain_text("failure 110.")

    await follow(page, "Logs")
    await page.get_by_label("Lines with").fill("LINE 1")
    await press(page, "Search")
    await expect(page.locator("#logs pre")).to_have_text("".join(f"line {n}\n" for n in range(10, 20)))


async def test_every_dead_task_and_every_approval_can_be_reached(page, visit, rig):
    dying = loop("dying", value("x", "${{ 1 / 0 }}"), count=23, maxFailures=23)
    gates = loop("gates", wait("gate", signal="ok-${{ index }}"), count=22, parallelism=22)
    run = await rig.begin(flow(dying, gates), tenant=SHOP)
    await visit(page, "runs/run")
    await expect(page.get_by_role("button", name="Approve")).to_have_count(20)
    await follow(page, "see all 23")
    await expect(page.locator("tbody tr")).to_have_count(23)
    await page.go_back()
    await follow(page, "see all 22", "gates[21].gate")
    await page.locator("#task").get_by_role("button", name="Approve").click()
    await expect(page.get_by_role("link", name="see all 21")).to_be_visible()
    assert (await run.statuses())["gates[21].gate"] == "SUCCEEDED"


async def test_an_iteration_shows_its_item_and_that_it_failed_in_the_output_and_the_loop_shows_its_own(
    page, visit, rig
):
    items = [{"n": 1}, {"n": 0}, {"n": 2}]
    each = loop("each", value("x", 1), over=items, maxFailures=1, output="${{ 4 / item.n }}")
    run = await rig.begin(flow(each, output="done"), tenant=SHOP)
    await visit(page, "runs/run")
    assert (await page.locator("#output").bounding_box())["y"] < (await page.locator("#graph").bounding_box())["y"]
    await page.locator("[data-step=each]").click()
    await expect(page.locator(".within h3")).to_have_text("Iteration 1 of each Failed")
    await expect(page.locator(".iteration")).to_contain_text('Item {"n":0}')
    await expect(page.locator("#task").get_by_role("group", name="Output")).to_have_text("[ 4, null, 2 ]")
    await page.get_by_label("Type of event").select_option("problems")
    await press(page, "Filter")
    await expect(page.locator(".event summary code")).to_have_text(["ITERATION_FAILING"])

    [failing] = (await run.journal()).all("ITERATION_FAILING")
    await page.get_by_role("slider").fill(str(failing["seq"] - 1))
    await expect(page.locator(".within h3")).to_have_text("Iteration 1 of each Running")
    await expect(page.get_by_role("group", name="Output")).to_have_count(0)
    await follow(page, "Back to the present")
    await follow(page, "All 3")
    await expect(page.locator("td .badge")).to_have_text(["Succeeded", "Failed", "Succeeded"])


async def test_the_timeline_tells_nested_tasks_apart_and_a_task_shows_what_it_used(page, visit, rig):
    inner = loop("for-each-customer-account", job("send-the-monthly-statement"), count=2)
    run = await rig.begin(flow(loop("for-each-region-of-the-world", inner, count=1)), tenant=SHOP)
    await (await run.start(run.ready()[0])).succeed(resources={"seconds": 2, "cpuSeconds": 1.5})
    await visit(page, "runs/run")
    assert (
        await page.locator(".lane .whole").evaluate_all("all => all.map((it) => it.scrollWidth <= it.clientWidth)")
        == [True] * 4
    )
    await page.locator("a.lane", has_text="[0].send").click()
    await expect(page.locator("#resources")).to_contain_text("1.5s of CPU")


async def test_what_was_typed_is_kept(page, visit, rig, api):
    await rig.define("flow", flow(wait("gate", signal="go"), params={"note": {"default": ""}, "ids": {"default": [1]}}))
    await visit(page, "workflows/flow")
    await page.get_by_label("note").fill("one\ntwo")
    await page.get_by_label("ids").fill("null")
    await press(page, "Start")
    await expect(page.locator("main")).to_contain_text("must be of type array")
    await page.get_by_label("ids").fill("[]")
    await press(page, "Start")
    await page.get_by_label("Payload of go").fill('{"by": "ada"}')
    await page.get_by_role("slider").press("Home")
    await expect(page.get_by_label("Payload of go")).to_have_count(0)
    await page.keyboard.press("End")
    await expect(page.get_by_label("Payload of go")).to_have_value('{"by": "ada"}')
    assert (await api.run(page.url.rpartition("/")[2])).params == {"note": "one\ntwo", "ids": []}


async def test_a_steps_progress_shows_and_moves_while_it_runs(page, visit, rig):
    worker = await (await rig.begin(flow(job("train")), tenant=SHOP)).start("train")
    await visit(page, "runs/run")
    for done in (1, 3):
        token = worker.lease.token
        await rig.engine.workers.beat(worker.key, [token], {token: StepProgress(done=done, total=4)})
        await expect(page.get_by_role("progressbar", name="train")).to_have_attribute("value", f"{done:.1f}")
    await expect(page.locator("#progress-train")).to_contain_text("3 of 4 done (75%)")
    await worker.succeed()
    await expect(page.get_by_role("progressbar")).to_have_count(0)
