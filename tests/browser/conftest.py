import pytest

from perdure.api import server
from perdure.web import app
from tests.support.browser import chromium, tab


@pytest.fixture(scope="session")
async def browser():
    async with chromium() as launched:
        yield launched


@pytest.fixture
async def page(browser):
    async with tab(browser) as opened:
        yield opened


@pytest.fixture
async def visit(catalog, unused_tcp_port):
    """Opens a page of the namespace `shop`, in the dashboard as the operator serves it for the rig's engine."""

    async def go_to(page, path=""):
        if page.url == "about:blank":
            await page.goto(f"http://127.0.0.1:{unused_tcp_port}/ui/sign-in")
            await page.get_by_label("Token").fill("right")
            await page.keyboard.press("Enter")
            await page.wait_for_url(lambda url: "sign-in" not in url)
        root = await page.locator("body").get_attribute("data-root")
        return await page.goto(f"http://127.0.0.1:{unused_tcp_port}{root}/ns/shop/{path}".removesuffix("/"))

    async with server.serving(app.beside(catalog.app()), server.listen("127.0.0.1", unused_tcp_port)):
        yield go_to
