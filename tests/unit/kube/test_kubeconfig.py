import json
import os
from pathlib import Path

import pytest
import yaml
from yarl import URL

from podledger.connector.kube.credentials import Credentials, find_targets
from podledger.connector.kube.proxy import find_proxy
from podledger.errors import BadInput
from podledger.testing.certificates import Authority
from tests.unit.kube.support import b64, kubeconfig, write_kubeconfig

SERVER = {"server": "https://127.0.0.1:1"}
SECRET = "s3cr3t"
CERTIFICATE, KEY = Authority().client_certificate("someone")
OTHER_KEY = Authority().client_certificate("another")[1]
PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh"}


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("KUBE"):
            monkeypatch.delenv(name)


def names(path=None, contexts=()):
    return [target.name for target in find_targets(path, contexts)]


def test_the_flag_wins_over_the_variable_which_wins_over_home(tmp_path, monkeypatch):
    with pytest.raises(BadInput, match=r"found no kubeconfig \(~/.kube/config"):
        names()
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    (tmp_path / ".kube").mkdir()
    write_kubeconfig(tmp_path / ".kube/config", SERVER, name="home")
    assert names() == ["home"]
    monkeypatch.setenv("KUBECONFIG", str(write_kubeconfig(tmp_path / "v", SERVER, name="variable")))
    assert names() == ["variable"]
    assert names(write_kubeconfig(tmp_path / "f", SERVER, name="flag")) == ["flag"]


async def test_files_merge_with_the_first_winning_and_paths_relative_to_each(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/token").write_text("from-file\r\n")
    (tmp_path / "empty").touch()
    write_kubeconfig(tmp_path / "one", SERVER, name="a", namespace="etl")
    write_kubeconfig(tmp_path / "again", {"server": "https://127.0.0.1:2"}, name="a")
    write_kubeconfig(tmp_path / "sub/two", SERVER, {"tokenFile": "token"}, name="b")
    files = ["absent", "empty", "one", "again", "sub/two"]
    monkeypatch.setenv("KUBECONFIG", "::".join(str(tmp_path / name) for name in files))
    assert names() == ["a"]
    b, a = find_targets(None, ["b", "a", "b"])
    assert (a.server, a.namespace, b.namespace) == (SERVER["server"], "etl", "default")
    assert (await Credentials(b).current()).headers == (("Authorization", "Bearer from-file"),)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dump", [yaml.safe_dump, lambda value: json.dumps(value, indent="\t")])
def test_files_load_however_they_were_saved(tmp_path, encoding, dump):
    (tmp_path / "key").write_text(KEY, encoding=encoding, newline="\r\n")
    user = {"client-certificate-data": b64(CERTIFICATE), "client-key": "key", "exec": None}
    path = tmp_path / "config"
    path.write_text("\n" + dump(kubeconfig(SERVER, user, "zürich")), encoding, newline="\r\n")
    assert names(path) == ["zürich"]


def pair(certificate, key):
    return {"client-certificate-data": b64(certificate), "client-key-data": b64(key)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"users:\n- user:\n    token: {SECRET}: x", "config:3: not valid YAML"),
        (f"token: *{SECRET}", "config:1: not valid YAML"),
        (SECRET, "not a kubeconfig"),
        ("", "no current-context"),
        ("[" * 100_000, "nested deeper"),
        (f"clusters: {SECRET}", "clusters must be a list"),
        (f"users: [{SECRET}]", "entry 1 of users needs a name"),
        (kubeconfig(SERVER) | {"current-context": "tset"}, "did you mean 'test'"),
        (kubeconfig(SERVER) | {"users": None}, "there is no user 'test'"),
        (kubeconfig({}), "cluster 'test': server: field required"),
        (kubeconfig({"server": f"https://me:{SECRET}@127.0.0.1"}), "server must be a URL"),
        (kubeconfig({"server": "https://127.0.0.1:port"}), "server must be a URL"),
        (kubeconfig({"server": "https://api..test"}), "server: 'api..test' is not the name"),
        (kubeconfig(SERVER | {"proxy-url": "http://a..test"}), "proxy: 'a..test' is not the name"),
        (kubeconfig(SERVER | {"tls-server-name": ".test"}), "tls-server-name: '.test' is not"),
        (kubeconfig(SERVER | {"proxy-url": f"socks5://me:{SECRET}@127.0.0.1"}), "SOCKS"),
        (kubeconfig(SERVER | {"certificate-authority": "ca"}), "authority .*/ca: no such file"),
        (kubeconfig(SERVER | {"certificate-authority-data": b64(KEY)}), "no valid certificate"),
        (kubeconfig(SERVER, SECRET), "user 'test': user: must be a mapping"),
        (kubeconfig(SERVER, {"token": [SECRET]}), "token: input should be a valid string"),
        (kubeconfig(SERVER, {"token": f"{SECRET}\nX: y"}), "line break"),
        (kubeconfig(SERVER, {"tokenFile": "."}), "is a folder"),
        (kubeconfig(SERVER, {"client-key": KEY}), "must name a file"),
        (kubeconfig(SERVER, {"client-key": b64(KEY)}), "must name a file"),
        (kubeconfig(SERVER, {"client-key-data": KEY}), "not base64"),
        (kubeconfig(SERVER, {"client-key-data": b64(SECRET)}), "not PEM"),
        (kubeconfig(SERVER, {"client-key-data": b64(KEY)}), "given together"),
        (kubeconfig(SERVER, pair(CERTIFICATE, OTHER_KEY)), "not a pair"),
        (kubeconfig(SERVER, {"auth-provider": {"name": "gcp"}}), "use its exec plugin"),
        (kubeconfig(SERVER, {"exec": PLUGIN | {"interactiveMode": "Always"}}), "terminal"),
        (
            kubeconfig(SERVER, {"exec": PLUGIN | {"command": "./no", "installHint": "Get it"}}),
            "is not installed. Get it",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_kubeconfig_is_one_line_that_names_the_file_and_no_secret(tmp_path, content, message):
    path = tmp_path / "config"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(BadInput, match=message) as caught:
        names(path)
    text = str(caught.value)
    assert text.startswith(str(path))
    assert not any(part in text for part in ("\n", SECRET, KEY[40:60], b64(KEY)[60:80]))


def test_a_missing_file_is_named():
    with pytest.raises(BadInput, match="nowhere: no such file"):
        names(Path("nowhere"))


async def test_no_secret_shows_in_a_repr_or_goes_over_plain_http(tmp_path):
    cluster = SERVER | {"proxy-url": f"http://me:{SECRET}@127.0.0.1:1"}
    [target] = find_targets(write_kubeconfig(tmp_path / "c", cluster, {"token": SECRET}), [])
    assert SECRET not in repr([target, target.user, await Credentials(target).current()])
    plain = write_kubeconfig(tmp_path / "c", {"server": "http://127.0.0.1:1"}, {"token": SECRET})
    assert (await Credentials(find_targets(plain, [])[0]).current()).headers == ()


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_proxied"),
    [
        ("api.corp.test", "", True),
        ("api.corp.test", "*", False),
        ("api.corp.test", "other.test, CORP.test", False),
        ("api.corp.test", ".corp.test", False),
        ("api.corp.test", "*.corp.test", False),
        ("corp.test", ".corp.test", True),
        ("megacorp.test", "corp.test", True),
        ("api.corp.test", "api.corp.test:6443", False),
        ("api.corp.test", "api.corp.test:443", True),
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.2.1", "198.51.100.0/24", True),
        ("[2001:db8::1]", "2001:db8::/32", False),
        ("127.0.0.1", "", False),
        ("localhost", "", False),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(monkeypatch, host, no_proxy, is_proxied):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    proxy = find_proxy(URL(f"https://{host}:6443"), None)
    assert proxy == (URL("http://127.0.0.1:3128") if is_proxied else None)
