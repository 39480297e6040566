"""Rules about Jobs and their pods."""

from collections import defaultdict
from itertools import pairwise

from tests.chaos.judge.audit import Span, has, is_deleted, overloads, pod_ended

FINALIZER = "batch.kubernetes.io/job-tracking"
INDEX = "batch.kubernetes.io/job-completion-index"


def indexes_run_twice(history):
    for job, pods in _families(history):
        by_index = defaultdict(list)
        for pod in pods:
            if (index := _index(pod)) is not None:
                by_index[index].append(pod)
        for attempts in by_index.values():
            for names in overloads([_live_span(job, pod) for pod in attempts], 1):
                yield f"{names} were live at once"
            for winner in filter(_surely_succeeded, attempts):
                for pod in attempts:
                    if pod.created.earliest_s > winner.created.latest_s:
                        yield f"{pod.name} came after {winner.name}, which succeeded"


def surplus_pods(history):
    for job, pods in _families(history):
        spec = job.first["spec"]
        for names in overloads([_live_span(job, pod) for pod in pods], spec["parallelism"]):
            yield f"{names} were live at once, past a parallelism of {spec['parallelism']}"
        if (wins := sum(map(_surely_succeeded, pods))) > spec["completions"]:
            yield f"{wins} pods of {job.name} succeeded, for {spec['completions']} completions"


def wrong_counts(history):
    for job, pods in _families(history):
        states = [write.state for write in job.versions]
        for outcome in ("succeeded", "failed"):
            counts = [state["status"].get(outcome, 0) for state in states]
            if any(after < before for before, after in pairwise(counts)):
                yield f"{job.name}: {outcome} fell"
        last = states[-1]
        if has(last, "Complete") or has(last, "Failed"):
            for outcome, (least, most) in _bounds(job, pods).items():
                count = last["status"].get(outcome, 0)
                if not least <= count <= most:
                    yield f"{job.name}: {outcome} is {count}, and its pods say {least} to {most}"


def _bounds(job, pods):
    """Exact, but for pods whose end raced with their deletion or with the Job's verdict."""
    least, most = defaultdict(int), defaultdict(int)
    for pod in pods:
        outcomes = _possible_outcomes(job, pod)
        for outcome in outcomes:
            least[outcome] += len(outcomes) == 1
            most[outcome] += 1
    return {outcome: (least[outcome], most[outcome]) for outcome in ("succeeded", "failed")}


def _possible_outcomes(job, pod):
    """How a pod may be counted. None means not at all."""
    verdict_s = job.when_state(lambda state: has(state, "FailureTarget")).earliest_s
    won = pod.ever(lambda state: state["status"].get("phase") == "Succeeded")
    if min(pod_ended(pod).latest_s, pod.deleted.latest_s) >= verdict_s:
        return {"failed", "succeeded" if won else "failed", None}
    if _surely_succeeded(pod):
        return {"succeeded"}
    if pod.unanswered_s:
        return {"failed", "succeeded" if won else "failed", None}
    if not pod.ever(lambda state: _is_tracked(state) and (_has_ended(state) or is_deleted(state))):
        # Let go while it ran, as on suspension. An eviction's answer does not show the pod.
        was_evicted = any(write.action == "eviction" for write in pod.writes)
        was_suspended = job.ever(lambda state: state["spec"].get("suspend"))
        if was_suspended:
            return {None, "failed" if was_evicted else None, "succeeded" if won else None}
    return {"failed", "succeeded"} if won and pod.deleted.earliest_s < verdict_s else {"failed"}


def _families(history):
    pods = defaultdict(list)
    for pod in history.of("pods"):
        for owner in pod.first["metadata"].get("ownerReferences", ()):
            pods[owner["uid"]].append(pod)
    return [(job, pods[job.uid]) for job in history.of("jobs")]


def _live_span(job, pod):
    until_s = pod_ended(pod).earliest_s
    if job.first["spec"].get("podReplacementPolicy") != "Failed":
        until_s = min(until_s, pod.deleted.earliest_s)
    return Span(pod.created.latest_s, until_s, pod.name)


def _surely_succeeded(pod):
    return pod.ever(
        lambda state: (
            state["status"].get("phase") == "Succeeded"
            and _is_tracked(state)
            and not is_deleted(state)
        )
    )


def _has_ended(state):
    return state["status"].get("phase") in ("Succeeded", "Failed")


def _is_tracked(state):
    return FINALIZER in state["metadata"].get("finalizers", ())


def _index(pod):
    return pod.first["metadata"].get("annotations", {}).get(INDEX)
