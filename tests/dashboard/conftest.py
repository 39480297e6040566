import os
import shutil
from contextlib import asynccontextmanager

import pytest
import pytest_asyncio

from podledger.listener import Address, listening
from podledger.settings import ListenSettings
from podledger.viewer.dashboard.server import routes

TRACE_URL = "http://127.0.0.1:16686/trace/{trace_id}"  # never followed
PATIENCE_MS = 60_000
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture
def serving(tmp_path):
    """Serves the history in `tmp_path`, and gives the address."""

    @asynccontextmanager
    async def serve(port=0, trace_url=TRACE_URL, **settings):
        address, given = Address("127.0.0.1", port), ListenSettings(**settings)
        async with listening(address, given, routes(tmp_path, trace_url)) as bound:
            yield f"http://{bound}"

    return serve


@pytest_asyncio.fixture(loop_scope="module")
async def site(serving):
    async with serving() as url:
        yield url


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if "CI" in os.environ else pytest.skip
        stop("the dashboard's browser tests need chromium on PATH")
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        await browser.close()


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """Fails its test on an error in the script, or a breach of the content security policy."""
    context = await browser.new_context()
    context.set_default_timeout(PATIENCE_MS)
    page, troubles = await context.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and troubles.append(said.text))
    yield page
    await context.close()
    assert not troubles
