import pytest
from playwright.async_api import expect

from tests.support.browser import chromium, serving_ui, tab, without_a_reload
from tests.support.builders import flow, job, resource, wait
from tests.support.cluster import SYSTEM, ClusterRun, background_kubectl, kubectl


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

        with background_kubectl("port-forward", "-n", SYSTEM, "service/perdure", ":8080") as port:
            await page.goto(f"http://127.0.0.1:{port}/ui/ns/{namespace.name}/runs/run")
            await page.get_by_label("Token").fill(namespace.token_with("view"))
            await page.keyboard.press("Enter")
            await page.get_by_role("button", name="Run again").click()
            await page.get_by_role("dialog").get_by_role("button", name="Run again").click()
            await expect(page.get_by_role("alert")).to_contain_text("may not create runs")
