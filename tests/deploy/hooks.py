"""A kubelet's part in a Helm hook: run the pod's command, and serve its log to the API server."""

import asyncio
import ssl
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer as HttpServer

from podledger.testing.api import NODES, pods_path
from podledger.testing.certificates import Authority
from podledger.testing.processes import LOOPBACK
from podledger.testing.waits import until
from tests.e2e.desk import Desk


@asynccontextmanager
async def playing_hooks(release, kubelet, api):
    log = []

    async def play():
        [pod] = await until(lambda: api.list(pods_path(release.namespace)))
        [container] = pod["spec"]["containers"]
        assert container["command"] == ["sh", "-c"]
        desk = Desk(release.plane, api, release.folder)
        desk.env["KUBECONFIG"] = str(release.kubeconfig_of(pod["spec"]["serviceAccountName"]))
        run = await desk.run(f"exec 2>&1\n{container['args'][0]}")
        log.append(run.out)
        await kubelet.finish(pod)

    async def serve_log(_):
        return web.Response(text="".join(log))

    app = web.Application()
    app.router.add_get("/containerLogs/{rest:.*}", serve_log)
    server = HttpServer(app, host=LOOPBACK)
    await server.start_server(ssl=_tls(release.folder))
    await kubelet.register_nodes()
    status = {
        "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": server.port}},
    }
    await api.patch(f"{NODES}/{kubelet.nodes[0]}/status", {"status": status})
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(play())
            yield
    finally:
        await server.close()


def _tls(folder):
    (folder / "kubelet.pem").write_text("".join(Authority().server_certificate()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "kubelet.pem")
    return tls
