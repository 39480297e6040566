"""What keeps a large cluster's sync small, and off the event loop."""

import asyncio
import gc
import threading
import weakref

import orjson
import pytest

from podledger.bus.interface import Batch
from podledger.bus.packing import pack_records
from podledger.model.convert import view_of
from podledger.model.events import Seen, Synced, SyncStarted, Tick
from podledger.model.policy import Policy
from podledger.model.records import encode
from podledger.model.sharing import shared
from podledger.processor import fleet as fleet_module
from podledger.processor import spool
from podledger.processor.aside import aside
from podledger.processor.fleet import Fleet, encode_output
from tests.standin.cluster import Cluster
from tests.standin.population import PODS_A_WORKLOAD, populate

PODS, CLUSTER = 5 * PODS_A_WORKLOAD, Cluster("a")
populate(CLUSTER, PODS, nodes=4)


def listed(resource):
    count, make = CLUSTER.ballast[resource]
    return [orjson.loads(make(number)) for number in range(count)]


def sync(epoch, pods=None):
    """Three batches: the start, the objects, and the end."""
    seen = [
        Seen(view=view_of(raw["kind"], raw)) for raw in listed("jobs") + (pods or listed("pods"))
    ]
    start = SyncStarted(policy=Policy(), sender="a")
    parts = [[start], seen, [Synced(kinds=("Job", "Pod"))]]
    for number, event in enumerate(event for part in parts for event in part):
        event.epoch, event.number, event.at_ms = epoch, number, 2_000_000_000_000
    opening, *rest = (pack_records("a", part) for part in parts)
    return [Batch([opening[0]._replace(opens_epoch=True)]), *map(Batch, rest)]


def fold_all(fleet, batches):
    """The output of the last."""
    return [encode_output(fleet.fold(batch)) for batch in batches][-1]


def test_sharing_changes_no_stored_byte():
    pods = listed("pods")
    pods[1]["metadata"]["labels"] = dict(reversed(pods[1]["metadata"]["labels"].items()))
    plain = [view_of("Pod", raw, for_fitting=True) for raw in pods]

    slim = [shared(view_of("Pod", raw, for_fitting=True)) for raw in pods]

    assert encode(slim) == encode(plain)
    assert slim[2].labels is slim[3].labels
    assert slim[-1].owner is slim[-2].owner


def test_a_view_is_held_once_unless_it_or_its_version_differs():
    raw = listed("pods")[0]
    held = shared(view_of("Pod", raw))
    assert shared(view_of("Pod", raw)) is held

    raw["status"]["phase"] = "Failed"  # as in another cluster, restored from this one's backup
    failed = shared(view_of("Pod", raw))
    raw["metadata"]["resourceVersion"] = "2"

    assert (held.phase, failed.phase) == ("Running", "Failed")
    assert shared(view_of("Pod", raw)).version == 2


def test_a_resync_stores_the_rows_of_deciders_only_for_a_pod_that_changed():
    fold_all(fleet := Fleet(), sync("first"))
    pods = listed("pods")
    pods[-1]["status"]["phase"] = "Failed"

    rows = fold_all(fleet, sync("second", pods)).rows

    changed = {(key.kind, key.uid) for key in rows if key.kind in ("attempts.pod", "jobs.pod")}
    uid = pods[-1]["metadata"]["uid"]
    assert changed == {("attempts.pod", uid), ("jobs.pod", uid)}


def test_packing_decisions_early_loses_none_and_keeps_their_order(monkeypatch):
    def decisions():
        records = fold_all(Fleet(), sync("first")).decisions
        return records, [item for each in records for item in orjson.loads(each.value)["items"]]

    _, whole = decisions()
    monkeypatch.setattr(spool, "MOST_UNPACKED", 7)
    records, spooled = decisions()

    assert spooled == whole
    assert len(records) > len(whole) // 10
    assert {record.cluster for record in records} == {"a"}


def test_only_the_two_ends_of_a_large_sync_take_long(monkeypatch):
    monkeypatch.setattr(fleet_module, "FEW_ROWS", PODS)
    fleet, verdicts = Fleet(), []

    for batch in (*sync("first"), *sync("second"), Batch(pack_records("a", [Tick()]))):
        verdicts.append(fleet.takes_long(batch))
        fleet.fold(batch)

    assert verdicts == [False, False, True, True, False, True, False]


def test_a_released_fleet_frees_its_pods_without_a_collection():
    gc.collect()  # other tests' fleets hold the same views
    fold_all(fleet := Fleet(), sync("first"))
    pods = fleet.engines["a"].context.facts.pods.rows
    views = [weakref.ref(known.view) for known in pods.values()]

    gc.disable()
    try:
        fleet.release()
        assert not any(view() for view in views)
    finally:
        gc.enable()


async def test_the_loop_runs_while_work_is_aside_and_gets_its_error():
    loop_ran = threading.Event()
    asyncio.get_running_loop().call_soon(loop_ran.set)

    assert await aside(lambda: loop_ran.wait(60))
    with pytest.raises(ZeroDivisionError):
        await aside(lambda: 1 / 0)
