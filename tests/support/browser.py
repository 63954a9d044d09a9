"""Real Chromium, from the PATH, and `perdure ui` for it to look at."""

import contextlib
import shutil
import signal

from playwright.async_api import async_playwright, expect

from tests.support import web

expect.set_options(timeout=60_000)


@contextlib.asynccontextmanager
async def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "these tests need chromium on the PATH"
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program)


@contextlib.asynccontextmanager
async def tab(browser, **options):
    """It fails on a script's error, a breach of the content security policy, or an injected `alert`."""
    faults = []
    async with await browser.new_context(**options) as context:
        context.set_default_timeout(60_000)
        page = await context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == [], faults


@contextlib.asynccontextmanager
async def without_a_reload(page):
    await page.evaluate("window.isTheSame = true")
    yield
    assert await page.evaluate("window.isTheSame")


@contextlib.contextmanager
def serving_ui(perdure, *arguments):
    """Yields the address with its key."""
    process = perdure.start("ui", "--no-browser", *arguments)
    try:
        address = process.stdout.readline().strip()
        assert address, process.stderr.read()
        yield address
    finally:
        process.send_signal(signal.SIGINT)
        perdure.finish(process, status=130)


async def what_another_server_learns(page):
    """The user goes from a page of the dashboard to another port of its host, and to each path that is no secret.

    Returns all that this server was told beyond that, and all that its pages' scripts can read.
    """
    learned = []
    with web.serving() as other:
        other.answers((200, {"Content-Type": "text/html"}, b"<h1>Other</h1>"))
        for path in ("/", "/ui", "/ui/", "/ui/ns/default", "/ui/sign-in", "/ui/static/live.js"):
            await page.evaluate("url => location.assign(url)", other.url + path)
            await page.wait_for_url(other.url + path)
            learned += await page.evaluate("[document.cookie, document.referrer, name, ...Object.values(localStorage)]")
        learned += [asked.headers.get(name) for asked in other.asked for name in ("Cookie", "Referer", "Origin")]
    return [each for each in learned if each and not each.startswith(other.url)]


async def click(element):
    """A new page shows its elements before its scripts listen to them."""
    await element.click()
    await element.page.wait_for_load_state()


async def follow(page, *names):
    for name in names:
        await click(page.get_by_role("link", name=name).first)


async def press(page, name):
    await click(page.get_by_role("button", name=name, exact=True).first)
