import pytest

from podledger.model.convert.requests import effective_requests
from podledger.model.quantities import LARGEST_AMOUNT, amounts_of


def container(name="c", sidecar=False, **requests):
    policy = {"restartPolicy": "Always"} if sidecar else {}
    return {"name": name, "resources": {"requests": requests}, **policy}


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "1.5", 1500),
        ("cpu", "100u", 1),
        ("memory", "1.5Gi", 1_610_612_736),
        ("memory", "1e3", 1000),
        ("memory", "1500m", 2),
        ("memory", "1e999999999", LARGEST_AMOUNT),
        ("memory", "1e-999999999", 1),
        ("memory", "-1", 0),
    ],
)
def test_quantities_round_up(resource, text, amount):
    assert amounts_of({resource: text}) == {resource: amount}


def test_an_init_container_runs_beside_only_the_sidecars_before_it():
    inits = [container(sidecar=True, cpu="100m"), container(cpu="900m")]
    inits.append(container(sidecar=True, cpu="200m"))
    spec = {"initContainers": inits, "containers": [container(cpu="500m")]}
    assert effective_requests(spec | {"overhead": {"cpu": "50m"}}, {}) == {"cpu": 1050, "pods": 1}


def test_pod_level_requests_replace_only_what_they_name():
    spec = {"containers": [container(cpu="1", memory="1")], "resources": {"requests": {"cpu": "2"}}}
    assert effective_requests(spec, {}) == {"cpu": 2000, "memory": 1, "pods": 1}


@pytest.mark.parametrize(("reason", "cpu"), [("Deferred", 8000), ("Infeasible", 2000)])
def test_a_resize_counts_unless_it_is_infeasible(reason, cpu):
    status = {
        "containerStatuses": [container(cpu="1") | {"allocatedResources": {"cpu": "2"}}],
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    assert effective_requests({"containers": [container(cpu="8")]}, status)["cpu"] == cpu
