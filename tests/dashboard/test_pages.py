"""What the pages say, read without a browser."""

import html
import re
import threading
from urllib.parse import urljoin

import aiohttp
import pytest

from podledger.viewer import changes
from podledger.viewer.dashboard import paced, roster, server, timeline
from podledger.viewer.file import FILE_NAME
from podledger.viewer.store import History
from podledger.viewer.trimming import trim_step
from tests.dashboard import fleet
from tests.dashboard.fleet import ago
from tests.unit.viewer.diary import TRACE_ID, Diary, ref

pytestmark = pytest.mark.asyncio(loop_scope="module")


class Page(str):
    @property
    def text(self):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self)).split())

    @property
    def names(self):
        return re.findall('<a class="name"[^>]*>([^<]*)', self)

    def href(self, id_):
        found = re.search(f'<a id="{id_}"[^>]*href="([^"#]*)', self)
        return found and html.unescape(found[1])


@pytest.fixture
def get(site):
    async def read(path, status=200):
        """Once the viewer has caught up."""
        while True:
            async with aiohttp.request("GET", urljoin(site, path)) as answer:
                page = Page(await answer.text())
                assert answer.status == status, page.text
                if "data-behind" not in page:
                    return page

    return read


@pytest.fixture(autouse=True)
def never_reuse(monkeypatch):
    monkeypatch.setattr(paced, "CHEAP_S", 1000)


async def test_the_gravest_comes_first_and_old_failures_not_at_all(get, tmp_path):
    fleet.busy(tmp_path)
    fleet.file(tmp_path, fleet.synced(), "edge", heard=5)
    diary = Diary()
    diary.say(ago(1), fleet.running(diary, "odd"), "jobs/set-aside", "InternalError")
    diary.say(ago(700), fleet.running(diary, "mended", 800), "jobs/set-aside", "InternalError")
    fleet.file(tmp_path, diary)
    clusters = ["east", "edge", "west"]
    assert (await get("/")).names == ["edge", "odd", "n9", "report", "gpu-0", "server-0", *clusters]
    assert "All clear" in (await get("/?cluster=west")).text


async def test_every_link_leads_to_a_page(get, site, tmp_path):
    fleet.busy(tmp_path)
    seen, due = set(), {f"{site}/"}
    while due:
        seen.add(url := due.pop())
        hrefs = re.findall(r'<a [^>]*href="(\.[^"#]*)', await get(url))
        due |= {urljoin(url, html.unescape(href)) for href in hrefs if "state=" not in href} - seen
        due = {each for each in due if "explain" in each or "?" not in each}
    kinds = {url.split("/")[4] for url in seen if "/explain/" in url}
    assert kinds == {"job", "pod", "node", "nodemaintenance"}


async def test_workloads_are_searched_filtered_and_paged(get, tmp_path):
    diary = fleet.synced()
    for number in range(120):
        fleet.running(diary, f"run-{number:03}", 500 - number)
    fleet.failed(diary, "100%_sure")
    fleet.file(tmp_path, diary)
    found, link = [], "?state=Running"
    while link:
        page = await get(f"/workloads{link}")
        found, link = found + page.names, page.href("next")
    assert found == [f"run-{number:03}" for number in reversed(range(120))]
    assert "All 121 Running 120 Waiting 0 Failed 1" in page.text
    assert (await get("/workloads?state=Running&page=9")).names == page.names
    assert (await get("/workloads?q=%25_")).names == ["100%_sure"]
    assert (await get("/workloads?q=ML/+backofflimit")).names == ["100%_sure"]
    assert "Nothing matches" in (await get("/workloads?cluster=east&q=absent")).text


@pytest.mark.parametrize("most_changes", [2, changes.MOST_KEPT])
async def test_the_list_follows_news_and_trimming(get, tmp_path, monkeypatch, most_changes):
    monkeypatch.setattr(changes, "MOST_KEPT", most_changes)
    monkeypatch.setattr(roster, "STEP_SUBJECTS", 2)
    diary, parent = fleet.synced(), {"parent_kind": "CronJob", "parent_name": "cron"}
    for number in range(5):
        diary.say(ago(900), fleet.failed(diary, f"old-{number}", 900), "jobs/note-deletion", "Gone")
    diary.start(ago(9), diary.job(ago(9), "child"), "p", "n1", parent_uid="c", **parent)
    fleet.file(tmp_path, diary)
    assert "All 7 Running 2 Waiting 0 Failed 5" in (await get("/workloads")).text
    diary.end(ago(1), "p", "Succeeded")
    diary.decisions = diary.decisions[-1:]
    fleet.file(tmp_path, diary)
    assert (await get("/workloads?state=Inactive")).names == ["cron", "child"]
    with History(tmp_path) as history:
        while trim_step(history, ago(0), 700 * fleet.MINUTE_MS, 2**30):
            pass
    assert (await get("/workloads")).names == ["cron", "child"]


async def test_a_history_that_is_replaced_is_read_afresh(get, tmp_path):
    assert "no history yet" in (await get("/", 503)).text
    fleet.busy(tmp_path)
    await get("/workloads")
    (tmp_path / FILE_NAME).rename(tmp_path / "old")
    fleet.running(diary := Diary(), "only")
    fleet.file(tmp_path, diary)
    assert (await get("/workloads")).names == ["only"]


async def test_past_its_limit_the_list_drops_the_oldest_ended(get, tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "MOST_ENTRIES", 2)
    fleet.running(diary := Diary(), "living", 900)
    fleet.failed(diary, "old", 500)
    fleet.failed(diary, "new", 5)
    fleet.file(tmp_path, diary)
    page = await get("/workloads")
    assert page.names == ["new", "living"]
    assert "left out" in page.text


async def test_a_timeline_reaches_each_attempt_and_wait_once(get, tmp_path):
    diary = fleet.synced()
    job = diary.job(ago(200), "wide")
    for number in range(100):
        at_ms = ago(200) // 60_000 * 60_000 + number // 7 * 60_000  # pages split within a tie
        diary.start(at_ms, job, f"p{number}", "n1")
        diary.end(at_ms + 1000, f"p{number}", "Succeeded" if number % 10 else "Failed")
        if number % 10 == 0:
            diary.say(at_ms + 1000, job, "jobs/wait", "Backoff", until_ms=at_ms + 9000)
    fleet.file(tmp_path, diary)
    rows, link = [], "?"
    while link:
        page = await get(f"/explain/job/wide{link}")
        pods = re.findall('<tr data-key="uid-(p[0-9]+)', page)
        assert len(pods) <= timeline.PAGE_ATTEMPTS
        rows += pods + re.findall('data-key="(wait [0-9]+)', page)
        link = page.href("earlier")
    assert len(rows) == len(set(rows)) == 110
    bad = re.findall('<tr data-key="uid-p([0-9]+)', await get("/explain/job/wide?show=failures"))
    assert bad == [str(number) for number in range(0, 100, 10)]


async def test_a_reused_name_is_told_apart_by_uid(get, tmp_path):
    fleet.failed(diary := Diary(), "twice", 100)
    fleet.running(diary, "twice", 5, uid="second")
    fleet.file(tmp_path, diary)
    assert "It is running" in (await get("/explain/job/twice")).text
    assert "It failed" in (await get("/explain/job/twice?uid=uid-ml-twice")).text


@pytest.mark.parametrize("action", ["bind", "proceed", "note-deletion"])
async def test_a_pod_is_pending_until_placement_says_otherwise(get, tmp_path, action):
    diary = fleet.synced()
    pod = fleet.unplaced(diary, "p", "no node has 8 GPUs")
    diary.start(ago(7), diary.job(ago(7), "owner"), "p", pod_uid=pod.uid)
    fleet.file(tmp_path, diary)
    for path in ("/pending", "/explain/pod/p", "/explain/job/owner"):
        assert "no node has 8 GPUs" in (await get(path)).text
    (news := Diary()).say(ago(1), pod, f"placement/{action}", "Over")
    fleet.file(tmp_path, news)
    assert "No pod is waiting" in (await get("/pending")).text


async def test_a_suspect_node_shows_its_evidence_until_it_is_cleared(get, tmp_path):
    fleet.busy(tmp_path)
    page = await get("/nodes")
    assert page.names == ["n9", "report", "gpu-0", "n1"]
    assert "report failed here once \N{MULTIPLICATION SIGN}19.9" in page.text
    namesake = ref("n9", "Node", "", "another")
    (news := Diary()).say(ago(1), namesake, "health/clear", "Repaired", cleared_at_ms=ago(1))
    fleet.file(tmp_path, news)
    assert (await get("/nodes")).names == ["gpu-0", "n1"]


async def test_the_queue_is_ranked_with_each_reason(get, tmp_path):
    fleet.busy(tmp_path)
    page = await get("/maintenance")
    assert page.names == ["n1", "n3", "n2"]
    assert page.text.count("maxParallelOperations is 1") == 2
    assert re.search(r" 2 n2 firmware-n2", (await get("/maintenance?q=firmware-n2")).text)


async def test_without_the_setting_a_trace_is_shown_by_its_id(serving, tmp_path):
    fleet.busy(tmp_path)
    async with serving(trace_url=None) as site, aiohttp.request("GET", f"{site}/pending") as answer:
        assert f"trace {TRACE_ID}" in Page(await answer.text()).text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/workloads?page=0", 400, "whole number"),
        ("/workloads?page=x", 400, "whole number"),
        (f"/nodes?q={'a' * 600}", 400, "at most 512"),
        ("/pending?q=%00", 400, "printable"),
        ("/explain/job/nightly?before=soon", 400, "earlier attempts"),
        ("/explain/job/nightli", 404, "did you mean job/nightly"),
    ],
)
async def test_a_bad_address_is_explained(get, tmp_path, path, status, words):
    fleet.running(diary := Diary(), "nightly")
    fleet.file(tmp_path, diary)
    assert words in (await get(path, status)).text


async def test_only_reading_is_allowed_and_nothing_from_elsewhere(site, tmp_path):
    fleet.file(tmp_path, Diary())
    async with aiohttp.request("POST", site) as answer:
        assert answer.status == 405
    async with aiohttp.request("GET", site) as answer:
        assert "Waiting for the first cluster" in await answer.text()
        rules = [rule.split() for rule in answer.headers["Content-Security-Policy"].split(";")]
    assert ["default-src", "'none'"] in rules
    assert {source for _, *sources in rules for source in sources} == {"'none'", "'self'"}


async def test_pages_are_made_off_the_event_loop(get, tmp_path, monkeypatch):
    fleet.file(tmp_path, Diary())
    threads, render = [], server.Site.render

    def noting(*arguments):
        threads.append(threading.current_thread())
        return render(*arguments)

    monkeypatch.setattr(server.Site, "render", noting)
    await get("/")
    assert threads and threading.current_thread() not in threads


async def test_a_costly_answer_is_reused_but_never_the_timeline(get, tmp_path, monkeypatch):
    monkeypatch.setattr(paced, "CHEAP_S", 0)
    monkeypatch.setattr(paced, "REUSED_FOR_TIMES_ITS_COST", 10**9)
    job = fleet.running(diary := Diary(), "big")
    fleet.file(tmp_path, diary)
    await get("/explain/job/big")
    (news := Diary()).start(ago(1), job, "later", "n1")
    fleet.file(tmp_path, news)
    page = await get("/explain/job/big")
    assert "1 attempt, active" in page.text
    assert 'data-key="uid-later"' in page
