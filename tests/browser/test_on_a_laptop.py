"""`perdure ui --local`, with real workers."""

import json
import re

import pytest
from playwright.async_api import expect

from perdure.primitives.times import format_duration
from tests.support import web
from tests.support.browser import click, follow, press, serving_ui, what_another_server_learns, without_a_reload
from tests.support.builders import flow, py, resource, sh, value, wait
from tests.support.scenarios import scenario

CHARGES = """
    import time
    def main(ctx):
        ctx.effect("charge", lambda: print("charging") or {"cents": 500})
        time.sleep(600 if ctx.attempt == 1 else 0)
"""
MARKUP = '<img src=x onerror=alert(1)></pre></textarea>"><script>alert(1)</script>'


@pytest.fixture
def ui(perdure):
    with serving_ui(perdure, "--local") as address:
        yield address


async def test_a_killed_workers_recovery_is_seen_as_it_happens_and_can_be_replayed(page, ui, laptop):
    async with laptop.running(flow(py("charge", CHARGES))) as run:
        await run.reaches("SIDE_EFFECT_RECORDED")
        await page.goto(ui)
        await page.get_by_role("link", name="run", exact=True).click()
        await expect(page.locator("[data-step=charge]")).to_contain_text("Running")
        async with without_a_reload(page):
            await page.locator("#event-2 summary").click()
            run.agent().kill()
            await expect(page.locator("#phase")).to_have_text("Succeeded")
            await expect(page.locator(".recovery")).to_contain_text(
                re.compile("charge recovered in .* attempt 2 took over")
            )
            await expect(page.locator(".recovery")).to_contain_text("It skipped 1 recorded effect")
            for kind in ("silence", "expired", "effect", "skipped"):
                await expect(page.locator(f".lane .{kind}")).to_have_count(1)
            await expect(page.locator("#replay")).to_contain_text("agrees with the database")
            await expect(page.locator("#event-2")).to_have_attribute("open", "")

            await page.locator("a.lane").first.click()
            await expect(page.locator("#task")).to_contain_text('"cents": 500')
            await page.get_by_role("slider").press("Home")
            await expect(page.locator("#phase")).to_have_text("Created")
            for _ in range(3):
                await page.keyboard.press("ArrowRight")
            await expect(page.locator("[data-step=charge]")).to_contain_text("Leased")
            await page.keyboard.press("End")
            await expect(page.locator("#phase")).to_have_text("Succeeded")
        journal = (await run.ended()).journal
    async with page.expect_download() as download:
        await follow(page, "Export journal")
    assert list(map(json.loads, (await (await download.value).path()).read_text().splitlines())) == journal
    await follow(page, "Overview")
    await expect(page.locator("main")).to_contain_text("charge lost its worker in run")


async def test_one_failed_job_is_retried_and_another_discarded(page, ui, perdure):
    cut_short = sh("wire", "echo $PERDURE_RUN >> sent; test -e mended || sleep 600", sideEffects=True, timeout="1s")
    for name, step in (("hopeless", value("sum", "${{ 1 / 0 }}")), ("doubtful", cut_short)):
        perdure("run", perdure.write(resource("Run", name, {"workflowSpec": flow(step)})), status=1)
    await page.goto(ui)
    await follow(page, "Failed jobs")
    await expect(page.locator("#pending")).to_have_text("2 pending")
    await page.get_by_role("link", name="wire", exact=True).click()
    await expect(page.get_by_role("group", name="Payload")).to_contain_text("test -e mended")

    await page.get_by_role("link", name="Retry", exact=True).first.click()
    await expect(page.locator("form")).to_contain_text("The outcome is unknown")
    (perdure.folder / "mended").touch()
    assert (perdure.folder / "sent").read_text() == "doubtful\n"
    await page.get_by_label("It did happen").check()
    await page.get_by_role("textbox").fill("not JSON, and then not wanted")
    await page.get_by_label("Run it again").check()
    await press(page, "Retry")
    await expect(page.locator("#phase")).to_have_text("Succeeded")
    assert len((perdure.folder / "sent").read_text().split()) == 2
    await page.get_by_role("link", name="doubtful", exact=True).click()
    await expect(page.locator("#head")).to_contain_text("Resumed as doubtful-retry-")

    await follow(page, "Failed jobs")
    await expect(page.locator("#pending")).to_have_text("1 pending")
    await press(page, "Discard")
    await page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    await expect(page.locator("#pending")).to_have_count(0)
    assert [each["status"] for each in perdure.json("dead-letters", "list", "--local")["items"]] == [
        "REQUEUED",
        "DISCARDED",
    ]


async def test_a_run_is_started_from_its_form_and_approved_by_keyboard_and_markup_stays_text(page, ui, perdure):
    echo = sh("echo", 'echo "$SAID"; test "$SAID" = fine', env={"SAID": "${{ params.said }}"}, retry={"maxAttempts": 1})
    params = {"said": {"default": "fine"}, "count": {"default": 0}}
    gate = wait("gate", signal="approved", **{"if": "${{ params.count > 0 }}"})
    spec = flow(gate, echo | {"continueOnFailure": True}, params=params, output="${{ steps.gate.output }}")
    perdure("run", perdure.write(resource("Workflow", "release", spec)))
    await page.goto(ui)
    await follow(page, "Workflows", "release")
    await page.get_by_label("said").fill(MARKUP)
    await page.get_by_label("count").fill("many")
    await page.keyboard.press("Enter")
    await expect(page.locator("main")).to_contain_text("must be of type integer")
    await expect(page.get_by_label("said")).to_have_value(MARKUP)
    await page.get_by_label("count").fill("1")
    await page.keyboard.press("Enter")

    await page.get_by_label("Payload of approved").press_sequentially(json.dumps(MARKUP), delay=30)
    await expect(page.locator("[data-step=echo]")).to_contain_text("Dead")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.locator("#phase")).to_have_text("Succeeded")
    await page.locator("[data-step=echo]").press("Enter")
    for name in ("Parameters", "Output"):
        await expect(page.get_by_role("group", name=name)).to_contain_text(json.dumps(MARKUP))
    for name in ("Log", "Error"):
        await expect(page.get_by_role("group", name=name)).to_contain_text(MARKUP)
    await expect(page.locator("main img, main script")).to_have_count(0)

    # Another project's Workflow of that name is not the one to run again.
    perdure("run", perdure.write(resource("Workflow", "release", flow(value("other", 1))), name="other.yaml"))
    await page.get_by_role("button", name="Run again").click()
    await page.get_by_role("dialog").get_by_role("button", name="Run again").click()
    await page.get_by_role("button", name="Cancel").click()
    await page.get_by_role("button", name="Cancel the run").click()
    await expect(page.locator("#phase")).to_have_text("Cancelled")


async def test_no_other_server_of_this_machine_gets_the_key_and_plain_links_still_work(page, ui):
    await page.goto(ui)
    await expect(page.get_by_role("link", name="Workers")).to_be_visible()
    assert await what_another_server_learns(page) == []
    another_tab = await page.context.new_page()
    await another_tab.goto(f"{ui.partition('?')[0]}/workers")
    await expect(another_tab.locator("[aria-current=page]")).to_have_text("Workers")


async def test_a_file_is_uploaded_from_the_form_and_a_saved_page_runs_no_script(page, ui, perdure, tmp_path):
    report = sh("report", "cp in page.html; cp in page.svg; cp in page.txt", load={"in": "${{ params.data }}"})
    report["save"] = {kind: f"page.{kind}" for kind in ("html", "svg", "txt")}
    params = {"data": {"type": "file"}, "region": {"enum": ["north", "south"]}}
    (tmp_path / "first").touch()
    file = perdure.write(resource("Workflow", "report", flow(report, params=params)))
    perdure("run", file, "-p", "data=first", "-p", "region=north")
    with web.serving() as elsewhere:
        script = f'document.documentElement.id = "ran"; fetch("{elsewhere.url}")'
        inside = f'<script>{script}</script><image href="{elsewhere.url}"/><text y="20">Sales</text>'
        content = f'<svg xmlns="http://www.w3.org/2000/svg">{inside}</svg>'
        (tmp_path / "sales").write_text(content)
        await page.goto(ui)
        await follow(page, "Workflows", "report")
        async with page.expect_response("**/files?name=sales"):
            await page.get_by_label("data").set_input_files(tmp_path / "sales")
        await expect(page.locator("input[type=file]:valid")).to_have_count(1)
        await page.get_by_label("region").select_option("south")
        await page.get_by_role("button", name="Start").click()
        await expect(page.locator("#phase")).to_have_text("Succeeded")

        for kind, text in (("html", "Sales"), ("svg", "Sales"), ("txt", content)):
            async with page.context.expect_page() as opened:
                await page.get_by_role("link", name=f"View page.{kind}").click()
            await (preview := await opened.value).wait_for_load_state()
            await expect(preview.locator("pre, text")).to_have_text(text)
            assert await preview.evaluate("[document.documentElement.id, origin]") == ["", "null"]
        assert elsewhere.asked == []
    async with page.expect_download() as begun:
        await page.get_by_role("link", name="Download page.html").click()
    download = await begun.value
    assert (download.suggested_filename, (await download.path()).read_text()) == ("page.html", content)


async def test_a_failed_verdict_needs_attention_says_how_to_reproduce_it_and_runs_again_with_its_faults(
    page, ui, perdure
):
    charge = py("charge", 'def main(ctx): ctx.effect("charge", lambda: open("witness", "a").write("x"))')
    kill = {"type": "worker-kill", "at": "before-effect-record"}
    slow = {"type": "latency", "at": "after-start", "delay": "10ms"}
    trial = scenario(flow(charge), slow, kill, expect={"duplicateEffects": 0}, seed=7)
    [verdict] = perdure.json("chaos", perdure.write(trial), status=1)
    await page.goto(ui)
    await expect(page.locator("#attention")).to_contain_text("has failed its scenario's verdict")
    await click(page.locator("#attention").get_by_role("link", name=verdict["run"]))
    [told], took = verdict["recoveries"], format_duration(verdict["faults"][1]["recovery"])
    await expect(page.locator(".recovery.warn")).to_contain_text(
        f"{told['headline']} A worker-kill fault hit attempt 1"
    )
    await expect(page.locator(".recovery")).to_contain_text(f"took over after {took}")
    await expect(page.locator("#verdict")).to_contain_text(f"held up for {took}")
    await expect(page.locator("main")).not_to_contain_text("recovered")
    assert told["headline"] in perdure("status", verdict["run"], "--local").stdout
    await page.get_by_role("slider").press("Home")
    await expect(page.locator("#verdict, #failed-verdict, .recovery")).to_have_count(0)
    await page.keyboard.press("End")

    command = await page.locator("#failed-verdict code").inner_text()
    [again] = perdure.json(*command.split()[1:], status=1)
    assert (again["seed"], [each["type"] for each in again["faults"]]) == (7, ["latency", "worker-kill"])
    await press(page, "Run again")
    await page.get_by_role("dialog").get_by_role("button", name="Run again").click()
    await expect(page.locator("h1")).not_to_contain_text(verdict["run"])
    await expect(page.locator("#failed-verdict")).to_contain_text("duplicateEffects")
    assert (perdure.folder / "witness").read_text() == "x" * 6
    await follow(page, "Workers", "charge in trial")
    await expect(page.locator("#task h2")).to_contain_text("charge")
