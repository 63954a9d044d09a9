"""The graph of a large run: what is in view, and zooming, panning and finding."""

import pytest
from playwright.async_api import expect

from perdure.local.cluster import tenant
from tests.support.browser import tab, without_a_reload
from tests.support.builders import finally_, flow, job, kubernetes, loop, switch, value, wait
from tests.support.graphs import BROKEN, chain, warehouse

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
FAR = "render-customer-orders-report-07"

_IN_VIEW = """canvas => {
  const room = canvas.getBoundingClientRect();
  return [...canvas.querySelectorAll("[data-step]")].filter((node) => {
    const box = node.getBoundingClientRect();
    return box.left >= room.left && box.right <= room.right && box.top >= room.top && box.bottom <= room.bottom;
  }).map((node) => node.dataset.step);
}"""
_OVERFLOWING = """groups => groups.filter((group) => {
  const box = [...group.querySelectorAll("rect:not([x])")].at(-1).getBBox();
  return [...group.querySelectorAll("text")].map((text) => text.getBBox()).some((text) =>
    text.x < 0 || text.y < 0 || text.x + text.width > box.width || text.y + text.height > box.height);
}).map((group) => group.textContent)"""


@pytest.fixture
def visit(visit):
    async def go_to_the_graph(page, path="runs/run"):
        await visit(page, path)
        await canvas(page).scroll_into_view_if_needed()

    return go_to_the_graph


@pytest.fixture
async def run(rig):
    """Of 60 steps, and at `BROKEN`."""
    return await rig.begin(warehouse(60), tenant=tenant("shop"))


def canvas(page):
    return page.locator(".canvas").first


def step(page, name):
    return page.locator(f'[data-step="{name}"]')


async def in_view(page):
    return await canvas(page).evaluate(_IN_VIEW)


async def zoom(page):
    return await canvas(page).locator("svg").evaluate("svg => svg.getScreenCTM().a")


async def scroll(page):
    return await canvas(page).evaluate("canvas => [canvas.scrollLeft, canvas.scrollTop]")


async def middle(locator):
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("device", [{}, PHONE], ids=["wide", "phone"])
async def test_it_opens_on_the_dead_step_unless_another_is_chosen(browser, visit, run, device):
    await run.work_off(BROKEN)
    async with tab(browser, **device) as page:
        await visit(page)
        assert BROKEN in await in_view(page)
        assert await zoom(page) >= 0.75
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        await page.goto(f"{page.url}?task={FAR}")
        assert FAR in await in_view(page)


async def test_it_opens_on_a_waiting_step(page, visit, rig):
    steps = chain([f"step-{n}" for n in range(80)])
    await rig.begin(flow(job("busy"), *steps, wait("approve", signal="go", needs=["step-79"])), tenant=tenant("shop"))
    await visit(page)
    assert "approve" in await in_view(page)


async def test_a_case_that_was_not_chosen_stays_untaken_although_its_step_runs(page, visit, rig):
    pay = value("pay", 1, needs=["ask", "size.small"], join="any")
    spec = flow(switch("size", "small", large="${{ true }}"), value("ask", 1, needs=["size.large"]), pay)
    await rig.begin(spec, tenant=tenant("shop"))
    await visit(page)
    await expect(page.locator(".case.taken")).to_have_text("large")
    await expect(page.locator(".edge.untaken")).to_have_count(2)


@pytest.mark.parametrize("path", ["runs/run", "workflows/flow"])
async def test_all_text_is_whole_and_inside_its_shape(page, visit, rig, path):
    widest, manifest = "W" * 63, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    spec = flow(
        switch("s", widest, m="${{ false }}"),
        value(widest, 1, needs=[f"s.{widest}"]),
        loop("l", value("v", 1), count=2, needs=[widest]),
        kubernetes("k", "create", manifest, step={"needs": ["l"]}),
        **finally_(job("f")),
    )
    await rig.define("flow", spec)
    await (await rig.begin(spec, tenant=tenant("shop"))).work_off()
    await visit(page, path)
    await expect(step(page, widest).locator("text").first).to_have_text(widest)
    await expect(page.locator(".case")).to_have_text(widest)
    assert await page.locator(".node, .case, .frame").evaluate_all(_OVERFLOWING) == []


@pytest.mark.usefixtures("run")
async def test_buttons_and_keys_zoom_and_fit(page, visit):
    await visit(page)
    usual = await zoom(page)
    await page.get_by_role("button", name="Zoom in").press("Enter")
    assert await zoom(page) > usual
    await page.get_by_role("button", name="Zoom out").click()
    assert await zoom(page) == pytest.approx(usual, abs=0.01)
    await page.get_by_role("button", name="Fit the whole graph").click()
    assert len(await in_view(page)) == 60
    await page.get_by_role("button", name=f"Show {BROKEN}").click()
    assert (BROKEN in await in_view(page), await zoom(page)) == (True, pytest.approx(1))
    await canvas(page).press("-")
    assert await zoom(page) < 1
    await canvas(page).press("0")
    assert len(await in_view(page)) == 60


@pytest.mark.usefixtures("run")
async def test_the_wheel_zooms_about_the_pointer_and_a_drag_pans_without_choosing_a_step(page, visit):
    await visit(page)
    aside = step(page, "load-customer-orders-america-east-1")
    address, usual, (x, y) = page.url, await zoom(page), await middle(aside)
    await page.mouse.move(x, y)
    await page.keyboard.down("Control")
    await page.mouse.wheel(0, -100)
    await page.keyboard.up("Control")
    await page.wait_for_function("usual => document.querySelector('.graph').getScreenCTM().a > usual", arg=usual)
    assert await middle(aside) == pytest.approx((x, y), abs=3)
    await page.mouse.down()
    await page.mouse.move(x - 200, y - 30, steps=4)
    await page.mouse.up()
    assert (await middle(aside), page.url) == (pytest.approx((x - 200, y - 30), abs=3), address)
    await aside.click()
    await expect(page.locator("#task")).to_contain_text("load-customer-orders-america-east-1")


@pytest.mark.usefixtures("run")
async def test_a_pinch_zooms_the_graph_and_not_the_page(browser, visit):
    async with tab(browser, **PHONE) as page:
        await visit(page)
        usual, (x, y) = await zoom(page), await middle(canvas(page))
        screen = await page.context.new_cdp_session(page)
        for kind, reach in (("touchStart", 120), ("touchMove", 90), ("touchMove", 60), ("touchEnd", 0)):
            fingers = [{"x": x + side * reach, "y": y} for side in (-1, 1) if reach]
            await screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        assert (await zoom(page), await page.evaluate("visualViewport.scale")) == (pytest.approx(usual / 2, 0.02), 1)


@pytest.mark.usefixtures("run")
async def test_a_step_is_found_by_parts_of_its_name_and_opened_with_the_keyboard(page, visit):
    await visit(page)
    search, count = page.get_by_label("Find a step"), page.locator(".viewer output")
    await search.fill("nothing like it")
    await expect(count).to_have_text("No match")
    await search.fill("Report 0")
    await expect(count).to_have_text("1 of 11")
    for _ in range(7):
        await search.press("Enter")
    assert FAR in await in_view(page)
    await search.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(page.locator("#task")).to_contain_text(FAR)


async def test_zoom_scroll_and_search_outlast_live_updates(page, visit, run):
    await visit(page)
    await page.get_by_label("Find a step").fill("schema-03")
    await page.get_by_role("button", name="Zoom in").click()
    before = await zoom(page), await scroll(page)
    async with without_a_reload(page):
        await run.work_off(BROKEN)
        await expect(step(page, BROKEN)).to_contain_text("Dead")
    assert (await zoom(page), await scroll(page)) == before
    await expect(page.locator(".viewer output")).to_have_text("1 of 1")


@pytest.mark.usefixtures("run")
async def test_without_scripts_it_is_a_picture_that_scrolls(browser, visit):
    async with tab(browser, java_script_enabled=False) as page:
        await visit(page)
        await expect(page.get_by_label("Find a step")).to_be_hidden()
        await step(page, FAR).click()
        await expect(page.locator("#task")).to_contain_text(FAR)
