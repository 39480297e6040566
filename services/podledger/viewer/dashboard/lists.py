"""The pages that list things."""

from __future__ import annotations

from podledger.errors import BadInput
from podledger.viewer import maintenance as queue
from podledger.viewer.dashboard.entries import NODES, PENDING, WORKLOADS
from podledger.viewer.dashboard.roster import Choice
from podledger.viewer.dashboard.visit import Visit
from podledger.viewer.maintenance_story import MEANINGS
from podledger.viewer.past import Json
from podledger.viewer.questions import Scope

PAGE_ROWS = 50
MOST_SUSPECTS_SHOWN = 10
WORKLOAD_STATES = ("Running", "Waiting", "Failed", "Complete")  # offered even when none is so


def workloads(visit: Visit) -> Json:
    return _section(visit, WORKLOADS, WORKLOAD_STATES)


def pending(visit: Visit) -> Json:
    return _section(visit, PENDING, ())


def nodes(visit: Visit) -> Json:
    """Suspects head the first page, unless a state is chosen."""
    page = _section(visit, NODES, ("Suspect", "Unhealthy", "Cordoned"))
    suspects = []
    if visit.asked("state") == "Suspect":
        suspects, page["rows"] = page["rows"], []
    elif not visit.asked("state") and page["paging"]["page"] == 1:
        choice = Choice(NODES, visit.asked("cluster"), "Suspect", visit.asked("q"))
        suspects = visit.roster.items(choice, MOST_SUSPECTS_SHOWN)
        page["rows"] = [each for each in page["rows"] if each not in suspects]
    return page | {"suspects": suspects}


def maintenance(visit: Visit) -> Json:
    whole, words = whole_queue(visit), visit.asked("q").casefold().split()
    found = [each for each in whole["items"] if _has_words(each, words)]
    paging = _paging(visit, len(found))
    shown = found[paging["skip"] :][:PAGE_ROWS]
    return {
        "summary": whole.get("summary"),
        "started": [each for each in shown if each["state"] == queue.IN_PROGRESS],
        "waiting": [each for each in shown if each["state"] == queue.WAITING],
        "paging": paging,
        "meanings": MEANINGS,
    }


def whole_queue(visit: Visit) -> Json:
    """A rank depends on all the rest, so there is no reading a part of it."""
    scope = Scope(visit.asked("cluster") or None)
    return visit.reusing(scope, lambda: queue.listing(visit.past, scope))


def _has_words(request: Json, words: list[str]) -> bool:
    if not words:
        return True
    fields = [request[name] for name in ("namespace", "name", "node", "requestor", "phase")]
    fields += (request["wait"] or {}).values()
    text = " ".join(filter(None, fields)).casefold()
    return all(word in text for word in words)


def _section(visit: Visit, section: str, states: tuple[str, ...]) -> Json:
    state = visit.asked("state")
    choice = Choice(section, visit.asked("cluster"), state, visit.asked("q"))
    counts = dict.fromkeys(filter(None, (*states, state)), 0)
    counts |= visit.roster.count(choice._replace(state=""))
    paging = _paging(visit, counts[state] if state else sum(counts.values()))
    rows = visit.roster.items(choice, PAGE_ROWS, paging["skip"]) if paging["total"] else []
    return {"rows": rows, "counts": counts, "paging": paging}


def _paging(visit: Visit, total: int) -> Json:
    """A list can shrink under its reader, who is then shown its last page."""
    text = visit.asked("page") or "1"
    if not (text.isdecimal() and int(text) > 0):
        raise BadInput("`page` must be a whole number from 1")
    pages = max(-(-total // PAGE_ROWS), 1)
    page = min(int(text), pages)
    skip = (page - 1) * PAGE_ROWS
    last = min(skip + PAGE_ROWS, total)
    return {"page": page, "pages": pages, "skip": skip, "last": last, "total": total}
