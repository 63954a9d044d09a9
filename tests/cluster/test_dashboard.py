import contextlib

import pytest
from playwright.async_api import expect

from tests.support.authenticating_proxy import authenticating_proxy
from tests.support.browser import chromium, serving_ui, tab, without_a_reload
from tests.support.builders import flow, job, resource, wait
from tests.support.cluster import SYSTEM, ClusterRun, background_kubectl, kubectl


@pytest.fixture
def waiting(namespace):
    (run := namespace.start(flow(wait("gate", signal="approved")))).reaches("TASK_WAITING")
    return run


@contextlib.asynccontextmanager
async def on_the_operator():
    """Yields a tab, and the address of the operator's own dashboard."""
    async with chromium() as browser, tab(browser) as page:
        with background_kubectl("port-forward", "-n", SYSTEM, "service/perdure", ":8080") as port:
            yield page, f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def short_lived_token(namespace, account):
    """Kubernetes gives none for less than ten minutes, so it is bound to a Secret that is deleted afterwards."""
    namespace.kubectl("create", "secret", "generic", "bound")
    yield namespace.kubectl(
        "create", "token", account, "--bound-object-kind=Secret", "--bound-object-name=bound"
    ).strip()
    namespace.kubectl("delete", "secret", "bound")


async def paste(page, token):
    await page.get_by_label("Token").fill(token)
    await page.keyboard.press("Enter")


async def approve(page, run, by):
    await page.get_by_role("button", name="Approve").click()
    await expect(page.get_by_role("button", name="Run again")).to_be_visible()
    [signal] = run.journal().all("SIGNAL_RECEIVED")
    assert signal["data"]["actor"] == f"system:serviceaccount:{run.namespace.name}:{by}"


@pytest.mark.disruptive
async def test_through_perdure_ui_a_run_is_started_and_followed_across_a_restart(cluster, namespace, perdure):
    namespace.apply(resource("Workflow", "release", flow(wait("gate", signal="approved"), job("a", needs=["gate"]))))
    async with chromium() as browser, tab(browser) as page:
        with serving_ui(perdure, "-n", namespace.name) as address:
            await page.goto(address)
            await page.get_by_role("link", name="Workflows").first.click()
            await page.get_by_role("link", name="release").click()
            await page.get_by_label("Name of the run").fill("run")
            await page.get_by_role("button", name="Start").click()
            await expect(page.get_by_role("button", name="Approve")).to_be_visible()
            async with without_a_reload(page):
                kubectl("scale", "deployment/perdure", "-n", SYSTEM, "--replicas=0")
                try:
                    await expect(page.get_by_text("The connection is lost")).to_be_visible()
                    (run := ClusterRun(namespace, "run")).patch({"signals": {"approved": {}}})
                finally:
                    kubectl("scale", "deployment/perdure", "-n", SYSTEM, "--replicas=1")
                cluster.wait_until_healthy()
                run.ends()
                await expect(page.locator(".event summary code")).to_have_text([each["type"] for each in run.journal()])


async def test_a_user_signs_in_to_the_page_they_wanted_acts_under_their_name_and_signs_out(namespace, waiting):
    async with on_the_operator() as (page, origin):
        await page.goto(f"{origin}/ui/ns/{namespace.name}/runs/run")
        await paste(page, "not-a-token")
        await expect(page.get_by_role("alert")).to_contain_text("Kubernetes does not accept this token")
        await paste(page, namespace.token_with("edit"))
        await expect(page.get_by_role("banner")).to_contain_text(f"Signed in as {namespace.name}:edit")
        address = page.url
        await approve(page, waiting, by="edit")

        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_label("Token")).to_be_visible()
        assert await page.context.cookies() == []
        await page.goto(address)
        await expect(page.get_by_label("Token")).to_be_visible()


async def test_a_live_page_whose_token_expires_asks_for_another_and_then_goes_on(namespace, waiting):
    lasting = namespace.token_with("edit")
    async with on_the_operator() as (page, origin):
        await page.goto(f"{origin}/ui/ns/{namespace.name}/runs/run")
        with short_lived_token(namespace, "edit") as token:
            await paste(page, token)
            await expect(page.get_by_role("button", name="Approve")).to_be_visible()
        await expect(page.get_by_role("alert")).to_contain_text("It has probably expired")
        await paste(page, lasting)
        await approve(page, waiting, by="edit")


async def test_a_viewer_sees_a_run_and_may_not_act_on_it_or_see_another_namespace(namespace, other_namespace, waiting):
    async with on_the_operator() as (page, origin):
        await page.goto(f"{origin}/ui/ns/{namespace.name}/runs/run")
        await paste(page, namespace.token_with("view"))
        await expect(page.get_by_role("button", name="Approve")).to_be_visible()
        address = page.url
        await page.get_by_role("button", name="Approve").click()
        await expect(page.get_by_role("alert")).to_contain_text("may not patch runs")
        assert waiting.journal().all("SIGNAL_RECEIVED") == []

        waiting.patch({"signals": {"approved": {}}})
        waiting.ends()
        await page.goto(address)
        await page.get_by_role("button", name="Run again").click()
        await page.get_by_role("dialog").get_by_role("button", name="Run again").click()
        await expect(page.get_by_role("alert")).to_contain_text("may not create runs")
        assert len(namespace.objects("runs")) == 1

        await page.goto(address.replace(namespace.name, other_namespace.name))
        await expect(page.get_by_role("alert")).to_contain_text("may not get runs")


@pytest.mark.disruptive
async def test_through_a_proxy_nobody_pastes_a_token_and_one_that_expires_causes_no_loop(cluster, namespace, waiting):
    editor, viewer = namespace.token_with("edit"), namespace.token_with("view")
    with cluster.reconfigured() as values:
        cluster.install(values | {"sso": {"enabled": True}})
        async with on_the_operator() as (page, origin):
            with authenticating_proxy(origin) as proxy:
                address = f"{proxy.url}/ui/ns/{namespace.name}/runs/run"
                proxy.token = viewer
                await page.goto(address)
                await page.get_by_role("link", name="Log in").click()
                await expect(page.get_by_role("banner")).to_contain_text(f"Signed in as {namespace.name}:view")
                await page.get_by_role("button", name="Approve").click()
                await expect(page.get_by_role("alert")).to_contain_text("may not patch runs")

                with short_lived_token(namespace, "edit") as proxy.token:
                    await page.goto(address)
                    await expect(page.get_by_role("button", name="Approve")).to_be_visible()
                async with without_a_reload(page):
                    await expect(page.get_by_role("alert")).to_contain_text("It has probably expired")
                reply = await page.reload()
                assert (reply.status, reply.request.redirected_from) == (401, None)
                proxy.token = editor
                await approve(page, waiting, by="edit")
                assert [cookie["name"] for cookie in await page.context.cookies()] == ["proxy"]

                await page.get_by_role("link", name="Overview").click()
                await expect(page.get_by_role("heading", name="Overview")).to_be_visible()
                # The proxy would send a request for a script or an image to the provider, which the page forbids.
                await page.wait_for_load_state("networkidle")
                await page.context.clear_cookies()
                await page.get_by_role("link", name="Log in").click()
                await expect(page.get_by_role("heading", name="Overview")).to_be_visible()
                await page.wait_for_load_state("networkidle")
                await page.get_by_role("link", name="Sign out").click()
                await expect(page.get_by_role("link", name="Log in")).to_be_visible()
                await page.goto(address)
                await expect(page.get_by_role("link", name="Log in")).to_be_visible()
