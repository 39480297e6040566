import asyncio

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from podledger.bus.tasks import cancel
from podledger.connector import supervisor as module
from podledger.connector.connector import Connector
from podledger.connector.epoch import Charge
from podledger.connector.kube.client import Refused, Unreachable
from podledger.connector.kube.credentials import find_targets
from podledger.connector.supervisor import Supervisor
from podledger.errors import Failure
from podledger.model.policy import Policy
from tests.unit.connector.support import settle
from tests.unit.kube.support import serving, write_kubeconfig


class Troubled:
    """A connector that raises `trouble` at every start, or with none serves for good."""

    def __init__(self, name, trouble=None):
        self.charge = Charge(name, name, Policy(), None, False)
        self.is_serving, self.starts, self._trouble = trouble is None, 0, trouble

    async def run(self):
        self.starts += 1
        raise self._trouble or await asyncio.Future()


@pytest.mark.parametrize("trouble", [Unreachable("down"), Refused("no", 403), KeyError("uid")])
async def test_the_trouble_of_one_cluster_is_not_anothers(monkeypatch, trouble):
    for name in ("PATIENCE_S", "RETRY_UNREACHABLE_S", "RETRY_REFUSED_S"):
        monkeypatch.setattr(module, name, 0)
    troubled, healthy = Troubled("a", trouble), Troubled("b")
    with capture_logs() as logs:
        running = asyncio.create_task(Supervisor([troubled, healthy]).run())
        await settle()

    assert sum("cannot serve" in entry["event"] for entry in logs) == 1
    assert not running.done()
    assert troubled.starts > 1
    assert healthy.starts == 1
    await cancel(running)


async def test_it_gives_up_when_no_cluster_can_be_served():
    connectors = [Troubled("a", Refused("no", 403)), Troubled("b", Refused("never", 401))]

    with pytest.raises(Failure, match="cluster 'a': no; cluster 'b': never"):
        await Supervisor(connectors).run()


async def test_a_failure_of_the_bus_stops_all():
    with pytest.raises(Failure, match="the disk is full"):
        await Supervisor([Troubled("a", Failure("the disk is full")), Troubled("b")]).run()


@pytest.mark.parametrize("read_only", [False, True])
async def test_a_server_that_is_not_kubernetes_is_called_so(monkeypatch, tmp_path, read_only):
    monkeypatch.setattr(module, "PATIENCE_S", 0)

    async def handler(_):
        return web.json_response({"status": "ok"})

    async with serving(handler) as url:
        [target] = find_targets(write_kubeconfig(tmp_path / "config", {"server": url}), [])
        connector = Connector(Charge("a", "a", Policy(), None, read_only), target, None, [])
        with pytest.raises(Failure, match="does not answer like a Kubernetes API server"):
            await Supervisor([connector]).run()
