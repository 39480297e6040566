import orjson

from podledger.connector.kinds import JOB
from podledger.model.records import encode
from tests.unit.connector.support import Published, new_watcher, raw_job, watch

UID = "uid-nightly"


async def test_only_a_newer_and_different_view_is_published():
    watcher = new_watcher(events := Published())

    await watch(
        watcher,
        JOB,
        ("ADDED", raw_job(9, parallelism=1)),
        ("MODIFIED", raw_job(10, parallelism=1)),
        ("MODIFIED", raw_job(8, parallelism=5)),
        ("MODIFIED", raw_job(11, parallelism=2)),
        ("DELETED", raw_job(12, parallelism=2)),
    )

    told = [(event.type, event.view.version) for event in events]
    assert told == [("seen", 9), ("seen", 11), ("gone", 12)]


async def test_the_echo_of_an_answer_is_dropped_and_an_old_answer_changes_nothing():
    watcher = new_watcher(events := Published())

    watcher.take_answer("Job", raw_job(5, parallelism=2))
    await watch(watcher, JOB, ("ADDED", raw_job(4)), ("MODIFIED", raw_job(5, parallelism=2)))
    watcher.take_answer("Job", raw_job(3, parallelism=7))

    assert events == []
    assert watcher.views[UID].spec.parallelism == 2


async def test_an_answer_that_comes_after_the_deletion_brings_nothing_back():
    watcher = new_watcher(Published())
    await watch(watcher, JOB, ("ADDED", raw_job(1)), ("DELETED", raw_job(3)))

    watcher.take_answer("Job", raw_job(2))

    assert (watcher.views, watcher.templates) == ({}, {})


async def test_the_newest_template_is_held_and_stays_off_the_bus():
    watcher = new_watcher(events := Published())
    secret = {"name": "main", "image": "a:1", "env": [{"name": "KEY", "value": "hunter2"}]}

    for version, zone in enumerate("ab", start=1):
        pod = {"containers": [secret | {"args": ["hunter2"]}], "nodeSelector": {"zone": zone}}
        await watch(watcher, JOB, ("MODIFIED", raw_job(version, pod=pod)))

    assert orjson.loads(watcher.templates[UID])["spec"]["nodeSelector"] == {"zone": "b"}
    assert events
    assert b"hunter2" not in encode(list(events))
