import asyncio
import base64

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from podledger.viewer import api, remote
from tests.unit.viewer.diary import DAY, lost_training_run, retried_job

SECRET = "s3cret/token"


@pytest.fixture
def seen():
    """The Authorization header of each request."""
    return []


@pytest.fixture
async def client(tmp_path, seen):
    @web.middleware
    async def proxy(request, handler):
        seen.append(request.headers.get("Authorization"))
        if request.path.startswith("/moved"):
            raise web.HTTPFound("/api/v1/jobs")
        if request.path.startswith("/locked"):
            raise web.HTTPUnauthorized(text=f"bad token {seen[-1]}")
        return await handler(request)

    retried_job().save(tmp_path)
    lost_training_run().save(tmp_path)
    app = web.Application(middlewares=[proxy])
    app.add_routes(api.routes(tmp_path))
    async with TestClient(TestServer(app, host="127.0.0.1")) as client:
        yield client


@pytest.fixture
def ask_server(cli, client):
    def run(line, userinfo="", path=""):
        url = f"http://{userinfo}127.0.0.1:{client.port}{path}"
        return asyncio.to_thread(cli, *line.split(), "--server", url)

    return run


@pytest.mark.parametrize(
    "line",
    [
        "get nodes",
        "get workloads -n ml -o json",
        "get differences",
        "get job nope",
        "explain pytorchjob/llama",
        f"explain job/nightly --at {DAY}T03:05:05+02:00",
        "explain node/gpu-17 -o json",
        "explain job/a/b?c",
    ],
)
async def test_a_server_answers_as_the_folder_does(ask, ask_server, monkeypatch, line):
    monkeypatch.setattr(remote, "LARGEST_PAGE", 7)
    assert await ask_server(line) == ask(line)


async def test_pages_are_bounded_and_leave_nothing_out(client):
    pages, query = [], {"limit": 17}
    while query.get("continue", True):
        page = await (await client.get("/api/v1/nodes", params=query)).json()
        pages.append([item["name"] for item in page["items"]])
        query["continue"] = page["continue"]
    assert [len(page) for page in pages] == [17, 17] and len({*pages[0], *pages[1]}) == 34


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("jobs?limit=1001", 400, "from 1 to 1000"),
        ("jobs?limit=-1", 400, "from 1 to 1000"),
        ("jobs?continue=zzz", 400, "not a token"),
        ("jobs?namspace=a", 400, "did you mean namespace?"),
        ("jobs?name=%00", 400, "printable"),
        ("explain/job/nightly?at=soon", 400, "is neither"),
        ("explain/job/nightl", 404, "did you mean job/nightly?"),
        ("jbos", 404, "did you mean jobs?"),
        ("explain/job", 404, "the paths are"),
    ],
)
async def test_a_bad_question_gets_a_clear_answer(client, path, status, message):
    response = await client.get(f"/api/v1/{path}")
    assert response.status == status and message in (await response.json())["error"]


async def test_it_only_reads_and_says_when_it_cannot(client, tmp_path, monkeypatch):
    assert (await client.post("/api/v1/jobs")).status == 405
    with monkeypatch.context() as patch:
        patch.setattr(api, "PATIENCE_S", -1)
        patch.setattr("podledger.viewer.past.STEPS_BETWEEN_CLOCK_CHECKS", 100)
        assert "too long" in (await (await client.get("/api/v1/nodes")).json())["error"]
        patch.setattr(api, "MOST_WAITING", 0)
        assert (await client.get("/api/v1/jobs")).status == 429
    (tmp_path / "history.db").unlink()
    assert (await client.get("/api/v1/jobs")).status == 503


async def test_credentials_are_sent_and_never_shown(ask_server, seen, tmp_path):
    file, in_url = tmp_path / "token", SECRET.replace("/", "%2F")
    file.write_text(f"{SECRET}\r\n", "utf-16")
    assert (await ask_server(f"get jobs --token-file {file}")).status == 0
    for userinfo in (f"{in_url}@", f":{in_url}@", "ann:pw@"):
        assert (await ask_server("get jobs", userinfo)).status == 0
    assert seen == [f"Bearer {SECRET}"] * 3 + [f"Basic {base64.b64encode(b'ann:pw').decode()}"]
    for userinfo, path, message in (
        (in_url, "/locked", "a refusal (401)"),
        (in_url, "/moved", "not followed"),
        (in_url, "/other", "did not answer as a podledger viewer"),
        (SECRET, "", "percent-encoded"),
    ):
        ran = await ask_server("get jobs", f"{userinfo}@", path)
        assert ran.status and message in ran.err and "s3cret" not in ran.err
    assert len(seen) == 7


async def test_a_viewer_that_is_down_is_named(cli, client):
    port = client.port
    await client.close()
    ran = cli("get", "jobs", "--server", f"http://s3cret@127.0.0.1:{port}")
    assert ran.status == 1 and f"cannot reach the viewer at http://127.0.0.1:{port}" in ran.err
