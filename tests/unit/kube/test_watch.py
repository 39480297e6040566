import asyncio
import json

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from podledger.connector.kube import watch as watch_module
from podledger.connector.kube.watch import Expired, Refused, Unreachable, Watch, list_pages
from podledger.testing.waits import until
from tests.unit.kube.support import mocked


def line(kind, version, **more):
    subject = {"metadata": {"resourceVersion": str(version)}, **more}
    return json.dumps({"type": kind, "object": subject}).encode() + b"\n"


def error(code, **more):
    return json.dumps({"type": "ERROR", "object": {"code": code, **more}}).encode() + b"\n"


class Streams:
    """Each connection gets the next script, and after the last, 410."""

    def __init__(self, *scripts):
        self.scripts = list(scripts)
        self.versions = []

    async def __call__(self, request):
        self.versions.append(request.query["resourceVersion"])
        script = self.scripts.pop(0) if self.scripts else [error(410)]
        if isinstance(script, int):
            return web.json_response({"message": "no"}, status=script)
        response = web.StreamResponse()
        await response.prepare(request)
        for step in script:
            if step == "drop":
                request.transport.close()
            await (asyncio.Event().wait() if isinstance(step, str) else response.write(step))
        return response


async def follow(tmp_path, streams):
    seen = []
    async with mocked(tmp_path, streams) as client:
        watch = Watch(client, "/x", "1")
        with pytest.raises(Expired):
            async for changes in watch:
                assert changes
                seen += changes
        assert not watch.healthy
    return seen


def versions(changes):
    return [int(subject["metadata"]["resourceVersion"]) for _, subject in changes]


async def test_every_change_comes_once_whatever_interrupts(tmp_path):
    streams = Streams(
        [line("ADDED", 2), b"\n", line("BOOKMARK", 5)],
        503,
        403,
        [line("MODIFIED", 6) + error(504)],
        [line("MODIFIED", 7) + b"[]\n" + line("MODIFIED", 8)],
        [line("MODIFIED", 8)[:20], "drop"],
        [line("MODIFIED", 8)[:20]],
        [line("MODIFIED", 8) + line("DELETED", 9) + error(410)],
    )
    with capture_logs() as logs:
        assert versions(await follow(tmp_path, streams)) == [2, 6, 7, 8, 9]
    assert streams.versions == ["1", "5", "5", "5", "6", "7", "7", "7"]
    assert len(logs) == 1


@pytest.mark.parametrize(
    "script", [410, [error(504, details={"causes": [{"reason": "ResourceVersionTooLarge"}]})]]
)
async def test_a_version_that_the_server_lacks_is_not_tried_again(tmp_path, script):
    streams = Streams(script)
    await follow(tmp_path, streams)
    assert streams.versions == ["1"]


async def test_a_silent_connection_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(watch_module, "SILENCE_S", 1)
    streams = Streams([line("ADDED", 2), "hang"], [line("ADDED", 3)])
    assert versions(await follow(tmp_path, streams)) == [2, 3]


async def test_long_lines_arrive_whole(tmp_path):
    data = b"".join(line("ADDED", version, data="é" * 2**20) for version in (2, 3))
    pieces = [data[at : at + 9999] for at in range(0, len(data), 9999)]
    changes = await follow(tmp_path, Streams(pieces))
    assert [subject["data"] == "é" * 2**20 for _, subject in changes] == [True, True]


async def test_an_endless_line_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(watch_module, "LONGEST_LINE_BYTES", 2**20)
    with capture_logs() as logs:
        await follow(tmp_path, Streams([b"x" * 2**21, "hang"]))
    assert "longer than 1 MiB" in logs[0]["why"]


async def test_a_watch_is_healthy_only_while_connected(tmp_path):
    async with mocked(tmp_path, Streams(["hang"])) as client:
        watch = Watch(client, "/x", "1")
        assert not watch.healthy
        waiting = asyncio.ensure_future(anext(aiter(watch)))
        await until(lambda: watch.healthy)
        waiting.cancel()
        await until(lambda: not watch.healthy)


@pytest.mark.parametrize(
    ("status", "expected"),
    [(410, Expired), (401, Refused), (404, Refused), (503, Unreachable), (200, Unreachable)],
)
async def test_a_list_that_breaks_off_never_looks_complete(tmp_path, status, expected):
    async def handler(request):
        if "continue" in request.query:
            return web.json_response({}, status=status)
        metadata = {"resourceVersion": "7", "continue": "more"}
        return web.json_response({"items": [{}], "metadata": metadata})

    async with mocked(tmp_path, handler) as client:
        pages = list_pages(client, "/x")
        assert (await anext(pages)).version == "7"
        with pytest.raises(expected):
            await anext(pages)
