"""The fleet at a glance. To draw attention to something new, add a function to CONCERNS."""

from __future__ import annotations

from typing import NamedTuple

from podledger.model.times import parse_time_ms
from podledger.viewer import maintenance
from podledger.viewer.dashboard.entries import ASIDE, NODES, PENDING, WORKLOADS
from podledger.viewer.dashboard.lists import whole_queue
from podledger.viewer.dashboard.visit import Visit
from podledger.viewer.past import Json, moment
from podledger.viewer.story.workloads import tell_totals
from podledger.viewer.words import condition_name, listed

MOST_OF_A_SORT = 3
MOST_ASIDE_READ = 1000
LATELY_MS = 24 * 3_600_000
LONG_WAIT_MS = 10 * 60_000


class Note(NamedTuple):
    subject: Json
    text: str
    since: str | None


class Concern(NamedTuple):
    label: str
    tone: str
    total: int
    notes: list[Note]
    more: str | None = None  # where the rest are listed


def overview(visit: Visit) -> Json:
    roster, queue = visit.roster, whole_queue(visit)
    by_cluster = {
        name: roster.count(visit.choice(section, state), by="cluster")
        for name, section, state in (
            ("Running", WORKLOADS, "Running"),
            ("Waiting", WORKLOADS, "Waiting"),
            ("Failed", WORKLOADS, "Failed"),
            ("Pending", PENDING, ""),
            ("Suspect", NODES, "Suspect"),
        )
    }
    concerns = [find(visit, queue) for find in CONCERNS]
    return {
        "concerns": [each for each in concerns if each.total],
        "by_cluster": by_cluster,
        "queue": queue.get("summary") or {"inProgress": 0, "waiting": 0},
        "workloads": sum(roster.count(visit.choice(WORKLOADS)).values()),
    }


def _all_of(label: str, tone: str, notes: list[Note], more: str | None = None) -> Concern:
    return Concern(label, tone, len(notes), notes[:MOST_OF_A_SORT], more)


def _cluster(name: str) -> Json:
    return {"kind": "Cluster", "name": name, "cluster": name}


def _silent_clusters(visit: Visit, queue: Json) -> Concern:
    silent = "Nothing has come from it: look at its connector, and at the processor's lag"
    notes = [
        Note(_cluster(name), each.message, moment(each.since_ms))
        if each.state == "Lost"
        else Note(_cluster(name), silent, moment(each.heard_ms))
        for name, each in visit.clusters.items()
        if each.state != "Live" and visit.asked("cluster") in ("", name)
    ]
    return _all_of("Out of touch", "bad", notes, "#clusters")


def _set_aside(visit: Visit, queue: Json) -> Concern:
    """That lasts until the cluster's next sync."""
    synced = {name: moment(each.since_ms) or "" for name, each in visit.clusters.items()}
    notes = [
        Note(each, each["message"], each["at"])
        for each in visit.roster.items(visit.choice(ASIDE), MOST_ASIDE_READ)
        if each["at"] >= synced.get(each["cluster"], "")
    ]
    return _all_of("Set aside", "bad", notes)


def _halted_queues(visit: Visit, queue: Json) -> Concern:
    halted = queue.get("summary", {}).get("halted", {})
    notes = [Note(_cluster(name), why, None) for name, why in halted.items()]
    return _all_of("Queue halted", "bad", notes, visit.links.page("maintenance"))


def _suspect_nodes(visit: Visit, queue: Json) -> Concern:
    total, nodes = _first_few(visit, NODES, "Suspect")
    notes = [Note(n, n["suspicion"]["message"], n["suspicion"]["since"]) for n in nodes]
    return Concern("Suspect", "bad", total, notes, visit.links.page("nodes", state="Suspect"))


def _held_up_maintenance(visit: Visit, queue: Json) -> Concern:
    notes = []
    for each in queue["items"]:
        wait = each["wait"] if each["state"] == maintenance.IN_PROGRESS else None
        if each["phase"] == "RequestorFailed":
            notes.append(Note(each, "Its requestor failed, and it keeps its slot", each["since"]))
        elif wait and visit.now_ms - (parse_time_ms(wait["since"]) or 0) > LONG_WAIT_MS:
            notes.append(Note(each, wait["message"], wait["since"]))
    return _all_of("Held up", "warn", notes, visit.links.page("maintenance"))


def _failed_workloads(visit: Visit, queue: Json) -> Concern:
    since_ms = visit.now_ms - LATELY_MS
    total, found = visit.roster.in_trouble(visit.choice(WORKLOADS), since_ms, MOST_OF_A_SORT)
    notes = [
        Note(
            each,
            each["why"] or ". ".join(filter(None, (each["reason"], tell_totals(each["attempts"])))),
            each["since"],
        )
        for each in found
    ]
    return Concern("Failing", "bad", total, notes, visit.links.page("workloads", state="Failed"))


def _unhealthy_nodes(visit: Visit, queue: Json) -> Concern:
    total, nodes = _first_few(visit, NODES, "Unhealthy")
    notes = [
        Note(node, listed([*map(condition_name, node["troubles"])]), node["troubles"][-1]["since"])
        for node in nodes
    ]
    more = visit.links.page("nodes", state="Unhealthy")
    return Concern("Unhealthy", "warn", total, notes, more)


def _pending_pods(visit: Visit, queue: Json) -> Concern:
    total, pods = _first_few(visit, PENDING)
    notes = [Note(pod, pod["message"], pod["since"]) for pod in pods]
    return Concern("Pending", "warn", total, notes, visit.links.page("pending"))


def _first_few(visit: Visit, section: str, state: str = "") -> tuple[int, list[Json]]:
    choice = visit.choice(section, state)
    return sum(visit.roster.count(choice).values()), visit.roster.items(choice, MOST_OF_A_SORT)


CONCERNS = (  # the gravest first
    _silent_clusters,
    _set_aside,
    _halted_queues,
    _suspect_nodes,
    _failed_workloads,
    _held_up_maintenance,
    _unhealthy_nodes,
    _pending_pods,
)
