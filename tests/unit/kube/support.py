"""Kubeconfigs and loopback servers for the client's tests."""

import asyncio
import base64
from contextlib import asynccontextmanager, suppress

import yaml
from aiohttp import web

from podledger.connector.kube.client import Client
from podledger.connector.kube.credentials import find_targets


def b64(text):
    return base64.b64encode(text.encode()).decode()


def kubeconfig(cluster, user=None, name="test", **context):
    return {
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
    }


def write_kubeconfig(path, cluster, user=None, **context):
    path.write_text(yaml.safe_dump(kubeconfig(cluster, user, **context)))
    return path


def client_of(path, **options):
    return Client(find_targets(path, [])[0], **options)


@asynccontextmanager
async def serving(handler, tls=None):
    """The URL of an HTTP server that gives every request to `handler`."""
    server = web.Server(handler, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def mocked(tmp_path, handler, prefix="", **options):
    """A client whose API server is `handler`."""
    async with serving(handler) as url:
        path = write_kubeconfig(tmp_path / "config", {"server": url + prefix})
        async with client_of(path, **options) as client:
            yield client


class Tunnel:
    """A CONNECT proxy that leads to one loopback port, whatever host is asked for."""

    def __init__(self, to_port, tls=None):
        self._tls = tls
        self.requests = []
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.status = 200
        self._to_port = to_port
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.flowing.set()
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            self.requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._to_port)
            self._writers.append(far_writer)
            writer.write(b"HTTP/1.1 %d Whatever\r\n\r\n" % self.status)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                await self.flowing.wait()
                writer.write(data)
        writer.close()


def port_of(plane):
    return int(plane.url.rpartition(":")[2])


def cluster_of(plane, **more):
    return {"server": plane.url, "certificate-authority": str(plane.ca_file), **more}


async def grant(api, user, namespace, *rules):
    """Binds rules of (group, resources, verbs[, names]) to a user; everywhere if no namespace."""
    root = "/apis/rbac.authorization.k8s.io/v1"
    kind, path = ("Role", f"{root}/namespaces/{namespace}/role")
    if namespace is None:
        kind, path = "ClusterRole", f"{root}/clusterrole"
    rules = [
        {"apiGroups": [group], "resources": resources, "verbs": verbs, "resourceNames": names}
        for group, resources, verbs, *names in rules
    ]
    metadata = {"generateName": "test-"}
    role = await api.create(f"{path}s", {"metadata": metadata, "rules": rules})
    binding = {
        "metadata": metadata,
        "roleRef": {"kind": kind, "name": role["metadata"]["name"]},
        "subjects": [{"kind": "User", "name": user}],
    }
    await api.create(f"{path}bindings", binding)
