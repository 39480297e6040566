"""Scenarios, dumps and traces, well formed and not."""

import gzip
import json

import pytest

from podledger.errors import BadInput
from podledger.simulation.input.source import read_scenario
from podledger.simulation.input.traces import Shape, read_faults, read_shapes
from podledger.simulation.plan import make_plan
from tests.unit.simulation.support import budget, node, plan_of, pod

HEAD = "duration: 1d\nnodes: [{name: gpu, count: 2}]\npolicies: [{baseline: stock}]\n"
PODS = (
    "name,cpu_milli,memory_mib,num_gpu,deletion_time,scheduled_time\na,500,2,1,70,10\nb,1,1,0,9,\n"
)
DAY_MS = 86_400_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ": the scenario is empty"),
        ("[]", ":1: the scenario: must be a mapping"),
        ("apiVersion: v1\nkind: List", ":1: the scenario: this is no scenario"),
        (HEAD + "---\n" + HEAD, ":5: the scenario: a scenario is one document"),
        (HEAD.replace("duration", "duraton"), ":1: duraton: unknown key; did you mean duration?"),
        (HEAD.replace("1d", "401d"), ":1: duration: may be at most 400d"),
        (HEAD.replace("2}", "true}"), ":2: nodes[0].count: Input should be a valid integer"),
        (HEAD.replace("2}", "2, cpu: lots}"), ":2: nodes[0].cpu: must be a quantity"),
        (HEAD.replace("{baseline: stock}", "{}"), ":3: policies[0]: needs a name or a baseline"),
        (
            HEAD.replace("baseline: stock", "name: a, settings: {health: {mod: act}}"),
            ":3: policies[0].settings.health.mod: unknown key; did you mean mode?",
        ),
        (
            HEAD.replace("baseline: stock", "name: a, settings: {health.mode: act}"),
            ":3: policies[0].settings.health.mode: unknown key; nest it",
        ),
        (HEAD + "faults:\n- at: 1h\n  fails: 30", ":6: faults[0].fails: must be a share"),
        (HEAD + "faults:\n- {at: 1h, lasts: [2h, 1h]}", ":5: faults[0].lasts: the least comes"),
        (HEAD + "faults:\n- {lasts: 1h}", ":5: faults[0]: needs exactly one of at, per_day"),
        (HEAD + "faults:\n- at: 1h\n  nodes: [gpu-3]", ":6: faults[0].nodes[0]: there is no node"),
        (HEAD + "faults:\n- {at: 1h, selector: a=b}", ":5: faults[0]: no node matches 'a=b'"),
        (HEAD + "faults:\n- {per_day: 200000}", ":5: faults[0]: makes more than the limit"),
        (HEAD + "workloads:\n- {name: w, count: 3000000}", ":5: workloads[0]: makes 3,000,000"),
        (HEAD + "workloads:\n- {name: w, count: 1, cpu: 33}", ":5: workloads[0]: its pods fit no"),
        (HEAD + "services:\n- {name: s, replicas: 1, gpus: 1}", ":5: services[0]: its pods fit no"),
        (HEAD + "maintenance:\n  requests: [{at: 2d}]", ":5: maintenance.requests[0].at: comes"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_line_and_cause(tmp_path, text, message):
    path = tmp_path / "s.yaml"
    path.write_text(text)

    with pytest.raises(BadInput) as raised:
        make_plan(read_scenario(str(path)), 0)

    assert str(raised.value).startswith(f"{path}{message}")


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([node("a"), 7], r"dump.json:\d\d: this is not a Kubernetes object"),
        ([node("a") | {"status": {}}], "dump.json:4: Node has no status.allocatable"),
        ([pod("p", "a", cpu="lots")], "dump.json:4: Pod has a field of the wrong type"),
        ([budget("web", minAvailable="most")], "dump.json:4: a budget's limit must be"),
        ([pod("p", "a")], "dump: 0 nodes"),
    ],
)
def test_a_bad_dump_is_refused_with_its_line_and_cause(tmp_path, objects, message):
    with pytest.raises(BadInput, match=message):
        plan_of(tmp_path, objects=objects)


def test_what_a_dump_cannot_give_is_noted(tmp_path):
    plan = plan_of(tmp_path, objects=[node("a"), pod("p", "a"), pod("q", "elsewhere")])

    assert [each.name for each in plan.cluster.pods] == ["p"]
    assert plan.cluster.notes == ["Left out of the dump: 1 pod on a node that it lacks."]


@pytest.mark.parametrize(
    "content",
    [
        PODS.encode(),
        gzip.compress(PODS.encode()),
        PODS.replace("\n", "\r\n\r\n").replace(",", ";").encode("utf-16"),
        PODS.replace(",10\n", ",10.0\n").encode("utf-8-sig"),
    ],
)
def test_a_pod_trace_gives_the_shapes_of_scheduled_pods(tmp_path, content):
    (tmp_path / "pods").write_bytes(content)

    assert read_shapes(tmp_path / "pods") == [Shape(500, 2 * 2**20, 1, 60_000)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PODS.replace("num_gpu", "gpus"), "pods:1: the header needs one column named num_gpu"),
        (PODS.replace("500", "0.5"), "pods:2: cpu_milli must be a whole number"),
        (PODS.replace("500", "12.000"), "pods:2: cpu_milli must be a whole number"),
        (PODS + "Total,501,3,1,79,10", "pods:4: this is a row of totals"),
        (PODS.replace("70", "7"), "pods:2: deletion_time is before scheduled_time"),
        (PODS + "c,1,1,0,9", "pods:4: this row has 5 cells, and the header 6"),
    ],
)
def test_a_bad_pod_trace_is_refused(tmp_path, text, message):
    (tmp_path / "pods").write_text(text)

    with pytest.raises(BadInput, match=message):
        read_shapes(tmp_path / "pods")


def write_faults(path, *events):
    keys = "node_id", "event_time", "event_type", "fault_type"
    rows = [json.dumps(dict(zip(keys, event, strict=True))) for event in events]
    path.write_text("[\n" + ",\n".join(rows) + "\n]")


def test_a_fault_trace_is_paired_by_server_and_type_and_cut_to_the_run(tmp_path):
    write_faults(
        tmp_path / "faults.json",
        ("x", 1, "fault_start", {"Class": "GPU"}),
        ("x", 1.5, "fault_start", {"Class": "Fan"}),
        ("x", 1.75, "fault_end", {"Class": "Fan"}),
        ("x", 2.5, "fault_end", {"Class": "GPU"}),
        ("y", 2.25, "fault_start", {"Class": "GPU"}),
        ("y", 2.75, "fault_end", {"Class": "GPU"}),
        ("y", 4, "fault_start", {"Class": "GPU"}),
    )
    faults = [{"trace": "faults.json", "skip": "2d"}]
    plan = plan_of(tmp_path, nodes=[{"name": "gpu", "count": 2}], faults=faults)

    times = [(f.began_at_ms - plan.start_ms, f.ended_at_ms - plan.start_ms) for f in plan.faults]
    assert times == [(0, DAY_MS / 2), (DAY_MS / 4, DAY_MS * 3 / 4)]
    assert {fault.node for fault in plan.faults} == {"gpu-1", "gpu-2"}


def test_a_bad_fault_trace_is_refused(tmp_path):
    write_faults(tmp_path / "f", ("x", 1, "fault_start", {}), ("x", "late", "fault_end", {}))

    with pytest.raises(BadInput, match="f:3: event_time must be a number of days"):
        read_faults(tmp_path / "f")
