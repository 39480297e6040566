"""A real Kubernetes control plane on loopback: etcd and kube-apiserver, with no kubelet."""

import base64
import http.client
import json
import secrets
import shutil
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from podledger.testing import tools
from podledger.testing.certificates import Authority, signing_key_pem
from podledger.testing.processes import LOOPBACK, Server, free_port

START_TIMEOUT_S = 120
ALONE = ("--leader-elect=false", f"--bind-address={LOOPBACK}", "--secure-port=0")
AUDIT_LOG_MEGABYTES = 100_000  # Left alone, the log is rotated at 100.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {
            "level": "RequestResponse",
            "verbs": ["create", "update", "patch", "delete", "deletecollection"],
        }
    ],
}


class ControlPlane:
    """A context manager: the API server answers at `url` once it is entered.

    `token` and `kubeconfig` are an administrator's. `dir` holds data and logs and is removed on
    exit; `bin` holds the programs, kubectl among them. `audit_log` gets every write, as JSON
    Lines. `extra_flags` go to kube-apiserver.
    """

    def __init__(
        self, name: str = "local", audit_log: Path | None = None, extra_flags: Sequence[str] = ()
    ) -> None:
        self.name = name
        self.audit_log = audit_log
        self.bin = tools.kubernetes_bin()
        self.dir = Path(tempfile.mkdtemp(prefix="podledger-plane-"))
        self.token = secrets.token_hex(16)
        self.ca_file = self.dir / "ca.crt"
        self.kubeconfig = self.dir / "kubeconfig"
        self._port = free_port()
        self.url = f"https://{LOOPBACK}:{self._port}"
        self._etcd_port = free_port()
        self._extra_flags = tuple(extra_flags)
        self._authority = Authority()
        self._servers: list[Server] = []
        self._apiserver: Server | None = None

    def __enter__(self) -> Self:
        try:
            self._write_credentials()
            self._start_etcd()
            self.start_apiserver()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for server in reversed(self._servers):
            server.kill()
        shutil.rmtree(self.dir, ignore_errors=True)

    def start_controller_manager(self, *flags: str) -> Server:
        """The stock Job controller and garbage collector, unless `--controllers` names others."""
        # A repeated --controllers adds to the first, so the default has to be left out.
        if not any(flag.partition("=")[0] == "--controllers" for flag in flags):
            flags = ("--controllers=job,garbagecollector", *flags)
        server = self._spawn_client("kube-controller-manager", *flags)
        server.wait_until(lambda: b'"Starting" version=' in server.output(), START_TIMEOUT_S)
        return server

    def start_scheduler(self, *flags: str, name: str = "default-scheduler") -> Server:
        """The real kube-scheduler, unthrottled, for pods whose `schedulerName` is `name`.

        Beside it, use `Kubelet(binds=False)`.
        """
        config = self.scheduler_config(name)
        server = self._spawn_client("kube-scheduler", f"--config={config}", *flags)
        server.wait_until(lambda: b"Starting Kubernetes Sched" in server.output(), START_TIMEOUT_S)
        return server

    def scheduler_config(self, name: str) -> Path:
        """A KubeSchedulerConfiguration with one profile, of this name."""
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"schedulerName": name}],
        }
        path = self.dir / f"scheduler-{secrets.token_hex(4)}.json"
        path.write_text(json.dumps(config))
        return path

    def stop_apiserver(self) -> None:
        """Kill the API server. etcd, the port and all credentials stay for `start_apiserver`."""
        if self._apiserver is not None:
            self._apiserver.kill()

    def start_apiserver(self) -> None:
        """Start the API server unless it runs, and block until it is ready."""
        if self._apiserver is None or not self._apiserver.alive:
            self._apiserver = self._spawn("kube-apiserver", *self._apiserver_flags())
        self._apiserver.wait_until(self._is_ready, START_TIMEOUT_S)

    def client_certificate(self, user: str, groups: Sequence[str] = ()) -> tuple[str, str]:
        """A certificate and key, as PEM text, that the API server takes for this user."""
        return self._authority.client_certificate(user, groups)

    def kubeconfig_for(self, user: str) -> Path:
        """A kubeconfig for a user who may do nothing until a role is bound to that name."""
        cert, key = (
            base64.b64encode(pem.encode()).decode() for pem in self.client_certificate(user)
        )
        path = self.dir / f"kubeconfig-{secrets.token_hex(4)}"
        self._write_kubeconfig(path, {"client-certificate-data": cert, "client-key-data": key})
        return path

    def _write_kubeconfig(self, path: Path, credentials: dict[str, str]) -> None:
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.name,
            "clusters": [{"name": self.name, "cluster": cluster}],
            "users": [{"name": self.name, "user": credentials}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": self.name}}],
        }
        path.write_text(json.dumps(config))

    def _write_credentials(self) -> None:
        cert, key = self._authority.server_certificate()
        self.ca_file.write_text(self._authority.cert_pem)
        (self.dir / "apiserver.crt").write_text(cert)
        (self.dir / "apiserver.key").write_text(key)
        (self.dir / "service-account.key").write_text(signing_key_pem())
        (self.dir / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self._write_kubeconfig(self.kubeconfig, {"token": self.token})

    def _spawn(self, program: str, *flags: str) -> Server:
        server = Server([self.bin / program, *flags], self.dir / f"{program}.log")
        self._servers.append(server)
        return server

    def _spawn_client(self, program: str, *flags: str) -> Server:
        return self._spawn(program, f"--kubeconfig={self.kubeconfig}", *ALONE, *flags)

    def _start_etcd(self) -> None:
        client, peer = (f"http://{LOOPBACK}:{port}" for port in (self._etcd_port, free_port()))
        etcd = self._spawn(
            "etcd",
            f"--data-dir={self.dir / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        connection = http.client.HTTPConnection(LOOPBACK, self._etcd_port, timeout=5)
        etcd.wait_until(lambda: _answers(connection, "/health", {}), START_TIMEOUT_S)

    def _apiserver_flags(self) -> list[str]:
        return [
            f"--etcd-servers=http://{LOOPBACK}:{self._etcd_port}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self.dir / 'apiserver.crt'}",
            f"--tls-private-key-file={self.dir / 'apiserver.key'}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={self.dir / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self.dir / 'service-account.key'}",
            f"--service-account-signing-key-file={self.dir / 'service-account.key'}",
            f"--service-account-issuer=https://{LOOPBACK}",
            "--service-cluster-ip-range=127.1.0.0/24",
            # Both plugins wait for controllers that do not run here.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *self._audit_flags(),
            *self._extra_flags,
        ]

    def _audit_flags(self) -> list[str]:
        if self.audit_log is None:
            return []
        policy = self.dir / "audit-policy.json"
        policy.write_text(json.dumps(AUDIT_POLICY))
        return [
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self.audit_log}",
            f"--audit-log-maxsize={AUDIT_LOG_MEGABYTES}",
        ]

    def _is_ready(self) -> bool:
        tls = ssl.create_default_context(cafile=self.ca_file)
        connection = http.client.HTTPSConnection(LOOPBACK, self._port, timeout=5, context=tls)
        headers = {"Authorization": f"Bearer {self.token}"}
        # The built-in namespaces are made a moment after /readyz turns.
        paths = ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")
        return all(_answers(connection, path, headers) for path in paths)


def _answers(connection: http.client.HTTPConnection, path: str, headers: dict[str, str]) -> bool:
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
