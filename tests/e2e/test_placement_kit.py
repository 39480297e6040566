"""The public kit's helpers, against both schedulers that it knows."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from podledger import testing
from podledger.errors import Failure
from podledger.testing import ApiError, Resources, Scheduler, godel_annotations

pytest_plugins = ["podledger.testing.plugin"]

G = "godel.bytedance.com/"
MANUAL = Path(__file__).parents[2] / "docs" / "testing.md"


def test_annotations_are_spelt_as_godel_spells_them():
    victim = {"name": "low", "namespace": "ml", "uid": "u1"}
    made = godel_annotations(
        hard_constraints="NodePorts",
        soft_constraints=["NodeAffinity:2", "ImageLocality"],
        pod_group="gang",
        preemptible=False,
        nominated_node="a",
        victims=[{"metadata": {**victim, "labels": {}}}],
    )
    assert json.loads(made.pop(f"{G}nominated-node")) == {"node": "a", "victims": [victim]}
    assert {key.removeprefix(G): value for key, value in made.items()} == {
        "pod-resource-type": "guaranteed",
        "pod-launcher": "kubelet",
        "hard-constraints": "NodePorts",
        "soft-constraints": "NodeAffinity:2,ImageLocality",
        "pod-group-name": "gang",
        "can-be-preempted": "false",
        "pod-state": "assumed",
        "selected-scheduler": "godel-scheduler",
    }
    with pytest.raises(ValueError, match="nominated_node"):
        godel_annotations(victims=[{"metadata": victim}])


def test_the_manual_has_every_public_name():
    members = [name for name in dir(testing.Cluster) if not name.startswith("_")]
    assert [name for name in (*testing.__all__, *members) if name not in MANUAL.read_text()] == []


def test_a_missing_extra_is_named():
    script = "import sys; sys.modules['cryptography'] = None; import podledger.testing"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install '.[testing]'" in ran.stderr.splitlines()[-1]


def test_the_manuals_example_passes_in_a_project_of_its_own(tmp_path):
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        (tmp_path / name).write_text(code)
    (tmp_path / "test_other.py").write_text("def test_unrelated(): ...")
    choice = ["--scheduler=kube-scheduler --config={config} --secure-port=0", "--scheduler-name=x"]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "scheduling", *choice]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed, 1 deselected" in ran.stdout, ran.stdout + ran.stderr


@pytest.mark.parametrize("scheduler", [Scheduler("sh -c 'echo no such flag; exit 3'")])
def test_a_scheduler_that_exits_ends_the_wait_with_its_log(cluster):
    cluster.create_pod("alone")
    with pytest.raises(Failure, match=r"exited with status 3.*\nno such flag"):
        cluster.wait_for_running("alone")


class Helpers:
    def test_probes_find_the_usable_nodes_and_leave_nothing(self, cluster):
        cluster.add_node("cordoned", unschedulable=True)
        for name in "ab":
            cluster.add_node(name)
        assert sorted(cluster.nodes_that_can_run_pod(2)) == ["a", "b"]
        assert cluster.pods() == []

    def test_host_port_pods_take_a_node_each(self, cluster):
        cluster.add_node("a", labels={"pool": "x"})
        cluster.add_node("b")
        cluster.add_node("c")
        [chosen] = cluster.create_host_port_pods("chosen", 1, node_selector={"pool": "x"})
        assert chosen["spec"]["nodeName"] == "a"
        rest = cluster.create_host_port_pods("rest", 3, expect_running=False)
        assert sorted(pod["spec"].get("nodeName", "") for pod in rest) == ["", "b", "c"]
        assert [len(each) for each in cluster.pods_scheduled(["a", "b"])] == [2, 1]
        with pytest.raises(TimeoutError, match=r"every pod to have a node\n.*free ports"):
            cluster.wait_for_stable(timeout_s=0)
        with pytest.raises(TimeoutError, match="of more to run"):
            cluster.create_host_port_pods("more", 1, timeout_s=0.2)

    def test_the_verdict_follows_the_action(self, cluster):
        node, label = cluster.add_node("a"), cluster.label_matching_no_node()
        cluster.wait_for_verdict(
            "picky",
            scheduled=False,
            containing="node affinity/selector",
            after=lambda: cluster.create_pod("picky", nodeSelector=label),
        )
        event = cluster.wait_for_verdict(
            "picky",
            scheduled=True,
            after=lambda: cluster.patch(node, {"metadata": {"labels": label}}),
        )
        assert event["message"] == f"Successfully assigned {cluster.namespace}/picky to a"
        with pytest.raises(TimeoutError, match="a Scheduled Event about pod picky"):
            cluster.wait_for_verdict("picky", scheduled=True, after=lambda: None, timeout_s=0)
        with pytest.raises(AssertionError, match="but is on a"):
            cluster.wait_for_verdict("picky", scheduled=False)

    def test_room_comes_free_when_a_pod_has_gone_or_ended(self, cluster):
        size = Resources(milli_cpu=1500, memory_bytes=2**30)
        cluster.add_node("a", size)
        first = cluster.create_pod("first", size)
        cluster.wait_for_running("first")
        with cluster.kubelet_paused():
            cluster.delete(first)
            cluster.create_pod("second", size)
            cluster.wait_for_verdict("second", scheduled=False, containing="Insufficient cpu")
            with pytest.raises(TimeoutError, match="deleted pods"):
                cluster.wait_for_deletions(timeout_s=0)
        cluster.wait_for_deletions()
        assert cluster.wait_for_stable() == 1
        cluster.finish_pod("second")
        cluster.create_pod("third", size)
        assert cluster.wait_for_stable() == 1
        with pytest.raises(ApiError, match="404"):
            cluster.get_pod("never")

    def test_the_system_priorities_are_the_servers(self, cluster):
        for name, value in testing.SYSTEM_PRIORITIES.items():
            assert name.startswith(testing.SYSTEM_PRIORITY_PREFIX)
            assert cluster.create_pod(name, priorityClassName=name)["spec"]["priority"] == value


class TestKubeScheduler(Helpers):
    @pytest.fixture
    def scheduler(self):
        return Scheduler.kube_scheduler()


class TestPodledger(Helpers):
    pass
