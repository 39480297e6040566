"""The dashboard in a real Chromium."""

import re

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from podledger.viewer.dashboard.lists import PAGE_ROWS
from tests.dashboard import fleet
from tests.dashboard.fleet import ago
from tests.unit.viewer.diary import TRACE_ID, Diary, ref

pytestmark = pytest.mark.asyncio(loop_scope="module")
LISTS = ("", "workloads", "maintenance", "nodes", "pending")
MARKUP = "\"'><em id=planted>x</em> &amp; {{7*7}}"


def names(page):
    return page.locator("#rows a.name")


async def tab_to(page, locator):
    for _ in range(40):
        await page.keyboard.press("Tab")
        if await locator.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("the Tab key does not reach it")


async def update(page):
    """As on coming back to the tab, which saves waiting for the next poll."""
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


async def test_the_keyboard_leads_from_the_overview_to_a_trace(page, site, tmp_path):
    fleet.busy(tmp_path)
    await page.goto(site)
    await page.keyboard.press("Tab")
    await expect(page.get_by_text("Skip to the content")).to_be_focused()
    await tab_to(page, page.get_by_role("link", name="Workloads"))
    async with page.expect_navigation():
        await page.keyboard.press("Enter")
    for key in "jjk":
        await page.keyboard.press(key)
    await expect(names(page).first).to_be_focused()

    await page.keyboard.press("/")
    await page.keyboard.type("job ETL/")  # j and / are plain text here
    await expect(names(page)).to_have_text(["nightly"])
    await page.keyboard.press("ArrowDown")
    async with page.expect_navigation():
        await page.keyboard.press("Enter")
    await expect(page.locator(".part-wait")).to_contain_text("nightly-2 exited with code 137")
    bars = page.locator(".timeline rect:not(.Unplaced)")
    drawn = await bars.evaluate_all("all => all.map(b => [b.classList[0], b.getBBox().x])")
    assert [kind for kind, _ in drawn] == ["Failed", "Wait"] * 3
    assert [x for _, x in drawn] == sorted({x for _, x in drawn})
    trace = page.locator(".part-wait a.trace")
    await tab_to(page, trace)
    await expect(trace).to_have_attribute("href", f"http://127.0.0.1:16686/trace/{TRACE_ID}")

    await page.go_back()
    await expect(page.locator("#search")).to_have_value("job ETL/")
    await expect(names(page)).to_have_text(["nightly"])


async def test_an_update_keeps_typed_text_focus_and_scroll(page, site, tmp_path):
    diary = fleet.synced()
    jobs = [fleet.running(diary, f"job-{n}", minutes_ago=100 + n) for n in range(PAGE_ROWS - 5)]
    fleet.file(tmp_path, diary)
    await page.goto(f"{site}/workloads")
    await page.locator("#search").press_sequentially("job-")
    await page.keyboard.press("ArrowLeft")
    fleet.running(news := Diary(), "job-new")
    fleet.file(tmp_path, news)
    await expect(names(page).first).to_have_text("job-new")
    await expect(page.locator("#search")).to_be_focused()
    typed = await page.locator("#search").evaluate("box => [box.value, box.selectionStart]")
    assert typed == ["job-", 3]

    link = page.get_by_role("link", name="job-30")
    await link.focus()
    top = (await link.bounding_box())["y"]
    fleet.running(news := Diary(), "job-newer", minutes_ago=1)
    news.say(ago(0), jobs[30], "jobs/complete", "CompletionsReached")
    fleet.file(tmp_path, news)
    await expect(page.locator("tr", has=link)).to_contain_text("Complete")  # by the timer alone
    await expect(names(page).first).to_have_text("job-newer")
    await expect(link).to_be_focused()
    assert await page.evaluate("scrollY") > 0
    assert (await link.bounding_box())["y"] == pytest.approx(top, abs=2)


async def test_rows_that_change_places_leave_the_focus_where_it_was(page, site, tmp_path):
    fleet.busy(tmp_path)
    await page.goto(f"{site}/maintenance")
    queue = page.locator("#queue a.name")
    await expect(queue).to_have_text(["n3", "n2"])
    for name, node, order in (("firmware-n2", "n2", 1), ("repair-n3", "n3", 2)):
        await page.get_by_role("link", name="n2").focus()
        request = ref(name, "NodeMaintenance", uid=f"{name}-uid")
        news = Diary()
        news.say(ago(0), request, "maintenance/rank", "Ranked", urgency=order * 10**10)
        fleet.file(tmp_path, news)
        await update(page)
        await expect(queue.first).to_have_text(node)
        await expect(page.get_by_role("link", name="n2")).to_be_focused()


async def test_it_says_when_the_viewer_is_gone_and_can_be_paused(page, serving, tmp_path):
    fleet.file(tmp_path, fleet.synced())
    live, notice = page.locator("#live"), page.get_by_role("status")
    async with serving() as site:
        await page.goto(f"{site}/workloads")
        await expect(live).to_have_text("Live")
    await update(page)
    await expect(notice).to_contain_text("cannot be reached")
    await expect(live).to_have_text("Offline")
    await expect(page.locator("#empty")).to_contain_text("No workloads yet")
    async with serving(int(site.rpartition(":")[2])):
        await update(page)
        await expect(notice).to_be_empty()
        await live.press("Space")
        await expect(live).to_have_text("Paused")
        fleet.running(news := Diary(), "late")
        fleet.file(tmp_path, news, heard=5)
        await live.press("Space")
        await expect(names(page)).to_have_text(["late"])
        await expect(page.locator("#notices")).to_contain_text(re.compile(r"east was last heard"))


async def test_markup_in_names_and_messages_stays_text(page, site, tmp_path):
    diary = fleet.synced()
    job = fleet.failed(diary, MARKUP, message=MARKUP)
    diary.start(ago(3), job, f"pod {MARKUP}", MARKUP, role=MARKUP)
    diary.end(ago(2), f"pod {MARKUP}", "Disrupted", disrupted_by=MARKUP, exit_reason=MARKUP)
    diary.say(ago(9), job, "jobs/wait", MARKUP, MARKUP, f"00-{MARKUP}-1-01")
    diary.node(ago(3), MARKUP, MARKUP, "True", MARKUP, actor=MARKUP)
    fleet.unplaced(diary, MARKUP, MARKUP)
    fleet.suspect(diary, MARKUP, MARKUP, MARKUP)
    request = ref(MARKUP, "NodeMaintenance")
    diary.say(ago(4), request, "maintenance/enter", "Pending", node=MARKUP, requestor=MARKUP)
    diary.say(ago(4), request, "maintenance/wait", MARKUP, MARKUP)
    fleet.file(tmp_path, diary, MARKUP, heard=5)

    async def check():
        await expect(page.locator("main")).to_contain_text(MARKUP)
        assert await page.locator("em").count() == 0

    for path in LISTS:
        await page.goto(f"{site}/{path}")
        await check()
        async with page.expect_navigation() as followed:
            await page.locator("a.name").first.click()
        assert (await followed.value).status == 200
        await check()

    await page.goto(f"{site}/workloads")
    await page.locator("#search").fill(MARKUP)
    fleet.running(news := Diary(), f"new {MARKUP}", minutes_ago=1)
    fleet.file(tmp_path, news, MARKUP)
    await expect(names(page)).to_have_text([f"new {MARKUP}", MARKUP])
    await check()
    await page.reload()
    await expect(page.locator("#search")).to_have_value(MARKUP)


async def test_every_page_works_under_a_prefix_on_a_phone(page, site, tmp_path):
    async def forward(request):
        url = site + request.raw_path.removeprefix("/tools/podledger")
        async with aiohttp.request("GET", url) as answer:
            headers = {
                key: answer.headers[key] for key in ("Content-Type", "Content-Security-Policy")
            }
            return web.Response(status=answer.status, body=await answer.read(), headers=headers)

    fleet.busy(tmp_path)
    proxy = web.Application()
    proxy.add_routes([web.get("/tools/podledger/{rest:.*}", forward)])
    answers = []
    page.on("response", answers.append)
    await page.set_viewport_size({"width": 375, "height": 700})
    async with TestServer(proxy, host="127.0.0.1") as server:
        root = str(server.make_url("/tools/podledger/"))
        for path in (*LISTS, "explain/job/nightly"):
            await page.goto(root + path)
            await expect(page.locator("#live")).to_be_visible()
            assert await page.evaluate("document.documentElement.scrollWidth") <= 375, path
            links = page.locator("a:not(.trace)")
            hrefs = await links.evaluate_all("all => all.map(link => link.href)")
            assert all(href.startswith(root) for href in hrefs)
        background = "getComputedStyle(document.body).backgroundColor"
        light = await page.evaluate(background)
        await page.emulate_media(color_scheme="dark")
        assert await page.evaluate(background) != light
    assert {(each.status, each.url.startswith(root)) for each in answers} == {(200, True)}


async def test_a_browser_gives_the_token_as_a_password(browser, serving, tmp_path):
    fleet.busy(tmp_path)
    (tmp_path / "token").write_text(token := "0123456789abcdef")
    async with serving(token_file=tmp_path / "token") as site:
        for password, status in ((token[::-1], 401), (token, 200)):
            page = await browser.new_page(http_credentials={"username": "me", "password": password})
            assert (await page.goto(f"{site}/workloads")).status == status
            if status == 200:
                await page.locator("#cluster").select_option("west")
                await expect(names(page)).to_have_text(["render"])
            await page.close()
