"""Someone on call finds what went wrong, and repairs it."""

import re

from playwright.async_api import expect

from perdure.core.views import Count
from perdure.local.cluster import tenant
from tests.support.browser import follow, press
from tests.support.builders import call, flow, job, value, wait
from tests.support.catalog import SHOP
from tests.support.outage import Provider
from tests.support.rig import PlayedRun


def run_on(page, rig):
    return PlayedRun(rig, re.search(r"/runs/([-0-9a-f]{36})$", page.url)[1], SHOP)


async def test_500_failed_jobs_of_one_outage_are_retried_in_three_clicks_and_each_effect_happens_once(
    page, visit, rig, api
):
    orders = await (provider := Provider(rig)).fail_jobs(runs=30, parents=3, children=10, tolerated=440)
    await visit(page)
    await page.locator("#attention").get_by_role("link", name="530 failed jobs").click()
    await follow(page, "Retry all")
    await expect(page.locator("h1")).to_have_text("Retry 530 failed jobs of 34 runs and their children?")
    await press(page, "Retry 530")
    await expect(page.locator("h1")).to_have_text("Retried 530 of 530")
    await provider.work_off()
    assert (len(orders), provider.has_done_each_once(orders)) == (500, True)
    assert (await api.get(Count, "dead-letters/count")).count == 0


async def test_runs_are_found_by_anything_in_any_namespace_and_a_bad_filter_keeps_what_was_typed(page, visit, rig):
    for namespace, name, order in (("shop", "checkout-1", 17), ("shop", "checkout-2", 18), ("bank", "payout-1", 18)):
        spec, labels = flow(job("a"), params={"order": {"default": 0}}), {"team": name[0]}
        await rig.begin(spec, tenant=tenant(namespace), name=name, workflow=name[:-2], labels=labels, order=order)
        rig.be_down_for(86400)

    async def search(found, **fields):
        await visit(page, "runs")
        for name, text in fields.items():
            await page.locator(f".search [name={name}]").fill(text)
        async with page.expect_navigation():
            await press(page, "Search")
        await expect(page.locator("td a.name")).to_have_text(found)

    await search(["checkout-1"], name="Out-1")
    await expect(page.locator("tbody")).to_contain_text(re.compile("order=17.*2030-01-01 00:00 UTC", re.DOTALL))
    await search(["checkout-2", "checkout-1"], workflow="Checkout", label="team=c")
    await search(["checkout-2"], since="2030-01-02", until="2030-01-02")
    await search([], name="kept", since="last night")
    await expect(page.get_by_role("alert")).to_contain_text("is not a time")
    await expect(page.get_by_label("Run's name")).to_have_value("kept")
    await search(["payout-1", "checkout-2"], param="order=18", **{"in": ""})
    await page.get_by_label("Select payout-1").check()
    await press(page, "Cancel…")
    await press(page, "Cancel 1")
    await follow(page, "Back to the list")
    await expect(page.locator("td .badge")).to_have_text(["Cancelled", "Queued"])
    await follow(page, "payout-1")
    await expect(page.locator(".namespace")).to_have_text("bank")


async def test_a_parent_and_its_child_are_shown_and_decided_together_and_no_action_loses_the_filter(
    page, visit, rig, api
):
    await rig.define("inner", flow(job("pay")))
    for n in range(4):
        await (
            (await rig.begin(flow(call("ship", "inner")), tenant=SHOP, name=f"order-{n}")).child("ship").work_off("pay")
        )
    await (await rig.begin(flow(job("other")), tenant=SHOP)).work_off("other")
    await visit(page, "failed?name=order")
    await expect(page.locator("article .below .opener")).to_have_text(["pay"] * 4)
    await press(page, "Discard")
    await page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    await expect(page.locator("article")).to_have_count(3)
    await page.get_by_role("link", name="Retry", exact=True).first.click()
    await press(page, "Retry")
    await expect(page.get_by_label("Run's name")).to_have_value("order")
    await expect(page.locator("article").first).to_contain_text("Requeued")
    await page.get_by_label("Select all").check()
    await expect(page.locator("[form=selection]:checked")).to_have_count(2)
    await press(page, "Discard…")
    await press(page, "Discard 4")
    await follow(page, "Back to the list")
    await expect(page.get_by_text("No failed job matches")).to_be_visible()
    await rig.settle()
    assert (await api.get(Count, "dead-letters/count")).count == 1


async def test_the_overview_asks_for_attention_until_each_thing_is_dealt_with(page, visit, rig, catalog):
    await rig.begin(flow(wait("nap", "1d"), timeout="1s"), tenant=SHOP, name="slow")
    await rig.begin(flow(value("a", 1), output="${{ 1 / 0 }}"), tenant=SHOP, name="wrong")
    await rig.let_pass(2)
    catalog.invalid["nightly"] = 'step "a" needs "b"'
    await visit(page)
    await expect(page.locator("#attention .name")).to_have_text(["wrong", "slow", "nightly"])
    await press(page, "Dismiss wrong")
    await page.locator("#attention").get_by_role("link", name="slow").click()
    await follow(page, "Resume")
    await press(page, "Resume")
    await expect(page.locator("#phase")).to_have_text("Running")
    await follow(page, "Overview")
    await expect(page.locator("#attention .name")).to_have_text(["nightly"])
    catalog.invalid.clear()
    await expect(page.get_by_text("Nothing needs you")).to_be_visible()


async def test_each_doubt_of_a_cancelled_run_gets_its_own_choice_which_is_checked_in_place(page, visit, rig):
    wires = (job(name, sideEffects=True) for name in ("eur", "usd", "gbp"))
    book = job("book", input=[f"${{{{ steps.{name}.output.id }}}}" for name in ("eur", "usd", "gbp")])
    run = await rig.begin(flow(job("done"), *wires, book), tenant=SHOP)
    await run.succeed("done")
    workers = [await run.start(name) for name in ("eur", "usd", "gbp")]
    await run.cancel()
    for worker in workers:
        await worker.stop()
    await visit(page, "runs/run")
    await follow(page, "Resume")
    eur, usd, gbp = (page.get_by_role("group", name=name) for name in ("eur", "usd", "gbp"))
    for group in (eur, usd):
        await group.get_by_label("It did happen").check()
    await eur.get_by_role("textbox").fill("{id: 1}")
    await expect(page.locator("textarea:invalid")).to_have_count(1)
    await eur.get_by_role("textbox").fill('{"id": 1}')
    await press(page, "Resume")
    await expect(usd).to_contain_text("The output is needed")
    await expect(gbp).to_contain_text("Choose one")
    await expect(eur.get_by_role("textbox")).to_have_value('{"id": 1}')
    await gbp.get_by_label("Run it again").check()
    await usd.get_by_role("textbox").fill('{"ID": 2}')
    async with page.expect_navigation():
        await press(page, "Resume")
    await expect(usd).to_contain_text('book reads "id" in the output of usd')
    await usd.get_by_role("textbox").fill('{"id": 2}')
    await press(page, "Resume")
    await expect(page.locator("#phase")).to_be_visible()
    resumed = run_on(page, rig)
    assert resumed.ready() == ["gbp"]
    await resumed.succeed("gbp", {"id": 3})
    assert (await resumed.start("book")).lease.input == [1, 2, 3]


async def test_a_step_is_rerun_with_what_follows_it_and_a_changed_parameter_asks_about_what_is_stale(page, visit, rig):
    steps = job("build", input="${{ params.sha }}"), job("report", needs=["build"]), job("mail", needs=["report"])
    await (await rig.begin(flow(*steps, params={"sha": {}}), tenant=SHOP, sha="old")).work_off()
    await visit(page, "runs/run?task=report")
    await follow(page, "Rerun from here")
    await expect(page.locator("#consequences strong")).to_have_text(["report", "mail"])
    await page.get_by_text("Change parameters").click()
    await page.get_by_label("sha").fill("new")
    await press(page, "Rerun")
    await page.get_by_role("group", name="build is stale").get_by_label("Its result still stands").check()
    await press(page, "Rerun")
    await expect(page.locator("#params")).to_contain_text('"new"')
    assert await run_on(page, rig).work_off() == ["report", "mail"]


async def test_a_backfill_starts_a_few_runs_at_a_time_and_goes_on_where_it_stopped(page, visit, rig):
    await rig.define("nightly", flow(job("a"), triggers=[{"cron": "0 3 * * *", "timezone": "Europe/Berlin"}]))
    await visit(page, "workflows/nightly")
    await follow(page, "Backfill")
    for label, text in (("From", "2029-03-24"), ("To", "2029-03-26"), ("Runs at a time", "2")):
        await page.get_by_label(label, exact=True).fill(text)
    await press(page, "List the ticks")
    form = page.url.partition("/ns/shop/")[2]
    await press(page, "Start 3 runs")
    await expect(page.locator("#ticks h2")).to_have_text("3 ticks: 2 under way, 1 without a run")
    await visit(page, form)
    await press(page, "Start 1 run")
    for count in (2, 1):
        await expect(page.locator("#ticks h2")).to_contain_text(f"{count} under way")
        for [uid] in rig.connection.execute("SELECT run FROM perdure.tasks WHERE status = 'READY'").fetchall():
            await PlayedRun(rig, uid, SHOP).succeed("a")
    await expect(page.locator("#ticks h2")).to_have_text("3 ticks: 3 succeeded")
    await expect(page.locator("#ticks .lead")).to_contain_text(
        ["03-24 03:00 CET", "03-25 03:00 CEST", "03-26 03:00 CEST"]
    )


async def test_a_failed_job_that_a_new_parameter_makes_stale_is_run_anew_only_once_that_is_chosen(page, visit, rig):
    spec = flow(job("pay", input="${{ params.bank }}"), params={"bank": {"default": "old"}})
    run = await rig.begin(spec, tenant=SHOP)
    await (worker := await run.start("pay")).begin_effect("charge")
    await worker.record_effect("charge", 1)
    await worker.fail("NonRetryable")
    await visit(page, f"runs/{run.uid}/resume?letter={(await run.letters())['pay'].id}")
    await page.get_by_text("Change parameters").click()
    await page.get_by_label("bank").fill("new")
    await press(page, "Retry")
    await expect(page.get_by_role("group", name="pay")).to_contain_text("Choose one")
    await page.get_by_label("Run it again").check()
    await press(page, "Retry")
    await expect(page.locator("#phase")).to_have_text("Queued")
