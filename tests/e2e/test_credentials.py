"""Every form of credentials, against a real API server."""

import asyncio
import base64
import json
import os
import ssl
import tempfile
import time
from datetime import UTC, datetime

import pytest
from aiohttp import web

from podledger.connector.kube import credentials, plugin
from podledger.connector.kube.client import Client, Unreachable
from podledger.testing.certificates import Authority
from podledger.testing.waits import until
from tests.unit.kube.support import (
    Tunnel,
    b64,
    client_of,
    cluster_of,
    port_of,
    serving,
    write_kubeconfig,
)

REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


async def user_info(client):
    response = await client.request("POST", REVIEW, {})
    assert response.ok, response.message
    return response.body["status"]["userInfo"]


async def who(client):
    return (await user_info(client))["username"].rpartition(":")[2]


async def until_known_as(client, name):
    async def is_known():
        return await who(client) == name

    await until(is_known)


@pytest.fixture
def connect(plane, tmp_path):
    def connect(user, **cluster):
        return client_of(write_kubeconfig(tmp_path / "config", cluster_of(plane, **cluster), user))

    return connect


@pytest.fixture
def token_of(api, namespace):
    async def token_of(name):
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        await api.create(accounts, {"metadata": {"name": name}})
        return (await api.create(f"{accounts}/{name}/token", {"spec": {}}))["status"]["token"]

    return token_of


class Plugin:
    """A script beside the kubeconfig, which notes each run."""

    def __init__(self, folder):
        self.folder = folder
        self.user = {
            "exec": {
                "apiVersion": "client.authentication.k8s.io/v1",
                "command": "./plugin",
                "args": [str(folder)],
                "env": [{"name": "NOTES", "value": "runs"}],
                "provideClusterInfo": True,
            }
        }

    def does(self, script):
        path = self.folder / "plugin.new"
        path.write_text(f'#!/bin/sh\ncd "$1"; echo "$KUBERNETES_EXEC_INFO" >> $NOTES\n{script}\n')
        path.chmod(0o755)
        path.rename(self.folder / "plugin")

    def gives(self, first="", life_s=None, **status):
        if life_s:
            ends_at = datetime.fromtimestamp(time.time() + life_s, UTC)
            status["expirationTimestamp"] = ends_at.isoformat()
        self.does(f"{first}\ncat <<'END'\n{json.dumps({'status': status})}\nEND")

    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]


@pytest.fixture
def script(tmp_path):
    return Plugin(tmp_path)


async def test_certificates_as_data_leave_no_file(plane, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    certificate, key = plane.client_certificate("ada")
    user = {"client-certificate-data": b64(certificate), "client-key-data": b64(key)}
    authority = {"certificate-authority-data": b64(plane.ca_file.read_text())}
    async with connect(user, **authority, **{"certificate-authority": None}) as client:
        assert await who(client) == "ada"
        assert os.listdir(tmp_path) == ["config"]  # noqa: PTH208


async def test_certificate_files_are_read_again_when_refused(plane, connect, tmp_path):
    def save(certificate, key):
        (tmp_path / "crt").write_text(certificate)
        (tmp_path / "key").write_text(key)

    save(*Authority().client_certificate("stranger"))
    async with connect({"client-certificate": "crt", "client-key": "key"}) as client:
        assert (await client.request("GET", "/api")).status == 401
        save(*plane.client_certificate("ada"))

        async def is_accepted():
            return (await client.request("GET", "/api")).ok

        await until(is_accepted)
        assert await who(client) == "ada"


@pytest.mark.parametrize("is_same_cluster", [True, False])
async def test_a_new_token_in_the_kubeconfig_is_used_only_for_its_own_server(
    plane, connect, tmp_path, is_same_cluster
):
    async with connect({"token": "revoked"}) as client:
        server = plane.url if is_same_cluster else "https://127.0.0.1:1"
        cluster = cluster_of(plane, server=server)
        write_kubeconfig(tmp_path / "config", cluster, {"token": plane.token})
        assert (await client.request("GET", "/api")).status == (200 if is_same_cluster else 401)


async def test_a_pod_follows_its_rotating_token(plane, token_of, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setattr(credentials, "REREAD_FILES_MS", 200)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(port_of(plane)))
    (tmp_path / "ca.crt").write_text(plane.ca_file.read_text())
    (tmp_path / "namespace").write_text("batch")
    (tmp_path / "token").write_text(await token_of("first"))
    [target] = credentials.find_targets(None, [])
    assert (target.name, target.namespace) == ("default", "batch")
    async with Client(target) as client:
        assert await who(client) == "first"
        (tmp_path / "token").write_text(await token_of("second"))
        await until_known_as(client, "second")


async def test_impersonation(plane, connect):
    user = {"token": plane.token, "as": "ada", "as-groups": ["a", "b"]}
    async with connect(user | {"as-user-extra": {"x.test/why": ["audit"]}}) as client:
        info = await user_info(client)
    assert (info["username"], info["groups"][:2]) == ("ada", ["a", "b"])
    assert info["extra"] == {"x.test/why": ["audit"]}


async def test_many_401s_run_the_plugin_once_more(plane, connect, script):
    script.gives(token=plane.token, first="""[ $(wc -l < runs) -gt 1 ] || {
        echo '{"status": {"token": "revoked"}}'; exit; }""")  # fmt: skip
    async with connect(script.user) as client:
        assert await asyncio.gather(*(who(client) for _ in range(20))) == ["admin"] * 20
    first, _ = script.runs()
    assert first["spec"]["cluster"]["server"] == plane.url


async def test_a_plugins_certificate_is_replaced_when_due(plane, connect, script):
    def give(name, life_s):
        certificate, key = plane.client_certificate(name)
        script.gives(life_s=life_s, clientCertificateData=certificate, clientKeyData=key)

    give("first", life_s=2)
    async with connect(script.user) as client:
        assert await who(client) == "first"
        give("second", life_s=3600)
        await until_known_as(client, "second")
    assert len(script.runs()) == 2


async def test_a_slow_renewal_holds_up_no_request(plane, connect, script, monkeypatch):
    script.gives(token=plane.token, life_s=3600)
    async with connect(script.user) as client:
        await who(client)
        script.does("sleep 600")
        monkeypatch.setattr(
            credentials, "steady_ms", lambda now=credentials.steady_ms: now() + 3.54e6
        )
        await who(client)
        await until(lambda: len(script.runs()) == 2)
        assert await who(client) == "admin"


@pytest.mark.parametrize(
    ("does", "message"),
    [
        ("sleep 600", "gave no answer in 2 s"),
        (f"echo log in again {'s3cr3t' * 9} >&2; exit 3", r"status 3: log in again \[hidden\]"),
        ("echo s3cr3t", "did not print an ExecCredential"),
        ("""echo '{"status": {}}'""", "neither a token nor a certificate"),
        ("yes s3cr3t", "printed more than 1 MiB"),
    ],
)
async def test_a_failing_plugin_is_explained(connect, script, monkeypatch, does, message):
    if "sleep" in does:
        monkeypatch.setattr(plugin, "TIMEOUT_S", 2)
    script.does(does)
    async with connect(script.user) as client:
        with pytest.raises(Unreachable, match=message) as caught:
            await who(client)
    assert "s3cr3t" not in str(caught.value)
    assert not caught.value.maybe_sent


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_oidc_refreshes_at_a_trusted_issuer_only(plane, connect, token_of, tmp_path):
    """The issuer is a mock that hands out a token which the real API server accepts."""
    token, forms = await token_of("refreshed"), []

    async def issuer(request):
        if request.method == "GET":
            return web.json_response({"token_endpoint": f"{url}/token"})
        forms.append(dict(await request.post()))
        return web.json_response({"id_token": token})

    authority, tls = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "pem").write_text("".join(authority.server_certificate()))
    tls.load_cert_chain(tmp_path / "pem")
    async with serving(issuer, tls) as url:
        expired = "x." + base64.urlsafe_b64encode(b'{"exp": 1}').decode().rstrip("=") + ".y"
        config = {
            "id-token": expired,
            "refresh-token": "r",
            "client-id": "c",
            "idp-issuer-url": url,
        }
        user = {"auth-provider": {"name": "oidc", "config": config}}
        async with connect(user) as client:
            with pytest.raises(Unreachable, match="Certificate"):
                await client.request("GET", "/api", timeout_s=100)
        config["idp-certificate-authority-data"] = b64(authority.cert_pem)
        async with connect(user) as client:
            before = (tmp_path / "config").read_bytes()
            assert await who(client) == "refreshed"
    assert forms == [{"grant_type": "refresh_token", "refresh_token": "r"}]
    assert (tmp_path / "config").read_bytes() == before


async def test_the_server_must_be_trusted_unless_told_otherwise(plane, connect):
    user, other = {"token": plane.token}, {"certificate-authority-data": b64(Authority().cert_pem)}
    for cluster in (other, {"tls-server-name": "other.test"}):
        async with connect(user, **cluster) as client:
            with pytest.raises(Unreachable, match="certificate is not trusted"):
                await who(client)
    async with connect(user, **other, **{"insecure-skip-tls-verify": True}) as client:
        assert await who(client) == "admin"


@pytest.mark.parametrize("source", ["proxy-url", "HTTPS_PROXY"])
async def test_a_proxy_leads_to_a_server_known_by_another_name(plane, connect, monkeypatch, source):
    async with Tunnel(port_of(plane)) as tunnel:
        cluster = {"server": "https://cluster.test:6443", "tls-server-name": "localhost"}
        url = f"http://me:s3cr3t@{tunnel.address}"
        monkeypatch.setenv("NO_PROXY", "other.test")
        monkeypatch.setenv("HTTPS_PROXY", url if source == "HTTPS_PROXY" else "127.0.0.1:1")
        if source == "proxy-url":
            cluster["proxy-url"] = url
        async with connect({"token": plane.token}, **cluster) as client:
            assert await who(client) == "admin"
        [request] = tunnel.requests
        assert request.startswith("CONNECT cluster.test:6443 ")
        assert b64("me:s3cr3t") in request and plane.token not in request

        tunnel.status = 407
        async with connect({"token": plane.token}, **cluster) as client:
            with pytest.raises(Unreachable, match="the proxy answered 407") as caught:
                await who(client)
        assert "s3cr3t" not in str(caught.value)
