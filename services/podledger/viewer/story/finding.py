"""Which object a name means."""

from __future__ import annotations

from typing import NamedTuple

from podledger.errors import BadInput
from podledger.viewer import standing
from podledger.viewer.past import Past, Row, Subject, moment
from podledger.viewer.questions import NotFound, Scope, check_name, suggest
from podledger.viewer.story.placement import GROUP_KINDS
from podledger.viewer.words import listed

SHORT_NAMES = {"po": "pod", "no": "node", "cj": "cronjob", "wf": "workflow"}
SHORT_NAMES |= {"maintenance": "nodemaintenance", "pg": "podgroup"}
MOST_PLACES_NAMED = 5
NEIGHBOURS = 200
NEWEST_COMPARED = 1000

NAMED = "SELECT * FROM subjects WHERE kind = :kind AND {} ORDER BY first_ms DESC, id DESC"
GROUPS = NAMED.replace("kind = :kind", f"kind IN {GROUP_KINDS}")
# A pod is known as an attempt of its owner, or else only by what placement decided about it.
PODS = """SELECT * FROM (SELECT id, cluster, 'Pod', namespace, pod AS name, pod_uid, seen_ms
    FROM attempts INDEXED BY attempts_by_pod CROSS JOIN subjects
    WHERE id = subject AND pod = :name AND outcome IS NOT 'Adopted' UNION ALL
    SELECT id, cluster, 'Pod', namespace, name, uid, first_ms FROM subjects AS own
    WHERE kind = 'Pod' AND name = :name
        AND EXISTS (SELECT 1 FROM decisions WHERE subject = own.id AND topic GLOB 'placement/*')
        AND NOT EXISTS (SELECT 1 FROM attempts INDEXED BY attempts_by_pod
            WHERE pod = :name AND pod_uid = own.uid AND outcome IS NOT 'Adopted')
    ) WHERE {} ORDER BY seen_ms DESC"""
NODES = """SELECT 0, cluster, 'Node', '', name, '', min(first_ms) AS first_ms FROM (
    SELECT cluster, name, first_ms FROM subjects WHERE kind = 'Node' AND name = :name UNION ALL
    SELECT cluster, node, at_ms FROM decisions CROSS JOIN subjects
        WHERE node = :name AND subjects.id = subject AND topic = 'maintenance/enter' UNION ALL
    SELECT cluster, node, placed_ms FROM attempts CROSS JOIN subjects
        WHERE node = :name AND id = subject
    ) WHERE {} GROUP BY cluster ORDER BY first_ms DESC"""


class Found(NamedTuple):
    subject: Subject  # for a pod, `id` is that of its owner, if it is an attempt
    others: list[Subject]  # of the same name and place, newest first


def find(past: Past, kind: str, scope: Scope) -> Found:
    check_name("kind", kind)
    kind = _singular(past, kind)
    scope = scope.checked()._replace(namespace=None if kind == "node" else scope.namespace)
    named = _named(past, kind, scope)
    if not named:
        hint = _hint(past, kind, scope)
        raise NotFound(f"the history has no {kind}/{scope.name}{scope.place()}{hint}")
    known = [each for each in named if each.first_ms <= past.at_ms]
    if not known:
        first = moment(named[-1].first_ms)
        raise NotFound(f"the history of {kind}/{scope.name} begins later, at {first}")
    _require_one_place(known, kind)
    newest = known[0]
    if kind == "node":
        node = standing.current_node(past, newest.cluster, newest.name)
        return Found(node._replace(first_ms=newest.first_ms) if node else newest, [])
    place = newest.cluster, newest.namespace
    others = [each for each in named if (each.cluster, each.namespace) == place and each != newest]
    return Found(newest, others)


def _singular(past: Past, given: str) -> str:
    """Takes what kubectl takes: Job, jobs, jobs.batch, cj."""
    kind = given.lower().partition(".")[0]
    if kind.endswith("s") and not past.one("SELECT 1 FROM subjects WHERE kind = :kind", kind=kind):
        return kind[:-1]
    return SHORT_NAMES.get(kind, kind)


def _named(past: Past, kind: str, scope: Scope) -> list[Subject]:
    queries = {"pod": PODS, "node": NODES, "podgroup": GROUPS}
    query = queries.get(kind, NAMED).format(scope.condition())
    return [Subject(*row) for row in past.all(query, kind=kind, **scope.arguments())]


def _require_one_place(named: list[Subject], kind: str) -> None:
    places = sorted({(each.cluster, each.namespace) for each in named})
    if len(places) == 1:
        return
    clusters, namespaces = (len(set(column)) > 1 for column in zip(*places, strict=True))
    choices = [
        " ".join([f"--cluster {cluster}"] * clusters + [f"-n {namespace}"] * namespaces)
        for cluster, namespace in places[:MOST_PLACES_NAMED]
    ]
    raise BadInput(
        f"{kind}/{named[0].name} is in {len(places)} places; "
        f"choose among {listed(choices, len(places))}"
    )


def _hint(past: Past, kind: str, scope: Scope) -> str:
    name = scope.name or ""
    if elsewhere := _named(past, kind, Scope(name=name)):
        place = Scope(elsewhere[0].cluster, elsewhere[0].namespace).place()
        return f"; there is one{place}"
    for (other,) in past.all("SELECT DISTINCT kind FROM subjects"):
        if _named(past, other.lower(), Scope(name=name)):
            return f"; did you mean {other.lower()}/{name}?"
    if _named(past, "pod", Scope(name=name)):
        return f"; did you mean pod/{name}?"
    hint = suggest(name, sorted({row[0] for row in _similar(past, kind, name)}))
    return hint.replace("mean ", f"mean {kind}/", 1)


def _similar(past: Past, kind: str, name: str) -> list[Row]:
    """Comparing with every name would be slow, so take those next to it, and the newest."""
    sources = [("subjects", "name", "kind = :kind")]
    if kind in ("pod", "node"):
        sources.append(("attempts", kind, "1"))
    queries = [
        f"SELECT DISTINCT {column} FROM {table} WHERE {where} AND {column} {side} :name "
        f"ORDER BY {column} {order} LIMIT {NEIGHBOURS}"
        for table, column, where in sources
        for side, order in (("<", "DESC"), (">", "ASC"))
    ]
    queries.append(
        f"SELECT name FROM subjects WHERE +kind = :kind COLLATE NOCASE "
        f"ORDER BY id DESC LIMIT {NEWEST_COMPARED}"
    )
    return [row for query in queries for row in past.all(query, kind=kind, name=name)]
