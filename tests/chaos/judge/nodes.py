"""Rules about maintenance and placement."""

from collections import defaultdict
from math import inf

from tests.chaos.judge.audit import Span, condition, has, overloads, pod_ended

GANG = "godel.bytedance.com/pod-group-name"
POOL = "pool"


def exceeded_maintenance_budgets(history):
    nodes = history.of("nodes")
    pool_of = {node.name: node.first["metadata"]["labels"][POOL] for node in nodes}
    started = [
        Span(request.when_state(_is_started).latest_s, request.deleted.earliest_s, _node(request))
        for request in history.of("nodemaintenances")
    ]
    cordons = [span for node in nodes for span in node.spans(is_cordoned)]
    for config in history.of("maintenanceoperatorconfigs"):
        limits = config.first["spec"]
        for names in overloads(started, limits["maxParallelOperations"]):
            yield f"{names} were under maintenance at once"
        for names in overloads(cordons, limits["maxUnavailable"]):
            yield f"{names} were cordoned at once"
        for pool in sorted(set(pool_of.values())):
            members = [span for span in started if pool_of[span.name] == pool]
            for names in overloads(members, int(config.note("most-in-a-pool"))):
                yield f"{names}, of one pool, were under maintenance at once"


def nodes_handed_over_unready(history):
    nodes, residents = {node.name: node for node in history.of("nodes")}, _residents(history)
    for request in history.of("nodemaintenances"):
        name, until_s = _node(request), request.deleted.earliest_s
        ready = request.when_state(is_ready)
        if ready.latest_s >= until_s:
            continue
        for span in nodes[name].spans(lambda state: not is_cordoned(state)):
            if max(span.from_s, ready.latest_s) < min(span.until_s, until_s):
                yield f"{name} was open while {request.name} was Ready"
        # A scheduler may bind a pod just after the cordon, which no drain can rule out.
        started_s = request.when_state(_is_started).earliest_s
        for pod, span in residents[name]:
            if span.from_s < started_s and span.until_s > ready.latest_s:
                yield f"{pod.name} was still on {name} when {request.name} turned Ready"


def exceeded_disruption_budgets(history):
    for budget in history.of("poddisruptionbudgets"):
        spec = budget.first["spec"]
        wanted = spec["selector"]["matchLabels"].items()
        covered = [
            (pod, pod.when_state(lambda state: has(state, "Ready")), pod.deleted)
            for pod in history.of("pods")
            if wanted <= pod.first["metadata"].get("labels", {}).items()
        ]
        for pod, ready, deleted in covered:
            is_ours = any(w.is_ours and w.action in ("delete", "eviction") for w in pod.writes)
            if not is_ours or ready.latest_s > deleted.earliest_s:
                continue
            left = sum(
                other is not pod
                and other_ready.earliest_s < deleted.latest_s
                and other_deleted.latest_s > deleted.earliest_s
                for other, other_ready, other_deleted in covered
            )
            if left < spec["minAvailable"]:
                yield f"removing {pod.name} left {left} pods under {budget.name}"


def overcommitted_nodes(history):
    residents = _residents(history)
    for node in history.of("nodes"):
        for resource, room in node.first["status"]["allocatable"].items():
            spans = [
                span._replace(weight=_request(pod.first, resource))
                for pod, span in residents[node.name]
            ]
            for names in overloads(spans, int(room)):
                yield f"{names} overfilled the {resource} of {node.name}"


def partly_bound_gangs(history):
    gangs = members_by_gang(history)
    for group in history.of("podgroups"):
        members, quorum = gangs[group.name], group.first["spec"]["minMember"]
        bound_s = [at_s for pod in members if (at_s := bound(pod).latest_s) < inf]
        if 0 < len(bound_s) < quorum:
            yield f"{group.name} was left with {len(bound_s)} of {quorum} pods bound"
        elif bound_s and sum(pod.created.earliest_s < min(bound_s) for pod in members) < quorum:
            yield f"a pod of {group.name} was bound before {quorum} existed"


def members_by_gang(history):
    gangs = defaultdict(list)
    for pod in history.of("pods"):
        gangs[pod.first["metadata"].get("annotations", {}).get(GANG)].append(pod)
    return gangs


def bound(pod):
    return pod.when(_node_shown)


def is_cordoned(state):
    return bool(state["spec"].get("unschedulable"))


def is_ready(state):
    return has(state, "Ready")


def removals(history):
    """Why podledger removed each pod that it did, other than for its Job."""
    residents = _residents(history)
    for node in history.of("nodes"):
        cordons = list(node.spans(is_cordoned))
        for pod, _ in residents[node.name]:
            actions, at_s = {w.action for w in pod.writes if w.is_ours}, pod.deleted.earliest_s
            if "eviction" in actions and any(c.from_s < at_s < c.until_s for c in cordons):
                yield "drained"
            elif "eviction" in actions or ("delete" in actions and "create" not in actions):
                yield "preempted"


def _is_started(state):
    return condition(state, "Ready").get("reason", "Pending") != "Pending"


def _node(request):
    return request.first["spec"]["nodeName"]


def _node_shown(write):
    return write.node or (write.state and write.state["spec"].get("nodeName"))


def _residents(history):
    """By node: each pod, and when it was surely there."""
    residents = defaultdict(list)
    for pod in history.of("pods"):
        if node := next(filter(None, map(_node_shown, pod.writes)), None):
            span = Span(bound(pod).latest_s, pod_ended(pod).earliest_s, pod.name)
            residents[node].append((pod, span))
    return residents


def _request(pod, resource):
    """The campaign uses whole numbers only."""
    if resource == "pods":
        return 1
    asked = (each.get("resources", {}).get("requests", {}) for each in pod["spec"]["containers"])
    return sum(int(each.get(resource, 0)) for each in asked)
