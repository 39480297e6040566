"""The client against servers that speak HTTP in every way that it may meet, and some that don't."""

import asyncio
import gzip
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import uvloop
from aiohttp import web

from podledger.connector.kube import http, pool
from podledger.connector.kube.client import Unreachable
from podledger.testing.certificates import Authority
from podledger.testing.waits import until
from tests.unit.kube.support import Tunnel, b64, client_of, mocked, serving, write_kubeconfig

OK = b"HTTP/1.1 200 OK\r\n"
BODY = b'{"a":1}'
PLAIN = OK + b"Content-Length: 7\r\n\r\n" + BODY
ZIPPED = gzip.compress(BODY)
CLOSE = None


def zipped(data):
    return OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (len(data), data)


class Raw:
    """Answers each request with the next list of pieces, and then plainly."""

    def __init__(self, *answers):
        self.answers, self.heads, self.opened, self.closed = list(answers), [], 0, 0

    async def __call__(self, reader, writer):
        self.opened += 1
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while not writer.is_closing():
                self.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
                for piece in self.answers.pop(0) if self.answers else [PLAIN]:
                    writer.close() if piece is CLOSE else writer.write(piece)
                    await asyncio.sleep(0)
        writer.close()
        self.closed += 1


@asynccontextmanager
async def talking_to(raw, tmp_path, cluster=lambda address: {"server": f"http://{address}"}):
    async with await asyncio.start_server(raw, "127.0.0.1", 0) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with client_of(write_kubeconfig(tmp_path / "config", cluster(address))) as client:
            yield client


@pytest.mark.parametrize(
    ("pieces", "connections"),
    [
        ([PLAIN], 1),
        ([bytes([byte]) for byte in PLAIN], 1),
        ([OK + b'transfer-encoding: chunked\r\n\r\n3\r\n{"a\r\n', b'4\r\n":1}\r\n0\r\n\r\n'], 1),
        ([zipped(ZIPPED)], 1),
        ([b"HTTP/1.1 103 Early Hints\r\nContent-Encoding: gzip\r\n\r\n", PLAIN], 1),
        ([OK + b"Connection: close\r\nContent-Length: 7\r\n\r\n" + BODY], 2),
        ([b"HTTP/1.0 200 OK\r\n\r\n", BODY, CLOSE], 2),
        ([PLAIN + OK + b'Content-Length: 7\r\n\r\n{"a":2}'], 2),
        ([PLAIN + b"HTTP/1.1 2"], 2),
    ],
)
async def test_an_answer_is_read_however_it_is_framed(tmp_path, pieces, connections):
    raw = Raw(pieces)
    async with talking_to(raw, tmp_path) as client:
        for _ in range(3):
            assert (await client.request("DELETE", "/x")).body == {"a": 1}
    assert (raw.opened, len(raw.heads)) == (connections, 3)


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([PLAIN[:-1], CLOSE], "was closed"),
        ([OK + b"Transfer-Encoding: chunked\r\n\r\n7\r\n" + BODY + b"\r\n", CLOSE], "was closed"),
        ([b"SSH-2.0-OpenSSH\r\n"], "not HTTP"),
        ([zipped(ZIPPED[:-4])], "damaged"),
        ([zipped(BODY)], "damaged"),
        ([zipped(gzip.compress(b" " * 2000 + BODY))], "too long"),
        ([OK + b"Content-Length: 5000\r\n\r\n" + b" " * 2000], "too long"),
        ([OK + b"A: " + b"a" * 2000], "too long"),
    ],
)
async def test_a_broken_answer_is_none_and_spoils_no_other(tmp_path, monkeypatch, pieces, cause):
    monkeypatch.setattr(http, "LONGEST_HEAD_BYTES", 1000)
    monkeypatch.setattr(http, "LONGEST_BODY_BYTES", 1000)
    async with talking_to(Raw(pieces), tmp_path) as client:
        with pytest.raises(Unreachable, match=cause) as caught:
            await client.request("DELETE", "/x")
        assert caught.value.maybe_sent
        assert (await client.request("DELETE", "/x")).body == {"a": 1}


async def test_an_answer_that_was_given_up_never_meets_the_next_request(tmp_path):
    raw = Raw([PLAIN[:-3]])
    async with talking_to(raw, tmp_path) as client:
        request = asyncio.create_task(client.request("DELETE", "/x"))
        await until(lambda: raw.heads)
        request.cancel()
        await until(lambda: raw.closed == 1)
        assert (await client.request("DELETE", "/x")).body == {"a": 1}


async def test_a_read_is_repeated_once_if_a_kept_connection_was_closed(tmp_path):
    raw = Raw([PLAIN], [CLOSE], [PLAIN], [CLOSE], [CLOSE])
    async with talking_to(raw, tmp_path) as client:
        for _ in range(2):
            assert (await client.request("GET", "/x")).ok
        with pytest.raises(Unreachable):
            await client.request("GET", "/x")
    assert len(raw.heads) == 5


async def test_idle_connections_are_closed_in_time_and_all_at_the_end(tmp_path, monkeypatch):
    raw = Raw()
    async with talking_to(raw, tmp_path) as client:
        await asyncio.gather(*(client.request("GET", "/x") for _ in range(3)))
        monkeypatch.setattr(pool, "LONGEST_IDLE_MS", -1)
        await client.request("GET", "/x")
        await until(lambda: raw.closed == raw.opened - 1)
    await until(lambda: raw.closed == raw.opened)


async def test_plain_http_is_sent_to_a_proxy_with_its_whole_url(tmp_path):
    def cluster(address):
        return {"server": "http://cluster.test:8001/k8s", "proxy-url": f"http://a:b%40@{address}"}

    raw = Raw()
    async with talking_to(raw, tmp_path, cluster) as client:
        await client.request("GET", "/x y\r\n")
    assert raw.heads[0].startswith("GET http://cluster.test:8001/k8s/x%20y%0D%0A?timeout=")
    assert "\r\nHost: cluster.test:8001\r\n" in raw.heads[0]
    assert f"\r\nProxy-Authorization: Basic {b64('a:b@')}\r\n" in raw.heads[0]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_tls_goes_through_either_kind_of_proxy_on_either_loop(tmp_path, run, scheme):
    authority, tls = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "pair").write_text("".join(authority.server_certificate()))
    tls.load_cert_chain(tmp_path / "pair")

    async def answer(_):
        return web.json_response({"a": "a" * 2**21})

    async def ask():
        async with (
            serving(answer, tls) as url,
            Tunnel(int(url.rpartition(":")[2]), tls if scheme == "https" else None) as tunnel,
        ):
            cluster = {
                "server": url,
                "certificate-authority-data": b64(authority.cert_pem),
                "proxy-url": f"{scheme}://{tunnel.address}",
            }
            async with client_of(write_kubeconfig(tmp_path / "config", cluster)) as client:
                assert len((await client.request("POST", "/x", {})).body["a"]) == 2**21
                async with client.stream("/x", {}) as body:
                    assert len(await body.read()) > 2**21
            assert len(tunnel.requests) == 1

    run(ask())


async def test_a_stream_that_nobody_reads_holds_the_server_back(tmp_path):
    sent = []

    async def flood(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for _ in range(64):
            await response.write(b"x" * 2**20)
            sent.append(2**20)
        return response

    async with mocked(tmp_path, flood) as client, client.stream("/x", {}) as body:
        await asyncio.sleep(0.3)
        assert len(sent) < 64
        assert len(await body.read()) == 64 * 2**20
