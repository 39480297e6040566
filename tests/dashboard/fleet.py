"""A small fleet's history that ends now, with something on every page."""

import time
from dataclasses import replace

from podledger.model.names import URGENCY
from podledger.model.times import format_time
from podledger.viewer.store import History
from tests.unit.deciders.feed import ms
from tests.unit.viewer.diary import TRACE, Diary, ref
from tests.unit.viewer.test_maintenance import Queue, config, request

MINUTE_MS = 60_000
FAR_AHEAD = -60  # a pulse that a slow test does not outlive


def ago(minutes):
    return time.time_ns() // 1_000_000_000 * 1000 - int(minutes * MINUTE_MS)


def file(folder, diary, cluster="east", heard=FAR_AHEAD):
    with History(folder) as history:
        history.advance([(cluster, diary.decisions)], {}, {cluster: ago(heard)})


def synced(minutes_ago=600):
    diary = Diary()
    diary.say(ago(minutes_ago), ref("", "Cluster", ""), "engine/follow", "Synced", read_only=False)
    return diary


def running(diary, name, minutes_ago=30, **place):
    job = diary.job(ago(minutes_ago), name, **place)
    diary.start(ago(minutes_ago), job, f"{name}-0", "n1")
    return job


def retrying(diary, name="nightly"):
    """Three failures, the last of which it is still backing off from."""
    now_ms = ago(0)
    job = diary.job(at_ms := now_ms - 14 * MINUTE_MS, name, namespace="etl")
    for number, backoff_ms in enumerate((MINUTE_MS, 2 * MINUTE_MS, 4 * MINUTE_MS)):
        pod = f"{name}-{number}"
        diary.start(at_ms, job, pod, gpus=2)
        diary.place(at_ms + 20_000, pod, f"gpu-{number}")
        at_ms += 3 * MINUTE_MS
        facts = {"exit_reason": "OOMKilled", "started_at_ms": at_ms - 160_000, "trace": TRACE}
        diary.end(at_ms, pod, "Failed", 137, **facts)
        due_ms = at_ms + backoff_ms
        why = f"Next attempt at {format_time(due_ms)}: pod {pod} exited with code 137"
        diary.say(at_ms, job, "jobs/wait", "Backoff", why, TRACE, until_ms=due_ms)
        if (at_ms := due_ms) < now_ms:
            diary.say(at_ms, job, "jobs/proceed", "Backoff")
    return job


def failed(diary, name, minutes_ago=5, message="Job has reached the specified backoff limit"):
    job = running(diary, name, minutes_ago + 10)
    diary.end(ago(minutes_ago), f"{name}-0", "Failed", 1)
    diary.say(ago(minutes_ago), job, "jobs/fail", "BackoffLimitExceeded", message, failed=1)
    return job


def unplaced(diary, name, message="0/4 nodes fit: 4 have too little nvidia.com/gpu"):
    pod = ref(name, "Pod")
    diary.say(ago(7), pod, "placement/wait", "Unschedulable", message, TRACE)
    return pod


def suspect(diary, name, message="It has failed 6 of 6 attempts", owner="report"):
    node, since = ref(name, "Node", ""), {"since_ms": ago(4)}
    diary.say(ago(4), node, "health/suspect", "TooManyFailures", message, TRACE, **since)
    facts = {
        f"owner_{key}": getattr(ref(owner), key) for key in ("kind", "namespace", "name", "uid")
    }
    facts |= {"failed_at_ms": ago(5), "failed_pod": f"{owner}-0", "failures": 1, "vote": 19.9}
    facts |= {"failed_elsewhere": 0, "succeeded_elsewhere": 1, **since}
    diary.say(ago(4), node, "health/blame", "Failed", f"{owner} failed here once", **facts)
    return node


def queued(diary):
    """The real decider's words."""
    queue = Queue(
        config(),
        request("firmware-n1", "n1", "Ready"),
        request("firmware-n2", "n2"),
        request("repair-n3", "n3", requestor="repair", created=5, annotations={URGENCY: "1"}),
    )
    shift_ms = ago(20) - ms(10)
    for each in queue.said:
        if each.decider == "maintenance":
            facts = {
                k: v + shift_ms if v and k.endswith("_ms") else v for k, v in each.facts.items()
            }
            diary.decisions.append(replace(each, at_ms=each.at_ms + shift_ms, facts=facts))


def busy(folder):
    diary = synced()
    running(diary, "train")
    retrying(diary)
    failed(diary, "report")
    failed(diary, "long-ago", minutes_ago=3000)
    unplaced(diary, "server-0")
    suspect(diary, "n9")
    queued(diary)
    diary.node(ago(12), "gpu-0", "MemoryPressure", "True", "KubeletHasInsufficientMemory")
    diary.node(ago(20), "n1", "Cordoned", "True")
    file(folder, diary)
    west = synced()
    running(west, "render")
    file(folder, west, "west")
