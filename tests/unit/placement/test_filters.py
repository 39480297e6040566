import pytest

from tests.simulation.placement.cluster import GODEL, REQUIRED, pod_term

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


def zone_in(zone):
    return {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}


def test_the_message_counts_the_reasons_and_names_the_nearest_miss(stage):
    stage.machine("small", cpu=2, gpu=4)
    stage.machine("nearly", cpu=5, gpu=4)
    stage.machine("plain", cpu=16)
    stage.machine("tainted", cpu=64, gpu=8, taints=[{"key": "k", "effect": "NoSchedule"}])
    stage.work("p", cpu=6, gpu=1)
    assert stage.why("p") == (
        "0/4 nodes are available: 2 Insufficient cpu, 1 node(s) had untolerated taint, "
        "1 Insufficient nvidia.com/gpu. Nearest miss: node nearly lacks 1 cpu."
    )


def test_a_change_that_cannot_help_costs_no_attempt(stage, monkeypatch):
    stage.machine("a", cpu=4)
    stage.work("big", cpu=2, at="a")
    stage.work("small", at="a")
    stage.work("p", cpu=3)
    assert stage.nodes("p") == [None]
    with monkeypatch.context() as patched:
        patched.setattr("podledger.deciders.placement.turns.try_pod", None)
        stage.finish("small")
        stage.wait(120)
    stage.finish("big")
    assert stage.nodes("p") == ["a"]


def test_room_goes_by_priority_and_then_by_age(stage):
    stage.machine("a", cpu=2)
    stage.work("x", cpu=2, at="a")
    for name, rank in (("old", "low"), ("young", "low"), ("urgent", "high")):
        stage.work(name, rank=rank)
        stage.wait(2)
    stage.finish("x")
    assert stage.nodes("urgent", "old", "young") == ["a", "a", None]


def test_packing_leaves_whole_gpu_nodes_free(stage):
    for name, gpus in (("used", 8), ("whole", 2), ("plain", 0)):
        stage.machine(name, gpu=gpus)
    stage.work("x", gpu=1, at="used")
    stage.work("trains", gpu=1)
    stage.work("counts")
    assert stage.nodes("trains", "counts") == ["used", "plain"]


def test_a_slight_wish_outweighs_packing(stage):
    stage.machine("used", gpu=8, zone="x")
    stage.machine("whole", gpu=8, zone="y")
    stage.work("x", gpu=1, at="used")
    wishes = [{"weight": w, "preference": zone_in(zone)} for w, zone in ((50, "x"), (51, "y"))]
    stage.work("p", gpu=1, affinity={"nodeAffinity": {PREFERRED: wishes}})
    assert stage.nodes("p") == ["whole"]


@pytest.mark.parametrize(
    ("constraints", "node"),
    [
        ("NodeResourcesLeastAllocated", "roomy"),
        ("NodeAffinity:9, NodeResourcesLeastAllocated", "snug"),
        ("NodeAffinity:9,NodeResourcesLeastAllocated:99,Unheard", "roomy"),
    ],
)
def test_soft_constraints_are_weighed(stage, constraints, node):
    stage.machine("snug", cpu=2, zone="x")
    stage.machine("roomy", cpu=64)
    affinity = {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": zone_in("x")}]}}
    stage.work("p", affinity=affinity, notes={"soft-constraints": constraints})
    assert stage.nodes("p") == [node]


@pytest.mark.parametrize(("kind", "node"), [("podAffinity", "a"), ("podAntiAffinity", "b")])
def test_wishes_about_other_pods(stage, kind, node):
    stage.machine("a", cpu=64 if node == "a" else 4)
    stage.machine("b")
    stage.work("db", at="a", labels={"app": "db"})
    stage.work(
        "p", affinity={kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": pod_term("db")}]}}
    )
    assert stage.nodes("p") == [node]


def test_a_namespace_selector_follows_the_namespaces_labels(stage):
    stage.machine("a")
    stage.work("db", at="a", labels={"app": "db"})
    term = pod_term("db", namespaceSelector={"matchLabels": {"team": "x"}})
    stage.work("p", affinity={"podAffinity": {REQUIRED: [term]}})
    assert "didn't match pod affinity rules" in stage.why("p")
    stage.whole("Namespace", stage.find("Pod", "p")["metadata"]["namespace"], labels={"team": "x"})
    assert stage.nodes("p") == ["a"]


def test_a_rule_about_one_index_holds_up_no_other(stage):
    stage.machine("a")
    index = "batch.kubernetes.io/job-completion-index"
    term = {"labelSelector": {"matchLabels": {index: "0"}}, "topologyKey": "kubernetes.io/hostname"}
    stage.work("x", at="a", affinity={"podAntiAffinity": {REQUIRED: [term]}})
    for number in "01":
        stage.work(f"p{number}", labels={index: number})
    assert stage.nodes("p0", "p1") == [None, "a"]


def test_a_claim_is_awaited_until_bound_and_serves_one_pod_if_it_says_so(stage):
    stage.machine("a", zone="x")
    stage.machine("b", zone="y")
    stage.work("p", volumes=CLAIM)
    assert stage.why("p") == "The PersistentVolumeClaim data does not exist"
    spec = {"accessModes": ["ReadWriteOncePod"], "volumeName": "disk"}
    claim = stage.whole("PersistentVolumeClaim", "data", spec=spec)
    assert "is unbound" in stage.why("p")
    stage.patch(claim, metadata={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}})
    affinity = {"required": {"nodeSelectorTerms": [zone_in("y")]}}
    stage.whole("PersistentVolume", "disk", spec={"nodeAffinity": affinity})
    stage.work("q", volumes=CLAIM)
    assert stage.nodes("p", "q") == ["b", None]
    stage.finish("p")
    assert stage.nodes("q") == ["b"]


@pytest.mark.parametrize(
    ("key", "text", "words"),
    [
        ("pod-resource-type", "best-effort", "is best-effort, and podledger handles only"),
        ("pod-launcher", "node-manager", "is node-manager, and podledger handles only kubelet"),
        ("pod-launcher", "", "must be kubelet or node-manager, not ''"),
        ("hard-constraints", "A,,B", "has a bad item 2, ''"),
        ("soft-constraints", "A:0", "has a bad item 1, 'A:0'"),
        ("soft-constraints", "A:1:2", "has a bad item 1, 'A:1:2'"),
        ("soft-constraints", "A," * 100, "has more than 64 items"),
        ("can-be-preempted", "yes", "must be true or false, not 'yes'"),
        ("protection-duration-from-preemption", "5m", "must be a whole number of seconds"),
        ("nominated-node", "[]", "must be JSON such as"),
        ("nominated-node", '{"node": 1}', "must be JSON such as"),
    ],
)
def test_a_bad_annotation_is_named_and_can_be_mended(stage, key, text, words):
    stage.machine("a")
    pod = stage.work("p", notes={key: text})
    assert stage.why("p").startswith(f"The annotation {GODEL}{key} {words}")
    stage.patch(pod, metadata={"annotations": {GODEL + key: None}})
    assert stage.nodes("p") == ["a"]


def test_a_need_that_is_not_handled_is_not_ignored(stage):
    stage.machine("a")
    stage.work("p", resourceClaims=[{"name": "gpu"}])
    assert "dynamic resource allocation" in stage.why("p")


def test_read_only_it_writes_nothing(stage):
    stage.world.read_only = True
    stage.world.connect()
    stage.machine("a")
    stage.work("p")
    assert stage.nodes("p") == [None]
    assert stage.checker.seen["wait", "WouldBind"] == 1
    assert not stage.sent
