"""The real decider as `get`, `explain`, `replay`, the metrics and the traces show it."""

import json

import pytest

from podledger.history.report.maintenance import MaintenanceLog
from podledger.model.names import HALTED, URGENCY
from podledger.requesting.resource import API_VERSION
from podledger.telemetry.deciding import DecidingSpans
from podledger.telemetry.maintenance import add_maintenance_gauges
from podledger.telemetry.maintenance_spans import RequestSpans
from podledger.telemetry.meters import Meters
from podledger.viewer.listing import list_page, resource_named
from podledger.viewer.past import open_past
from podledger.viewer.questions import Scope
from podledger.viewer.store import History
from podledger.viewer.trimming import trim_step
from tests.simulation.ledger import CLUSTER
from tests.unit.deciders.feed import Feed, ms, stamp, thing
from tests.unit.telemetry.test_metrics import values


def node(name):
    raw = thing("Node", name)
    del raw["metadata"]["namespace"]
    return raw


def request(name, node, phase="Pending", requestor="ops", created=0, **metadata):
    ready = {"type": "Ready", "status": str(phase == "Ready"), "reason": phase, "message": ""}
    conditions = [ready | {"lastTransitionTime": stamp(0)}]
    if phase == "RequestorFailed":
        conditions.append(conditions[0] | {"type": phase, "status": "True"})
    spec = {"nodeName": node, "requestorID": requestor, "cordon": True}
    metadata["creationTimestamp"] = stamp(created)
    raw = thing("NodeMaintenance", name, spec=spec, status={"conditions": conditions}, **metadata)
    return raw | {"apiVersion": API_VERSION}


def config(slots=1, **metadata):
    spec = {"maxParallelOperations": slots}
    return thing("MaintenanceOperatorConfig", "default", spec=spec, **metadata)


class Queue(Feed):
    """Keeps every decider's decisions."""

    def __init__(self, *objects, at=10, read_only=False):
        self.said = []
        super().__init__("maintenance", maintenance={"enabled": True, "namespace": "ml"})
        self.ledger, self.said = type(self.ledger)(), []
        fold = self.ledger.fold

        def keeping(records):
            messages, decisions = fold(records)
            self.said += decisions
            return messages, decisions

        self.ledger.fold = keeping
        self.sync(*map(node, ("n1", "n2", "n3", "n10")), *objects, at=at, read_only=read_only)

    def save(self, folder, cluster="east"):
        with History(folder) as history:
            history.advance([(cluster, self.said)], {})


class Tracer:
    def __init__(self):
        self.spans = []
        self.report = self.spans.append

    def samples(self, trace):
        return True


@pytest.fixture
def busy():
    return Queue(
        config(),
        request("going", "n1", "Ready"),
        request("two", "n2"),
        request("ten", "n10"),
        request("old", "n3", requestor="nic", created=-50),
        request("urgent", "n3", requestor="repair", created=5, annotations={URGENCY: "1"}),
    )


def names(ask, flags=""):
    return [item["name"] for item in ask(f"get maintenance -o json {flags}").json["items"]]


def test_the_queue_is_listed_in_the_order_in_which_the_decider_admits(ask, busy, tmp_path):
    busy.save(tmp_path)
    shown = ask("get maintenance")
    assert shown.out.startswith("1 in progress, 4 waiting.\n\n")
    assert [row[1:7] for row in shown.rows[2:]] == [
        ["NAME", "NODE", "REQUESTOR", "PHASE", "PLACE", "POINTS"],
        ["going", "n1", "ops", "Ready", "-", "-"],
        ["urgent", "n3", "repair", "Pending", "1", "1,000,000,099"],
        ["ten", "n10", "ops", "Pending", "2", "1,098"],
        ["two", "n2", "ops", "Pending", "3", "1,098"],
        ["old", "n3", "nic", "Pending", "4", "99"],
    ]
    assert shown.out.count("Waiting for a slot: maxParallelOperations is 1") == 4
    assert ask("get nodemaintenance two -o json").json["items"][0]["position"] == 3

    admitted = [each for each in busy.see(config(4), at=20) if each.action == "admit"]
    assert [each.subject.name for each in admitted] == ["urgent", "ten", "two"]
    busy.save(tmp_path)
    *started, last = ask("get maintenance -o json").json["items"]
    assert [(each["state"], each["wait"]) for each in started] == [("InProgress", None)] * 4
    assert (last["name"], last["position"], last["wait"]["reason"]) == ("old", 1, "NodeBusy")


def test_clusters_have_places_of_their_own_and_pages_keep_the_order(ask, busy, tmp_path):
    busy.save(tmp_path)
    halted = config(annotations={HALTED: "after n9"})
    Queue(halted, request("a", "n1", "Ready"), request("b", "n2")).save(tmp_path, "west")
    listed = ask("get maintenance -o json").json
    assert [each["position"] for each in listed["items"]] == [None, None, 1, 2, 3, 4, 1]
    assert "Cluster west: Halted: after n9." in listed["summary"]["headline"]
    assert names(ask, "--cluster west") == ["a", "b"]
    paged, after = [], None
    with open_past(tmp_path, None, None) as past:
        for _ in range(3):
            page = list_page(past, resource_named("maintenance"), Scope(), 3, after)
            paged, after = paged + page["items"], page["continue"]
    assert (paged, after) == (listed["items"], None)
    assert "did you mean urgent?" in ask("get maintenance urgnet").err


def test_read_only_shows_what_would_start(ask, tmp_path):
    Queue(config(), request("a", "n1"), request("b", "n2"), read_only=True).save(tmp_path)
    items = ask("get maintenance -o json").json["items"]
    assert [item["wait"]["reason"] for item in items] == ["WouldStart", "NoSlot"]


def test_a_story_has_the_rankers_and_outlives_its_request(ask, busy, tmp_path):
    busy.gone(request("going", "n1", "Ready"), at=70)
    busy.save(tmp_path)
    before = ask(f"explain maintenance/urgent --at {stamp(20)}")
    assert "It is number 1 of 4 in the queue.\n  In progress: n1.\n" in before.out
    assert ["urgency", "+1,000,000,000"] in [row[:2] for row in before.rows]
    assert "Rank: 1,000,000,099 points" in before.out and "(NoSlot, since" in before.out
    assert "Start on n3" in ask("explain nodemaintenances/urgent").out
    assert f"It went at {stamp(70)}, after 1m10s" in ask("explain nodemaintenance/going").out
    assert "going" not in names(ask) and names(ask, "going") == ["going"]
    of_node = ask("explain node/n3").out
    assert "nodemaintenance/old -n ml, of nic: Pending since" in of_node
    assert "Waiting for request ml/urgent on this node" in of_node


def test_a_lost_ledger_leaves_nothing_stale_and_trimming_spares_the_queue(ask, tmp_path):
    halted = config(0, annotations={HALTED: "by hand"})
    urgent = request("b", "n2", annotations={URGENCY: "1"})
    Queue(halted, request("a", "n1"), urgent, request("c", "n3")).save(tmp_path)
    Queue(config(), request("b", "n2"), request("c", "n3", "Ready"), at=99).save(tmp_path)
    listed = ask("get maintenance -o json").json
    c, b = listed["items"]
    assert (c["wait"], b["points"], listed["summary"]["halted"]) == (None, 1099, {})
    with History(tmp_path) as history:
        while trim_step(history, ms(10_000), 1000, 2**30):
            pass
    assert ask("get maintenance -o json").json == listed


def test_an_empty_queue(ask, tmp_path):
    Queue(config()).save(tmp_path)
    assert ask("get maintenance") == (0, "", "No maintenance found.\n")


def test_replay_reports_each_request_of_a_watch(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("podledger.logs.configure_logs", lambda _: None)  # it outlives the capture

    def change(kind, second, phase):
        written = {"managedFields": [{"time": stamp(second)}], "resourceVersion": str(second + 1)}
        return {"type": kind, "object": request("fix", "n1", phase, **written)}

    changes = [
        change("ADDED", 0, "Pending"),
        change("MODIFIED", 60, "Draining"),
        change("MODIFIED", 90, "Ready"),
        change("MODIFIED", 200, "RequestorFailed"),
        change("DELETED", 690, "Ready"),
    ]
    log = tmp_path / "watch.json"
    log.write_text("\n".join(map(json.dumps, changes)))
    [course] = cli("replay", log, "-o", "json").json["maintenance"]
    assert (course["startedAt"], course["readyAt"]) == (stamp(60), stamp(90))
    assert course["failed"] and course["deletedAt"] == stamp(690)
    assert cli("replay", log).rows[1][5:8] == ["1m", "30s", "10m"]
    assert "<h2>Maintenance</h2>" in cli("replay", log, "-o", "html").out


def test_replay_adds_up_waits_and_invents_no_time(busy):
    busy.gone(request("going", "n1", "Ready"), at=70)
    notes = {}

    class Spool:
        def put_note(self, topic, note):
            notes[note["name"]] = note

    log = MaintenanceLog("east", Spool())
    log.take(busy.said)
    log.close(ms(100))
    assert notes["old"]["waitedSeconds"] == {"NoSlot": 60, "NodeBusy": 30}
    assert (notes["going"]["startedAt"], notes["going"]["readyAt"]) == (None, None)


def test_the_gauges(busy, monkeypatch):
    busy.see(request("two", "n2", "Draining"), at=20)
    busy.see(request("odd", "n9", "MadeUp"))
    busy.see(config(annotations={HALTED: "by hand"}))
    meters = Meters(is_scraped=True, is_pushed=False)
    add_maintenance_gauges(meters, lambda: [("east", busy.engine.context)])
    monkeypatch.setattr("time.time_ns", lambda: ms(50) * 1_000_000)
    phases = ("Pending", "Draining", "Ready", "Cordon", "Other", "MadeUp")
    counts = [values(meters, "maintenance_requests", phase=phase) for phase in phases]
    assert counts == [[3], [1], [1], [0], [1], []]
    assert values(meters, "maintenance_waiting", reason="Halted") == [3]
    assert values(meters, "maintenance_halted", cluster="east") == [1]
    assert values(meters, "maintenance_oldest_drain_seconds") == [30]
    assert values(meters, "maintenance_oldest_ready_seconds") == [40]


def test_a_request_is_one_trace_across_a_restart():
    queue = Queue(config(0), request("a", "n1"))
    queue.see(request("a", "n1", "Ready"), at=30)
    tracer = Tracer()
    before = RequestSpans(CLUSTER, tracer)
    spans = [span for decision in queue.said for span in before.take(decision)]

    after, event = DecidingSpans(tracer), type("Untraced", (), {"trace": None})
    after.restored(CLUSTER, queue.engine.context)
    after.take_step(CLUSTER, event, [], queue.see(request("a", "n1", "RequestorFailed"), at=40))
    after.take_step(CLUSTER, event, [], queue.gone(request("a", "n1", "RequestorFailed"), at=50))
    assert not tracer.spans
    after.committed()
    *children, root = spans + tracer.spans
    times = {span.name: (span.start_ns // 10**6, span.end_ns // 10**6) for span in children}
    assert times == {
        "Pending": (ms(10), ms(30)),
        "wait NoSlot": (ms(10), ms(30)),
        "Ready": (ms(30), ms(40)),
        "RequestorFailed": (ms(40), ms(50)),
    }
    assert {span.parent for span in children} == {root.id} and root.parent is None
    assert (root.start_ns, root.error) == (ms(0) * 10**6, "RequestorFailed")
