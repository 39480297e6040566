import itertools
import secrets

import pytest

from tests.e2e.controller import Controller
from tests.e2e.jobs import Jobs


@pytest.fixture
def controllers(tmp_path):
    """Makes controllers, each with a folder of its own, and kills them after the test."""
    made, numbers = [], itertools.count()

    def make(*flags, **options):
        made.append(Controller(tmp_path / f"controller-{next(numbers)}", *flags, **options))
        return made[-1]

    yield make
    for controller in made:
        controller.kill()
        if controller.server:
            print(controller.log[-5000:])
            assert "Traceback" not in controller.log
            assert '"set-aside"' not in controller.log


@pytest.fixture
def kafka_flags(broker):
    """Flags for topics that no other test uses."""
    prefix = f"test-{secrets.token_hex(4)}"
    return ["--kafka", broker.address, "--set", f"kafka.prefix={prefix}"]


@pytest.fixture(params=["embedded", "kafka"])
def bus_flags(request):
    return request.getfixturevalue("kafka_flags") if request.param == "kafka" else []


@pytest.fixture
def scope(plane, namespace):
    """Flags that keep a controller, and its Lease, inside this test's namespace."""
    return ["--kubeconfig", plane.kubeconfig, "--namespace", namespace]


@pytest.fixture
def jobs(api, namespace):
    return Jobs(api, namespace)
