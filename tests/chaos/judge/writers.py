"""Rules about who writes, and about what is left when all is over."""

from itertools import groupby, pairwise
from math import inf

from tests.chaos.judge.audit import Span, has
from tests.chaos.judge.nodes import bound, is_cordoned, is_ready, members_by_gang

WRITTEN = ("pods", "jobs", "nodes", "nodemaintenances", "podgroups")
COUNTED = ("pods", "jobs", "nodes", "nodemaintenances")  # in the census
CORDON_MARK = "podledger.io/cordoned-for"


def writes_without_the_lease(history):
    tenures = [span for lease in history.of("leases") for span in _tenures(lease)]
    for life in (life for resource in WRITTEN for life in history.of(resource)):
        for write in life.writes:
            for from_s, until_s, holder, _ in tenures if write.is_ours else ():
                if holder != write.user and from_s < write.began_s < until_s:
                    yield f"{write.user} wrote to {life.name} while {holder} held the Lease"


def finalizers_left(history):
    for resource, objects in history.census.items():
        for metadata in (each["metadata"] for each in objects):
            if metadata.get("finalizers"):
                yield f"{resource}/{metadata['name']} keeps {', '.join(metadata['finalizers'])}"


def cordons_changed(history):
    """People cordon a node only as they create it."""
    nodes = {node.name: node for node in history.of("nodes")}
    for state in history.census.get("nodes", ()):
        name = state["metadata"]["name"]
        if is_cordoned(nodes[name].versions[0].state):
            if nodes[name].ever(lambda each: not is_cordoned(each)):
                yield f"{name} lost a cordon that was not podledger's"
        elif is_cordoned(state):
            yield f"{name} is still cordoned"
        if CORDON_MARK in state["metadata"].get("annotations", {}):
            yield f"{name} still has {CORDON_MARK}"


def unfinished_work(history):
    for resource in COUNTED:
        if resource not in history.census:
            yield f"the log has no census of {resource}"
    for job in history.of("jobs"):
        expected = job.note("ends")
        if expected and not job.ever(lambda state, kind=expected: has(state, kind)):
            yield f"{job.name} never became {expected}"
    for request in history.of("nodemaintenances"):
        if request.note("ends") and not request.ever(is_ready):
            yield f"{request.name} never became Ready"
    gangs = members_by_gang(history)
    for group in history.of("podgroups"):
        if all(bound(pod).latest_s == inf for pod in gangs[group.name]):
            yield f"{group.name} was never placed"


def _tenures(lease):
    """A process writes to the Lease only to take it, keep it or give it up."""
    writes = (write for write in lease.versions if write.is_ours)
    firsts = [next(run) for _, run in groupby(writes, key=lambda write: write.user)]
    for first, successor in pairwise([*firsts, None]):
        yield Span(first.ended_s, successor.began_s if successor else inf, first.user)
