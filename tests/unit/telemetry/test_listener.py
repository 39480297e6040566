import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import aiohttp
import pytest
from structlog.testing import capture_logs

from podledger import listener
from podledger.errors import BadInput, Failure
from podledger.listener import Address, health_routes, listening, metrics_route
from podledger.model.records import UnknownFormat
from podledger.processor.loop import Processor
from podledger.readiness import PATIENCE_S, Readiness
from podledger.settings import ListenSettings
from podledger.testing.waits import until

TOKEN = "0123456789abcdef"
FREE = Address("127.0.0.1", 0)


@asynccontextmanager
async def served(**settings):
    """Gives a function that returns the status of a request."""
    routes = [*health_routes(lambda: (True, "")), metrics_route(lambda: b"")]
    async with listening(FREE, ListenSettings(**settings), routes) as address:

        async def status(path="/metrics", **headers):
            async with aiohttp.request("GET", f"http://{address}{path}", headers=headers) as answer:
                return answer.status

        yield status


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\r\n", encoding="utf-16")
    return tmp_path / "token"


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("8080", "127.0.0.1:8080"),
        (":8080", "127.0.0.1:8080"),
        ("0.0.0.0:80", "0.0.0.0:80"),
        ("[::1]:80", "[::1]:80"),
        ("localhost:80", "localhost:80"),
    ],
)
def test_addresses(text, address):
    assert str(Address.parse(text)) == address


@pytest.mark.parametrize("text", ["", "localhost", ":65536", "::1:80", "http://a:80", "-1", "80\n"])
def test_what_is_no_address(text):
    with pytest.raises(BadInput, match="is not an address"):
        Address.parse(text)


async def test_a_port_in_use_is_one_message():
    async with listening(FREE, ListenSettings(), []) as taken:
        with pytest.raises(Failure, match=f"^cannot listen on {taken}: Address already in use$"):
            async with listening(taken, ListenSettings(), []):
                pass


async def test_loopback_refuses_a_rebound_name():
    async with served(hosts=["Ledger.example"]) as status:
        for host in ("localhost:1", "LOCALHOST.", "127.0.0.1", "[::1]:80", "ledger.example:443"):
            assert await status(Host=host) == 200, host
        for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", ":"):
            assert await status(Host=host) == 403, host


async def test_the_token_guards_all_but_health_and_can_be_rotated(token_file):
    async with served(token_file=token_file) as status:
        assert await status("/healthz") == await status("/readyz") == 200
        assert await status() == await status("/api/v1/jobs") == await status("/healthz/x") == 401
        for wrong in (TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN}x", "Bearer ", "Bearer é"):
            assert await status(Authorization=wrong) == 401
        assert await status(Authorization=f"bearer {TOKEN}") == 200
        token_file.write_text(TOKEN[::-1])
        assert await status(Authorization=f"Bearer {TOKEN}") == 401
        assert await status(Authorization=f"Bearer {TOKEN[::-1]}") == 200
        token_file.write_text("")
        assert await status(Authorization="Bearer ") == 503


@pytest.mark.parametrize("content", [None, "", "short", f"{TOKEN} {TOKEN}"])
async def test_an_unusable_token_stops_the_start(tmp_path, content):
    if content is not None:
        (tmp_path / "token").write_text(content)
    with pytest.raises(BadInput, match=r"^listen\.token_file: "):
        async with served(token_file=tmp_path / "token"):
            pass


@pytest.mark.parametrize(
    ("is_loopback", "has_token", "warnings"),
    [(True, False, 0), (False, False, 1), (False, True, 0)],
)
async def test_an_open_door_is_warned_of(monkeypatch, token_file, is_loopback, has_token, warnings):
    monkeypatch.setattr(listener, "_is_loopback", lambda _: is_loopback)  # tests bind nothing else
    with capture_logs() as logs:
        async with served(token_file=token_file if has_token else None):
            pass
    assert sum("without authentication" in entry["event"] for entry in logs) == warnings


async def test_a_malformed_request_is_not_logged(caplog):
    async with listening(FREE, ListenSettings(), []) as address:
        reader, writer = await asyncio.open_connection(*address)
        writer.write(b"GET / HTTP/1.1\r\nAuthorization : Bearer hunter2\r\n\r\n")
        assert b" 400 " in await reader.read()
        writer.close()
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("states", "at_first", "later"),
    [
        (["synced"], True, True),
        (["standing by"], True, True),
        (["starting"], False, False),
        (["not synced"], False, False),
        (["synced", "not synced"], True, True),
        (["synced", "starting"], False, True),
    ],
)
def test_readiness_of_clusters(states, at_first, later):
    readiness = Readiness(connectors=[SimpleNamespace(state=state) for state in states])
    assert not readiness.check()[0]
    readiness.has_bus = True
    assert readiness.check()[0] == at_first
    readiness.began_at_s -= PATIENCE_S
    assert readiness.check()[0] == later


async def test_a_processor_is_ready_between_its_restore_and_a_halt():
    restored, unreadable = asyncio.Event(), asyncio.Event()

    class Partition:
        name = "0"

        async def restore(self):
            await restored.wait()
            yield []

        async def take(self):
            await unreadable.wait()
            raise UnknownFormat("format 2")

    processor = Processor()
    readiness = Readiness(processor, has_bus=True)
    folding = asyncio.create_task(processor.fold(Partition()))
    await until(lambda: readiness.check() == (False, "partitions being restored: 1"))
    restored.set()
    await until(lambda: readiness.check()[0])
    unreadable.set()
    await until(lambda: readiness.check() == (False, "partitions halted: 1"))
    folding.cancel()
    with suppress(asyncio.CancelledError):
        await folding
    assert readiness.check()[0]
