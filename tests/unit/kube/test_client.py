import asyncio
import time
from email.utils import formatdate

import pytest
from aiohttp import web

from podledger.connector.kube.client import MOST_IN_FLIGHT, Unreachable
from podledger.errors import Failure
from podledger.testing.processes import free_port
from podledger.testing.waits import until
from tests.unit.kube.support import client_of, mocked, write_kubeconfig


class Script:
    """Gives these answers in turn, then 200. "drop" cuts the connection; "hang" never answers."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []
        self.times = []

    async def __call__(self, request):
        await request.read()
        self.requests.append(request)
        self.times.append(time.monotonic())
        answer = self.answers.pop(0) if self.answers else web.json_response({})
        if answer == "drop":
            request.transport.abort()
        if answer in ("drop", "hang"):
            await asyncio.Event().wait()
        return answer


def busy(seconds):
    return web.Response(status=429, text="Too many", headers={"Retry-After": str(seconds)})


async def test_a_request_keeps_the_servers_prefix_and_says_who_and_how_long(tmp_path):
    script = Script(web.json_response({}, headers={"Date": formatdate(2e9, usegmt=True)}))
    async with mocked(tmp_path, script, prefix="/k8s/clusters/c-1/") as client:
        await client.request("GET", "/api/a?b", params={"labelSelector": "a=b&c"}, timeout_s=70)
        assert 0 <= client.clock.now_ms() - 2e12 < 60_000
    [request] = script.requests
    assert request.path == "/k8s/clusters/c-1/api/a?b"
    assert request.query["labelSelector"] == "a=b&c"
    assert 15_000 < int(request.query["timeout"].removesuffix("ms")) <= 70_000
    assert request.headers["User-Agent"].startswith("podledger/0.")


async def test_429_is_waited_out_and_guarded_again(tmp_path):
    script, guarded = Script(busy(1)), []
    async with mocked(tmp_path, script) as client:
        assert (await client.request("POST", "/x", {}, guard=lambda: guarded.append(1))).ok
    assert script.times[1] - script.times[0] >= 0.99
    assert len(guarded) == 2


@pytest.mark.parametrize(
    ("answer", "status", "message"),
    [
        (busy(600), 429, "Too many"),
        (web.json_response({"message": "no"}, status=500, headers={"Retry-After": "0"}), 500, "no"),
        (web.Response(status=502, text="<html>", content_type="text/html"), 502, "HTTP 502"),
        (web.Response(status=307, headers={"Location": "/y"}), 307, "HTTP 307"),
        (web.Response(status=401), 401, "HTTP 401"),
    ],
)
async def test_other_answers_are_returned_after_one_send(tmp_path, answer, status, message):
    script = Script(answer)
    async with mocked(tmp_path, script) as client:
        response = await client.request("POST", "/x", {})
    assert (response.ok, response.status, response.message) == (False, status, message)
    assert len(script.requests) == 1


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
async def test_a_write_whose_connection_breaks_is_not_repeated(tmp_path, method):
    script = Script(web.json_response({}), "drop")
    async with mocked(tmp_path, script) as client:
        await client.request("GET", "/x")
        with pytest.raises(Unreachable) as caught:
            await client.request(method, "/x", {})
    assert caught.value.maybe_sent
    assert [request.method for request in script.requests] == ["GET", method]


@pytest.mark.parametrize("answer", ["hang", web.Response(text="<p>", content_type="text/html")])
async def test_silence_or_a_login_page_may_have_been_sent(tmp_path, answer):
    async with mocked(tmp_path, Script(answer)) as client:
        with pytest.raises(Unreachable) as caught:
            await client.request("POST", "/x", {}, timeout_s=1)
    assert caught.value.maybe_sent


async def test_a_refused_connection_was_not_sent(tmp_path):
    path = write_kubeconfig(tmp_path / "config", {"server": f"https://127.0.0.1:{free_port()}"})
    async with client_of(path) as client:
        with pytest.raises(Unreachable, match=r"127.0.0.1:\d+: Connection refused") as caught:
            await client.request("POST", "/x", {})
    assert not caught.value.maybe_sent


@pytest.mark.parametrize("error", [ValueError(), TimeoutError(), OSError(), Failure()])
async def test_a_guard_stops_the_send_with_its_own_exception(tmp_path, error):
    def guard():
        raise error

    script = Script()
    async with mocked(tmp_path, script) as client:
        with pytest.raises(type(error)) as caught:
            await client.request("DELETE", "/x", guard=guard)
        assert caught.value is error
        assert (await client.request("GET", "/x")).ok
    assert [request.method for request in script.requests] == ["GET"]


async def test_requests_queue_for_slots_but_urgent_ones_and_watches_do_not(tmp_path):
    script, guarded = Script(*["hang"] * MOST_IN_FLIGHT), []
    async with mocked(tmp_path, script) as client:
        hanging = [
            asyncio.create_task(client.request("GET", "/x", timeout_s=200))
            for _ in range(MOST_IN_FLIGHT)
        ]
        await until(lambda: len(script.requests) == MOST_IN_FLIGHT)
        with pytest.raises(Unreachable) as caught:
            await client.request("POST", "/x", {}, timeout_s=0.2, guard=lambda: guarded.append(1))
        assert not caught.value.maybe_sent and not guarded
        assert (await client.request("GET", "/x", urgent=True)).ok
        async with client.stream("/x", {}) as body:
            assert await body.read() == b"{}"
        for task in hanging:
            task.cancel()
        assert (await client.request("GET", "/x")).ok


async def test_a_read_only_client_sends_only_get(tmp_path):
    script = Script()
    async with mocked(tmp_path, script, read_only=True) as client:
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            with pytest.raises(Failure, match="read-only"):
                await client.request(method, "/x", {}, urgent=True)
        await client.request("GET", "/x")
    assert [request.method for request in script.requests] == ["GET"]
