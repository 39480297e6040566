"""Real servers, started by the first test that asks for one and shared by the rest.

A test that stops or reconfigures a server starts its own.
"""

import pytest

from podledger.testing.api import NAMESPACES, Api
from podledger.testing.broker import Broker
from podledger.testing.control_plane import ControlPlane
from podledger.testing.kubelet import Kubelet


def pytest_make_parametrize_id(val, argname):
    """Keep data out of test ids: gzip stamps the time on it, and all workers must agree on them."""
    is_data = isinstance(val, bytes) or (isinstance(val, str) and len(val) > 120)
    return argname if is_data else None


@pytest.fixture(scope="session")
def plane():
    """A control plane with the stock Job controller and garbage collector."""
    with ControlPlane() as plane:
        plane.start_controller_manager()
        yield plane


@pytest.fixture(scope="session")
def broker():
    with Broker() as broker:
        yield broker


@pytest.fixture
async def api(plane):
    async with Api(plane) as api:
        yield api


@pytest.fixture
async def namespace(api):
    """The name of a new, empty namespace."""
    created = await api.create(NAMESPACES, {"metadata": {"generateName": "test-"}})
    return created["metadata"]["name"]


@pytest.fixture
async def kubelet(api, namespace):
    """A stand-in kubelet with its nodes registered. `run` plays only this test's namespace."""
    kubelet = Kubelet(api, namespace)
    await kubelet.register_nodes()
    return kubelet
