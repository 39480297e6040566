import pytest

from podledger.model.convert import view_of
from podledger.model.events import Event, Result, Seen, SyncStarted
from podledger.model.indexes import IndexSet
from podledger.model.policy import Policy
from podledger.model.records import (
    Undecodable,
    UnknownFormat,
    decode_row,
    encode,
    encode_row,
    pack,
    unpack,
)
from tests.simulation.workloads import new_job, new_pod


def test_events_read_back_as_written():
    job = new_job("a", "u", podFailurePolicy={"rules": [{"action": "Ignore"}]})
    pod = new_pod(job, "p")
    pod["metadata"]["uid"] = "p"
    events = [
        SyncStarted(policy=Policy(jobs={"backoff": {"base": "1500ms"}}), sender="s"),
        Seen(view=view_of("Job", job)),
        Result(command=1, outcome="refused", refusal="Conflict", view=view_of("Pod", pod)),
    ]
    assert unpack(Event, pack([encode(event) for event in events])) == events


def test_rows_read_back_as_written():
    assert decode_row(IndexSet, encode_row(IndexSet.parse("1-4"))) == IndexSet.parse("1-4")


@pytest.mark.parametrize("data", [b'{"format":2,"items":[]}', b'{"format":2,"other":1}'])
def test_a_later_format_is_told_from_damage(data):
    with pytest.raises(UnknownFormat, match="format 2"):
        unpack(Event, data)


@pytest.mark.parametrize(
    "data", [b"", b"\xff", b"[]", b"{}", b'{"format":1,"items":[1]}', b"[" * 9999]
)
def test_damage_is_undecodable(data):
    with pytest.raises(Undecodable):
        unpack(Event, data)
