"""What transcripts cannot say: bytes, repeats, and errors inside a decider."""

import pytest

from podledger.bus.interface import Record, RowKey
from podledger.deciders.jobs import steps
from podledger.model.records import UnknownFormat
from tests.simulation.ledger import CLUSTER, Ledger, record_of
from tests.transcripts.steps import Script


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def broken(monkeypatch):
    """The names of the Jobs for which deciding raises."""
    names, decide = set(), steps.decide

    def decide_or_raise(job, *rest):
        if job.ref.name in names:
            raise KeyError("s3cret")
        decide(job, *rest)

    monkeypatch.setattr(steps, "decide", decide_or_raise)
    return names


def test_an_error_sets_one_job_aside_until_the_next_epoch(script, broken):
    script.run("job a; job b")
    broken.add("a")
    said = "\n".join(script.run("t=5 a#1 fails; b#1 succeeds"))
    assert said.count("Warning SetAside") == 1
    assert "KeyError" in said and "s3cret" not in said
    assert "complete b" in said
    broken.clear()
    assert script.run("t=8 tick") == []
    assert script.run("restart")[-1] == "a: failed=1"
    assert script.run("t=15 tick")[0] == "create a#2"


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
def test_a_job_set_aside_is_still_cleaned_up(script, broken, propagation):
    script.run("job a")
    broken.add("a")
    script.run("t=5 a#1 fails")
    script.world.ledger.restart()
    script.run(f"delete a propagation={propagation}")
    assert not any(obj["metadata"].get("finalizers") for obj in script.server.objects.values())
    assert script.server.list("Job") == []


def test_repeated_events_change_nothing(script):
    events, ledger = [], script.world.ledger
    script.world.listeners.append(lambda what, *news: what == "event" and events.append(news[0]))
    script.run("resync; job a")
    script.run("t=5 a#1 fails")
    rows = dict(ledger.rows)
    assert ledger.fold([record_of(*events)]) == ([], [])
    assert ledger.rows == rows


@pytest.mark.parametrize(
    ("records", "after_loss"), [([Record(CLUSTER, b"{not json")], False), ([], True)]
)
def test_unreadable_events_stop_deciding_until_a_sync(script, records, after_loss):
    script.run("job a")
    messages, _ = script.world.ledger.fold(records, after_loss=after_loss)
    assert [(message.type, message.epoch) for message in messages] == [("resync", "epoch-1")]
    assert script.run("t=2 a#1 succeeds") == []
    assert "Complete" in script.run("t=11 tick")[-1]  # the next event asks again


def test_a_later_format_stops_the_cluster(script):
    with pytest.raises(UnknownFormat, match=r"cluster 'test'.*format 2"):
        script.world.ledger.fold([Record(CLUSTER, b'{"format":2,"items":[]}')])
    for kind, data in (("Job", b'{"format":2,"row":{}}'), ("later", b'{"format":1,"row":{}}')):
        with pytest.raises(UnknownFormat, match=f"row {kind}/u"):
            Ledger({RowKey(CLUSTER, kind, "u"): data})


def test_no_row_outlasts_its_job_for_long(script):
    empty = set(script.world.ledger.rows)
    script.run("job a completions=2 parallelism=2 completionMode=Indexed backoffLimitPerIndex=3")
    script.run("t=5 a#1 fails; a#2 succeeds")
    script.run("t=14 next create_pod lost")
    script.run("t=15 delete a")
    script.run("t=300 tick")
    assert not [
        key
        for key in set(script.world.ledger.rows) - empty
        if key.kind.startswith(("jobs", "Job", "Pod"))
    ]
