import pytest

from tests.support.browser import chromium, tab


@pytest.fixture(scope="session")
async def browser():
    async with chromium() as launched:
        yield launched


@pytest.fixture
async def page(browser):
    async with tab(browser) as opened:
        yield opened
