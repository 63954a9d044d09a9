"""Takes the README's picture, of a real recovery: `python -m tests.browser.screenshot FILE`."""

import asyncio
import sys
import tempfile
from pathlib import Path

from playwright.async_api import expect

from tests.support import ROOT
from tests.support.browser import chromium, serving_ui, tab
from tests.support.commands import Perdure


async def main(file):
    with tempfile.TemporaryDirectory() as folder:
        perdure = Perdure(Path(folder), PERDURE_HOME=folder)
        examples = (ROOT / "examples" / name for name in ("order.yaml", "order-chaos.yaml"))
        [verdict] = perdure.json("chaos", *examples, "--heartbeat", "1s")
        with serving_ui(perdure, "--local") as address:
            options = {"viewport": {"width": 1200, "height": 811}, "device_scale_factor": 1.5}
            async with chromium() as browser, tab(browser, **options) as page:
                await page.goto(address)
                await page.get_by_role("link", name=verdict["run"]).click()
                await expect(page.locator("#replay")).to_contain_text("agrees")
                await page.mouse.move(0, 0)
                await page.screenshot(path=file)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
