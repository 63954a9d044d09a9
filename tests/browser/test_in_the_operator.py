"""The dashboard as the operator serves it, with the test playing the workers."""

from playwright.async_api import expect

from perdure.api import server
from perdure.api.access import Backend
from perdure.local.cluster import LocalCluster, tenant
from perdure.web import app
from tests.support import web
from tests.support.browser import tab, what_another_server_learns, without_a_reload
from tests.support.builders import flow, job, loop, undo, wait


def serving(rig, port):
    keys = LocalCluster("right")
    return server.serving(app.beside(server.api(Backend(rig.engine, keys, keys))), server.listen("127.0.0.1", port))


async def sign_in(page, token):
    await page.get_by_label("Token").fill(token)
    await page.get_by_label("Token").press("Enter")
    await page.wait_for_load_state()


async def test_the_live_view_outlasts_a_restart_and_misses_no_event(page, rig, unused_tcp_port):
    run = await rig.begin(flow(job("a"), job("b", needs=["a"])), tenant=tenant("shop"))
    async with serving(rig, unused_tcp_port):
        await page.goto(f"http://127.0.0.1:{unused_tcp_port}/ui/ns/shop/runs/run")
        await sign_in(page, "wrong")
        await expect(page.get_by_role("alert")).to_be_visible()
        await sign_in(page, "right")
        await expect(page.locator("#phase")).to_have_text("Queued")
    async with without_a_reload(page):
        await expect(page.get_by_text("The connection is lost")).to_be_visible()
        await run.succeed("a")
        async with serving(rig, unused_tcp_port):
            await expect(page.get_by_text("The connection is lost")).to_be_hidden()
            await run.succeed("b")
            await expect(page.locator(".event summary code")).to_have_text(
                [each["type"] for each in await run.journal()]
            )


async def test_another_site_cannot_act_for_someone_who_is_signed_in(page, rig, unused_tcp_port):
    run, home = await rig.begin(flow(job("a")), tenant=tenant("shop")), f"http://127.0.0.1:{unused_tcp_port}"
    async with serving(rig, unused_tcp_port):
        await page.goto(home)
        await sign_in(page, "right")
        await expect(page.get_by_role("link", name="shop")).to_be_visible()
        # Another port of the same host is the same site, so the cookie is sent if it has learned the session's path.
        root = page.url.removesuffix("/")
        with web.serving() as other:
            form = f'<form method="post" action="{root}/ns/shop/runs/run/cancel"><button>Win</button></form>'
            other.answers((200, {"Content-Type": "text/html"}, form.encode()))
            await page.goto(other.url)
            await page.get_by_role("button").click()
        await expect(page.get_by_role("alert")).to_have_text("This request came from another site")
    assert await run.phase() == "QUEUED"


async def test_no_page_is_wider_than_a_phone(browser, rig, unused_tcp_port):
    long = "a" * 63
    steps = loop(long, job(long[1:], continueOnFailure=True), count=2), wait("gate", signal=long)
    run = await rig.begin(flow(*steps), tenant=tenant("shop"), name=long, workflow=long)
    await run.fail(task := f"{long}[0].{long[1:]}", reason="NonRetryable", message=long * 9, stack=long * 9)
    letter, home = (await run.letters())[task].id, f"http://127.0.0.1:{unused_tcp_port}/ui"
    async with serving(rig, unused_tcp_port), tab(browser, viewport={"width": 360, "height": 700}) as page:
        await page.goto(home)
        await sign_in(page, "right")
        await expect(page.get_by_role("link", name="shop")).to_be_visible()
        home = page.url.removesuffix("/")
        pages = (
            "",
            "/runs",
            f"/runs/{long}?task={task}",
            f"/failed?open={letter}",
            f"/runs/{long}/resume?letter={letter}",
            f"/runs/{long}/tasks",
            f"/runs/{long}/iterations?loop={long}",
            f"/runs/{long}/logs",
            "/bulk?action=discard",
            "/workers",
        )
        for path in (*(f"ns/shop{each}" for each in pages), "glossary"):
            assert (await page.goto(f"{home}/{path}")).ok
            assert await page.evaluate("document.documentElement.scrollWidth") == 360, path


async def test_behind_a_port_forward_no_other_server_gets_the_token_and_plain_links_still_work(
    page, rig, unused_tcp_port
):
    await rig.begin(flow(job("a")), tenant=tenant("shop"))
    link = f"http://127.0.0.1:{unused_tcp_port}/ui/ns/shop/runs/run?task=a"
    async with serving(rig, unused_tcp_port):
        await page.goto(link)
        await sign_in(page, "right")
        await expect(page.locator("#task")).to_be_visible()
        await page.wait_for_load_state()  # By then its script has noted the session's path.
        assert await what_another_server_learns(page) == []

        await page.goto(link)
        await expect(page.locator("#task")).to_be_visible()
        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_label("Token")).to_be_visible()
        await page.wait_for_load_state()
        assert await page.context.cookies() == []
        await page.goto(link)
        await sign_in(page, "right")
        await expect(page.locator("#task")).to_be_visible()


async def test_a_run_is_paused_and_cancelled_and_its_undos_are_drawn(page, rig, unused_tcp_port):
    each = loop("each", job("charge", **undo()), count=3, needs=["reserve"])
    spec = flow(job("reserve", **undo()), each, job("ship", needs=["each"], **undo()))
    run = await rig.begin(spec, tenant=tenant("shop"))
    for task in ("reserve", "each[0].charge", "each[1].charge"):
        await run.succeed(task)
    async with serving(rig, unused_tcp_port):
        await page.goto(f"http://127.0.0.1:{unused_tcp_port}/ui/ns/shop/runs/run")
        await sign_in(page, "right")
        await page.get_by_role("button", name="Pause").click()
        await expect(page.locator("#message")).to_contain_text("Paused")
        await run.cancel()
        await run.work_off("each[0].charge/undo")
        await expect(page.locator('[data-step="ship/undo"]')).to_contain_text("Nothing to undo")
        await page.locator('[data-step="each/undo"]').click()
        await page.get_by_role("link", name="Previous").click()
        await expect(page.locator('[data-step="charge"]')).to_contain_text("undone")
        await page.locator('[data-step="charge/undo"]').click()
        await expect(page.locator("#task h2")).to_contain_text("each[1].charge/undo")
        await expect(page.locator("#timeline")).to_contain_text("each[0].charge/undo")
