"""TLS, SASL and an outage, on a broker of this module's own."""

import asyncio
import base64
import json
import time
from contextlib import suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as HttpServer
from pydantic import ValidationError

from podledger.bus.interface import BusUnavailable
from podledger.bus.kafka import claim, log, reach
from podledger.bus.kafka.settings import KafkaSettings
from podledger.errors import Failure
from podledger.testing.broker import Broker
from podledger.testing.certificates import Authority
from podledger.testing.processes import free_port
from tests.bus.support import (
    Recorder,
    echo,
    events,
    faust_threads,
    kafka_bus,
    kafka_settings,
    processing,
    stored,
    take,
    until,
)

PASSWORD = "correct-horse"
WRONG = "wrong-battery"
SECURITY = "org.apache.kafka.common.security"
LOGINS = {
    "plain": f'plain.PlainLoginModule required user_alice="{PASSWORD}"',
    "scram-sha-256": "scram.ScramLoginModule required",
    "scram-sha-512": "scram.ScramLoginModule required",
    "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="k"',
}


def unsigned_token(lifetime_s):
    parts = ({"alg": "none"}, {"sub": "alice", "exp": time.time() + lifetime_s})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{part.rstrip('=')}." for part in encoded)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secrets"), Authority()
    server_cert, server_key = authority.server_certificate()
    client_cert, client_key = authority.client_certificate("alice")
    contents = {
        "ca": authority.cert_pem,
        "other-ca": Authority().cert_pem,
        "server": server_key + server_cert,
        "cert": client_cert,
        "key": client_key,
        "token": unsigned_token(3600) + "\n",
        "expired": unsigned_token(-3600),
    }
    for name, text in contents.items():
        (folder / name).write_text(text)
    (folder / "password").write_text(f"{PASSWORD}\r\n", encoding="utf-16")
    return folder


@pytest.fixture(scope="module")
def listeners():
    return {name: f"127.0.0.1:{free_port()}" for name in ("SSL", "SASL_SSL")}


@pytest.fixture(scope="module")
def secure(files, listeners):
    settings = {
        "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
        "auto.create.topics.enable": "true",  # Kafka's default, and a trap
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "server",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "ca",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(LOGINS).upper(),
    }
    for name, login in LOGINS.items():
        settings[f"listener.name.sasl_ssl.{name}.sasl.jaas.config"] = f"{SECURITY}.{login};"
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=alice,password={PASSWORD}]" for n in (256, 512)]
    with Broker(settings, storage_flags=users) as broker:
        yield broker


@pytest.fixture
async def token_endpoint():
    async def grant(request):
        expected = "Basic " + base64.b64encode(f"alice:{PASSWORD}".encode()).decode()
        if request.headers["Authorization"] != expected:
            return web.Response(status=401)
        assert (await request.post())["grant_type"] == "client_credentials"
        return web.json_response({"access_token": unsigned_token(3600), "expires_in": 3600})

    app = web.Application()
    app.router.add_post("/token", grant)
    async with HttpServer(app, host="127.0.0.1") as server:
        yield str(server.make_url("/token"))


@pytest.fixture
def open_bus(secure, files, listeners, token_endpoint, tmp_path):
    secure.start()

    def open_bus(listener, tls, sasl):
        tls = {key: files / name for key, name in tls.items()}
        sasl = {key: files / v if key.endswith("_file") else v for key, v in sasl.items()}
        if "token_endpoint" in sasl:
            sasl["token_endpoint"] = token_endpoint
        settings = kafka_settings(partitions=1, tls=tls, sasl=sasl)
        return kafka_bus(listeners.get(listener, secure.address), settings, tmp_path)

    return open_bus


def login(mechanism, **secret):
    return {"mechanism": mechanism, "username": "alice", **secret}


TRUST = {"ca_file": "ca"}


@pytest.mark.parametrize(
    ("listener", "tls", "sasl"),
    [
        ("SSL", {**TRUST, "cert_file": "cert", "key_file": "key"}, {}),
        ("SASL_SSL", TRUST, login("PLAIN", password=PASSWORD)),
        ("SASL_SSL", TRUST, login("SCRAM-SHA-256", password_file="password")),
        ("SASL_SSL", TRUST, login("SCRAM-SHA-512", password=PASSWORD)),
        ("SASL_SSL", TRUST, {"mechanism": "OAUTHBEARER", "token_file": "token"}),
        ("SASL_SSL", TRUST, login("OAUTHBEARER", password=PASSWORD, token_endpoint=True)),
    ],
)
async def test_every_client_authenticates(open_bus, listener, tls, sasl):
    async with open_bus(listener, tls, sasl) as bus, bus.commands("a") as commands:
        await bus.append(events("a", [1]))
        async with processing(bus, Recorder()):
            assert await take(commands, 1) == events("a", [1])


@pytest.mark.parametrize(
    ("listener", "tls", "sasl", "message"),
    [
        ("SSL", {"ca_file": "other-ca"}, {}, "TLS with Kafka at .* failed"),
        ("SSL", TRUST, {}, r"kafka\.tls"),
        ("SSL", {}, {}, r"kafka\.tls"),
        ("PLAINTEXT", TRUST, {}, r"kafka\.tls"),
        ("SSL", {"ca_file": "missing"}, {}, "ca_file: cannot read"),
        ("SSL", {"ca_file": "password"}, {}, "holds no PEM certificate"),
        ("SSL", {**TRUST, "cert_file": "cert"}, {}, "not a PEM certificate and its"),
        ("SASL_SSL", TRUST, {}, r"kafka\.sasl"),
        ("SASL_SSL", TRUST, login("PLAIN", password=WRONG), "refused the PLAIN credentials"),
        ("SASL_SSL", TRUST, login("SCRAM-SHA-512", password=WRONG), "refused the SCRAM"),
        ("PLAINTEXT", {}, login("PLAIN", password=WRONG), "does not offer PLAIN"),
        ("SASL_SSL", TRUST, {"mechanism": "OAUTHBEARER", "token_file": "expired"}, "token"),
        ("SASL_SSL", TRUST, {"mechanism": "OAUTHBEARER", "token_file": "missing"}, "cannot read"),
        ("SASL_SSL", TRUST, login("OAUTHBEARER", password=WRONG, token_endpoint=True), "HTTP 401"),
    ],
)
async def test_bad_security_is_not_waited_out(open_bus, monkeypatch, listener, tls, sasl, message):
    monkeypatch.setattr(reach, "HANG_UP_WAIT_S", 0.2)
    with pytest.raises(Failure, match=message) as raised:
        async with open_bus(listener, tls, sasl):
            pass
    assert not isinstance(raised.value, BusUnavailable)
    assert WRONG not in str(raised.value)


@pytest.mark.parametrize(
    "sasl",
    [
        {"password": WRONG},
        {"mechanism": "PLAIN", "password": WRONG},
        login("OAUTHBEARER", password=WRONG),
        login("PLAIN", password=WRONG, password_file="file"),
    ],
)
def test_incomplete_credentials_are_refused_unquoted(sasl):
    with pytest.raises(ValidationError, match="needs") as raised:
        KafkaSettings(sasl=sasl)
    assert WRONG not in str(raised.value)


@pytest.mark.long
async def test_everything_outlives_a_broker_crash(secure, tmp_path, monkeypatch):
    def crash_at_two(records):
        if records == events("a", [2]) and not crashed.is_set():
            secure.kill()
            crashed.set()
        return echo(records)

    secure.start()
    crashed = asyncio.Event()
    async with (
        kafka_bus(secure.address, kafka_settings(session_timeout="3s"), tmp_path) as bus,
        processing(bus, Recorder(crash_at_two)) as fold,
        bus.commands("a") as commands,
    ):
        await bus.append(events("a", [1]))
        assert await take(commands, 1) == events("a", [1])
        with monkeypatch.context() as impatient:
            impatient.setattr(claim, "COMMIT_TIMEOUT_S", 1)
            impatient.setattr(log, "REQUEST_TIMEOUT_S", 2)
            with suppress(BusUnavailable):
                await bus.append(events("a", [2]))
            await until(crashed.is_set)
            with pytest.raises(BusUnavailable):
                await bus.append(events("a", [3]))
        await asyncio.to_thread(secure.start)
        while True:
            with suppress(BusUnavailable):
                await bus.append(events("a", [3, 4]))
                break
        seen = events("a", [1])
        while seen[-1].value != b"4":
            seen += await take(commands, 1)
        assert list(dict.fromkeys(seen)) == events("a", [1, 2, 3, 4])
        assert seen == (await stored(bus, "events"))[: len(seen)]
        assert [key.uid for key, _ in fold.restored] == ["1"]


async def test_a_processor_stops_with_the_broker_down(secure, tmp_path):
    secure.start()
    async with (
        kafka_bus(secure.address, kafka_settings(), tmp_path) as bus,
        processing(bus, Recorder()) as fold,
    ):
        await bus.append(events("a", [1]))
        await until(lambda: fold.committed)
        secure.kill()
        await asyncio.sleep(1)
    assert faust_threads() == []
