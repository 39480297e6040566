"""Judges refunds and the avoiding of nodes, from the API server's history alone."""

import json

from tests.simulation import workloads as w
from tests.simulation.job_validation import has, indexes_in, uncounted
from tests.simulation.stories import NEVER, index_of


def refunds_of(job):
    return json.loads(job["metadata"]["annotations"].get("podledger.io/refunds", '{"pods":{}}'))[
        "pods"
    ]


def node_of(life):
    return life.pod["spec"].get("nodeName")


def may_be_refunded(story, life, suspect_since_ms):
    failed = w.phase_of(life.pod) == "Failed"
    return failed and node_of(life) in suspect_since_ms and story.cap > 0


def refund_problems(story, change, suspect_since_ms, lag_ms):
    old, new = refunds_of(change.before), refunds_of(change.after)
    if old.items() - new.items():
        yield "no refund is taken back"
    if len(new) > story.cap:
        yield "refunds keep to their cap"
    for uid in new.keys() - old.keys():
        life = story.lives[uid]
        if has(change.before, "FailureTarget"):
            yield "a failed Job gets no refund"
        if not may_be_refunded(story, life, suspect_since_ms) or new[uid] != index_of(life.pod):
            yield "a refund is for a failure on a suspect node"
    has_verdict = has(change.after, "FailureTarget") or has(change.after, "SuccessCriteriaMet")
    if has_verdict or len(new) == story.cap:
        return
    status = change.after["status"]
    decided = indexes_in(status.get("failedIndexes")) + indexes_in(status.get("completedIndexes"))
    for uid in {*uncounted(change.after, "failed")} - {*uncounted(change.before, "failed"), *new}:
        life = story.lives[uid]
        is_known = suspect_since_ms.get(node_of(life), NEVER) + lag_ms < life.joined_ms
        is_plain = not life.deleted and story.action_for(life.pod) == "Count"
        if is_known and is_plain and index_of(life.pod) not in decided:
            yield "a burnt retry is given back before it is counted"


def avoidance_problems(story, pod):
    avoided = pod["spec"].get("avoids", [])
    failed_on = {
        node_of(life)
        for life in story.lives.values()
        if w.phase_of(life.pod) == "Failed" and index_of(life.pod) == index_of(pod)
    }
    if not failed_on.issuperset(avoided) or (
        avoided and not story.setting("avoid-failed-nodes", "")
    ):
        yield "only the nodes of its own failures are avoided"
