"""What placement says and how it recovers, on a real API server. The lab checks where pods go."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from podledger.model import godel, names
from podledger.testing import ApiError, Scheduler, godel_annotations
from tests.e2e.controller import PODLEDGER

pytest_plugins = ["podledger.testing.plugin"]

CRDS = Path(__file__).parents[2] / "infra" / "crds"
GODEL, PLUGINS = "scheduling.godel.kubewharf.io/v1alpha1", "scheduling.x-k8s.io/v1alpha1"
ADMISSION = "admissionregistration.k8s.io/v1"
ONE_CPU = {"cpu": 1}


@pytest.fixture(autouse=True)
def nothing_is_set_aside(cluster):
    yield
    log = cluster._process.log.read_text()
    assert "Traceback" not in log
    assert '"set-aside"' not in log


def manifest(version, kind, name, **rest):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **rest}


def condition(of, kind):
    conditions = of.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == kind), {})


def why_pending(cluster, pod, containing=""):
    """The message that the pod's condition and an Event both give."""

    def marked():
        found = condition(cluster.get_pod(pod), "PodScheduled")
        return found if found and containing in found.get("message", "") else None

    found = cluster.wait_until(marked, f"{pod} to say {containing!r}")
    assert (found["status"], found["reason"]) == ("False", "Unschedulable")
    cluster.wait_for_verdict(pod, scheduled=False, containing=found["message"])
    return found["message"]


def explains(cluster, reference, *sentences):
    """Waits, since the history is a little behind the controller."""
    place = ["-n", cluster.namespace, "--state", cluster.scheduler_state]

    def is_told():
        ran = subprocess.run([*PODLEDGER, "explain", reference, *place], capture_output=True)
        print(story := (ran.stdout + ran.stderr).decode())
        return all(each in story for each in sentences)

    cluster.wait_until(is_told, f"explain {reference} to say {sentences}")


def group(cluster, members, version=GODEL, **spec):
    return cluster.create(
        manifest(version, "PodGroup", "gang", spec={"minMember": members, **spec})
    )


def member(cluster, number, version=GODEL):
    if version == GODEL:
        joining = {"annotations": godel_annotations(pod_group="gang")}
    else:
        joining = {"labels": {godel.PLUGINS_GROUP: "gang"}}
    return cluster.create_pod(f"gang-{number}", ONE_CPU, **joining)


def reaches(cluster, gang, phase):
    def status():
        found = cluster.get(gang).get("status", {})
        return found if found.get("phase") == phase else None

    return cluster.wait_until(status, f"the PodGroup to be {phase}")


def nodes_of(cluster):
    return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in cluster.pods()}


def priority_class(cluster, name, value):
    cluster.create(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value))


def test_a_pending_pod_says_how_many_nodes_failed_on_what(cluster):
    cluster.add_node("small", {"cpu": 1})
    cluster.add_node("close", {"cpu": "2500m"})
    cluster.add_node("tainted", taints=[{"key": "repair", "effect": "NoSchedule"}])
    cordoned = cluster.add_node("cordoned", unschedulable=True)
    # Nodes and pods come by different watches, so make sure that every node has been seen.
    probe = cluster.create_pod("probe", nodeSelector={"kubernetes.io/hostname": "cordoned"},
                               tolerations=[{"operator": "Exists"}])  # fmt: skip
    cluster.wait_for_running("probe")
    cluster.delete(probe)
    cluster.create_pod("big", {"cpu": 3})

    message = why_pending(cluster, "big")
    assert message.startswith("0/4 nodes are available: 2 Insufficient cpu, ")
    assert "1 node(s) were unschedulable" in message
    assert "1 node(s) had untolerated taint" in message
    assert message.endswith("Nearest miss: node close lacks 500m cpu.")
    explains(cluster, "pod/big", "It is Pending", message)

    cluster.patch(cordoned, {"spec": {"unschedulable": None}})
    event = cluster.wait_for_verdict("big", scheduled=True)
    assert event["message"] == f"Successfully assigned {cluster.namespace}/big to cordoned"
    assert condition(cluster.get_pod("big"), "PodScheduled")["status"] == "True"
    explains(cluster, "pod/big", "podledger placed it on node cordoned")


def test_a_pod_that_needs_what_is_not_handled_says_so(cluster):
    cluster.add_node("a")
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    cluster.create(manifest("v1", "PersistentVolumeClaim", "data", spec=storage))
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    cluster.create_pod("claiming", volumes=[volume])
    cluster.create_pod("spare", annotations=godel_annotations(resource_type="best-effort"))
    typo = cluster.create_pod("typo", annotations=godel_annotations(soft_constraints="Image:zero"))

    why_pending(cluster, "claiming", "PersistentVolumeClaim data is unbound")
    why_pending(cluster, "spare", "is best-effort, and podledger handles only guaranteed")
    why_pending(cluster, "typo", f"{godel.SOFT_CONSTRAINTS} has a bad item 1, 'Image:zero'")

    cluster.patch(typo, {"metadata": {"annotations": {godel.SOFT_CONSTRAINTS: "Image:2"}}})
    cluster.wait_for_running("typo")
    assert nodes_of(cluster) == {"claiming": None, "spare": None, "typo": "a"}


def test_a_victim_is_told_and_its_room_is_held(cluster):
    priority_class(cluster, "low", 1)
    priority_class(cluster, "high", 100)
    cluster.add_node("a", ONE_CPU)
    willing = godel_annotations(preemptible=True)
    cluster.create_pod("victim", ONE_CPU, annotations=willing, priorityClassName="low")
    cluster.wait_for_running("victim")
    message = f"Preempted by pod {cluster.namespace}/urgent on node a"

    with cluster.kubelet_paused():
        cluster.create_pod("urgent", ONE_CPU, priorityClassName="high")
        why_pending(cluster, "urgent", "Room is held on node a")
        assert cluster.get_pod("urgent")["status"]["nominatedNodeName"] == "a"
        cluster.wait_until(lambda: "deletionTimestamp" in cluster.get_pod("victim")["metadata"])
        mark = condition(cluster.get_pod("victim"), "DisruptionTarget")
        assert (mark["status"], mark["reason"]) == ("True", "PreemptionByScheduler")
        assert mark["message"] == message
        assert nodes_of(cluster)["urgent"] is None

    cluster.wait_for_running("urgent")
    [event] = cluster.wait_until(
        lambda: [each for each in cluster.events("victim") if each["reason"] == "Preempted"]
    )
    assert (event["type"], event["message"]) == ("Normal", message)
    explains(cluster, "pod/victim", message)
    explains(cluster, "pod/urgent", f"Preempt {cluster.namespace}/victim on node a")


@pytest.mark.parametrize(
    ("version", "whole", "running", "ended"),
    [
        (GODEL, "PreScheduling", "Scheduled", "Scheduled"),
        (PLUGINS, "Scheduling", "Running", "Finished"),
    ],
    ids=["godel", "scheduler-plugins"],
)
def test_a_pod_group_goes_through_its_phases(cluster, version, whole, running, ended):
    cluster.add_node("a", ONE_CPU)
    gang = group(cluster, 2, version)
    member(cluster, 0, version)
    reaches(cluster, gang, "Pending")
    why_pending(cluster, "gang-0", "Waiting for PodGroup gang to have 2 pods")

    member(cluster, 1, version)
    reaches(cluster, gang, whole)
    why_pending(cluster, "gang-0", "needs 2 pod(s) placed at once, and only 1 would fit")
    explains(cluster, "podgroup/gang", "needs 2 pod(s) placed at once")

    cluster.add_node("b", ONE_CPU)
    reaches(cluster, gang, running)
    assert cluster.wait_for_stable() == 2
    for name in nodes_of(cluster):
        cluster.finish_pod(name)
    cluster.wait_until(lambda: reaches(cluster, gang, ended).get("succeeded") == 2)


def test_a_gang_that_has_timed_out_is_never_placed(cluster):
    gang = group(cluster, 1, scheduleTimeoutSeconds=1)
    member(cluster, 0)
    reaches(cluster, gang, "Timeout")
    why_pending(cluster, "gang-0", "was not placed within 1s")

    cluster.add_node("a")
    assert cluster.nodes_that_can_run_pod() == ["a"]
    assert nodes_of(cluster) == {"gang-0": None}
    assert cluster.get(gang)["status"]["phase"] == "Timeout"


def test_a_gang_keeps_to_one_value_of_its_topology_key(cluster):
    for name, rack in (("a", "1"), ("b", "2")):
        cluster.add_node(name, ONE_CPU, labels={"rack": rack})
    cluster.add_node("unracked", {"cpu": 8})
    cluster.nodes_that_can_run_pod(3)
    group(cluster, 2, affinity={"podGroupAffinity": {"required": [{"topologyKey": "rack"}]}})
    for number in range(2):
        member(cluster, number)
    why_pending(cluster, "gang-0", "no one value of rack has room for them all")

    cluster.add_node("c", ONE_CPU, labels={"rack": "2"})
    cluster.wait_for_stable()
    assert set(nodes_of(cluster).values()) == {"b", "c"}


def refuse_bindings(cluster, pods):
    """Stops the binding of a gang halfway. Returns the step that lets it go on."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["pods/binding", "bindings"]}]},
        "validations": [{"expression": f"!(object.metadata.name in {json.dumps([*pods, 'x'])})"}],
    }
    cluster.create(manifest(ADMISSION, "ValidatingAdmissionPolicy", "halfway", spec=policy))
    spec = {"policyName": "halfway", "validationActions": ["Deny"]}
    use = cluster.create(
        manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", "halfway", spec=spec)
    )

    def is_in_force():
        with pytest.raises(ApiError) as refusal:  # There is no such pod.
            cluster.create(manifest("v1", "Binding", "x", target={"name": "a"}))
        return "halfway" in str(refusal.value)

    def relent():
        cluster.delete(use)
        cluster.wait_until(lambda: not is_in_force(), "bindings to be allowed")

    cluster.wait_until(is_in_force, "bindings to be refused")
    return relent


@pytest.mark.parametrize("wipe", [False, True], ids=["state-kept", "state-wiped"])
def test_a_gang_half_bound_at_a_crash_is_finished_first(cluster, wipe):
    relent = refuse_bindings(cluster, ["gang-2", "gang-3"])
    priority_class(cluster, "high", 100)
    for name in "abcd":
        cluster.add_node(name, ONE_CPU)
    gang = group(cluster, 4)
    for number in range(4):
        member(cluster, number)
    early = {
        name: cluster.wait_for_running(name)["spec"]["nodeName"] for name in ("gang-0", "gang-1")
    }
    why_pending(cluster, "gang-3", "was refused")

    cluster.kill_scheduler(wipe=wipe)
    relent()
    cluster.create_pod("rival", ONE_CPU, priorityClassName="high")
    assert nodes_of(cluster) == early | dict.fromkeys(("gang-2", "gang-3", "rival"))
    cluster.start_scheduler()

    late = [cluster.wait_for_running(name)["spec"]["nodeName"] for name in ("gang-2", "gang-3")]
    assert sorted([*early.values(), *late]) == list("abcd")
    why_pending(cluster, "rival", "4 Insufficient cpu")
    reaches(cluster, gang, "Scheduled")


@pytest.mark.parametrize("scheduler", [Scheduler.podledger(name="godel-scheduler")])
def test_it_answers_to_the_name_that_it_is_given_and_no_other(cluster):
    cluster.add_node("a")
    for other in ("podledger", "default-scheduler"):
        cluster.create_pod(other, schedulerName=other)
    assert cluster.create_pod("ours")["spec"]["schedulerName"] == "godel-scheduler"
    cluster.wait_for_verdict("ours", scheduled=True)
    assert nodes_of(cluster) == {"ours": "a", "podledger": None, "default-scheduler": None}
    assert cluster.events("podledger") == cluster.events("default-scheduler") == []


@pytest.mark.parametrize("scheduler", [Scheduler.kube_scheduler()])
def test_a_drain_waits_until_kube_schedulers_pod_would_fit_elsewhere(cluster, controllers):
    for path in sorted(CRDS.glob("*.yaml")):
        crd = cluster.create(yaml.safe_load(path.read_text()))
        cluster.wait_until(
            lambda crd=crd: condition(cluster.get(crd), "Established").get("status") == "True"
        )
    cluster.add_node("old", {"cpu": 2})
    cluster.add_node("small", ONE_CPU)
    container = {"name": "main", "image": "pause", "resources": {"requests": {"cpu": "2"}}}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    cluster.create(manifest("apps/v1", "ReplicaSet", "web", spec=spec))
    [name] = cluster.wait_until(lambda: nodes_of(cluster))
    cluster.wait_for_running(name)

    settings = ("enabled=true", "check_fit=true", f"namespace={cluster.namespace}")
    flags = [f"--set=maintenance.{each}" for each in settings]
    podledger = controllers("--kubeconfig", cluster.kubeconfig, *flags).start()
    version = f"{names.MAINTENANCE_GROUP}/{names.MAINTENANCE_VERSION}"
    spec = {"requestorID": "test", "nodeName": "old", "cordon": True, "drainSpec": {}}
    request = cluster.create(manifest(version, "NodeMaintenance", "old", spec=spec))

    def ready():
        return condition(cluster.get(request), "Ready")

    why = f"Pod {cluster.namespace}/{name} would not fit on the remaining nodes"
    cluster.wait_until(lambda: why in ready().get("message", ""), "the drain to be held")
    assert ready()["reason"] == "Pending"
    assert "node small lacks 1 cpu" in ready()["message"]
    assert cluster.get(manifest("v1", "Node", "old"))["spec"] == {}
    assert nodes_of(cluster) == {name: "old"}

    cluster.add_node("new", {"cpu": 2})
    cluster.wait_until(lambda: ready()["status"] == "True", "the drain to end")
    cluster.wait_until(lambda: list(nodes_of(cluster).values()) == ["new"], "the pod to move")
    podledger.server.process.terminate()  # It gives up its Lease, for the tests that follow.
    podledger.server.process.wait()
