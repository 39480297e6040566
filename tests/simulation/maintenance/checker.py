"""Judges node maintenance from the API server's history. It shares no code with deciders.

What podledger itself did, it must count exactly. Of what others did, it must know only what stood
throughout, from `lag_ms` before it decided until its write landed.
"""

from collections import defaultdict
from fractions import Fraction
from math import ceil, floor, inf

from tests.simulation import workloads as w
from tests.simulation.checker import require
from tests.simulation.maintenance import cluster as c
from tests.simulation.server import uid_of


def _number(limit, size, rounding):
    if isinstance(limit, str):
        return rounding(Fraction(int(limit[:-1]) * size, 100))
    return inf if limit is None or limit < 0 else limit


def is_protected(pod):
    return (
        bool(pod) and pod["metadata"]["labels"].get("protected") == "yes" and not w.has_ended(pod)
    )


def is_daemon(pod):
    return any(each["kind"] == "DaemonSet" for each in pod["metadata"].get("ownerReferences", ()))


class Checker:
    """`terms` are the maintenance settings, as plain values. Its one pool is by zone."""

    def __init__(self, server, terms, lag_ms, ledger_lost_at_ms):
        self._server, self._terms = server, terms
        self._lag_ms, self._lost_at_ms = lag_ms, ledger_lost_at_ms
        self._pasts = defaultdict(dict)  # [(when, state or None)], by kind, then node name or UID
        self._admitted = {}  # by request UID: when its slot was last given, and its turn
        self._turns = 0
        self._scheduled_at_ms, self._starts_ms = {}, []
        self._cordoned_at_ms = {}  # by podledger, by node name
        self.cordoned_by = {}  # by node UID: "podledger", "user", or "both" if that is moot

    def note_admission(self, uid, at_ms):
        self._turns += 1
        self._admitted[uid] = at_ms, self._turns

    def see(self, change):
        obj = change.after or change.before
        key = c.name_of(obj) if change.kind == "Node" else uid_of(obj)
        past = self._pasts[change.kind].setdefault(key, [(0, None)])
        past.append((change.at_ms, change.after))
        if change.kind == "Node" and change.before and change.after:
            self._see_node(change)
        elif change.actor.name == "podledger" and change.kind == c.REQUEST:
            self._see_write(change)
        elif change.actor.name == "podledger" and change.kind == "Pod" and change.before:
            was_disrupted = c.condition_of(change.before, "DisruptionTarget")
            if c.condition_of(obj, "DisruptionTarget") and not was_disrupted:
                self._check_eviction(obj, change.actor.decided_at_ms - self._lag_ms)

    def see_end(self):
        """Every request has been deleted, and nothing has happened for a while."""
        requests = self._server.list(c.REQUEST)
        require(not requests, "no finalizer stays", requests)
        for node in self._server.list("Node"):
            is_ours = c.is_cordoned(node) and self.cordoned_by[uid_of(node)] == "podledger"
            require(not is_ours and c.MARK not in c.notes_of(node), "none is left cordoned", node)
            require(not node["spec"].get("taints"), "none is left tainted", node)

    def _states(self, kind, key, since_ms):
        past = self._pasts[kind].get(key, [(0, None)])
        first = max(number for number, (at_ms, _) in enumerate(past) if at_ms < since_ms)
        return [state for _, state in past[first:]]

    def _all_states(self, kind, since_ms):
        return {key: self._states(kind, key, since_ms) for key in self._pasts[kind]}

    def _started_on(self, node):
        requests = self._server.list(c.REQUEST)
        return [r for r in requests if r["spec"]["nodeName"] == node and c.is_started(r)]

    def _see_node(self, change):
        node, ours = change.after, change.actor.name == "podledger"
        if c.is_cordoned(node) == c.is_cordoned(change.before):
            return
        name, started = c.name_of(node), self._started_on(c.name_of(node))
        if c.is_cordoned(node) and ours:
            self.cordoned_by[uid_of(node)], self._cordoned_at_ms[name] = "podledger", change.at_ms
        elif c.is_cordoned(node):
            is_moot = started or c.MARK in c.notes_of(node)
            self.cordoned_by[uid_of(node)] = "both" if is_moot else "user"
        elif ours:
            require(self.cordoned_by[uid_of(node)] != "user", "another's cordon stays", node)
            since_ms = change.actor.decided_at_ms - self._lag_ms
            for request in started:
                states = filter(None, self._states(c.REQUEST, uid_of(request), since_ms))
                is_owed = all(each["spec"]["cordon"] and not w.is_deleted(each) for each in states)
                is_in_hand = c.phase_of(request) in ("Ready", "RequestorFailed")
                require(not (is_owed and is_in_hand), "no uncordon during maintenance", request)

    def _see_write(self, change):
        before, request = change.before, change.after or change.before
        require(before["spec"] == request["spec"], "the spec is never written", request)
        if not w.is_deleted(before) and (w.is_deleted(request) or not change.after):
            has_failed = c.condition_of(before, "RequestorFailed").get("status") == "True"
            require(c.phase_of(before) == "Ready" and not has_failed, "only Ready expires", before)
        step = c.phase_of(before), c.phase_of(request)
        if c.is_started(request) and not c.is_started(before):
            self._scheduled_at_ms[uid_of(request)] = change.at_ms
            self._check_start(request)
        elif step == ("Scheduled", "Cordon"):
            self._starts_ms.append(self._scheduled_at_ms[uid_of(request)])
        elif step == ("Draining", "Ready"):
            self._check_ready(request, change.actor.decided_at_ms)

    def _check_start(self, request):
        name = request["spec"]["nodeName"]
        require(len(self._started_on(name)) == 1, "one request in progress a node", request)
        require(is_valid(request), "an invalid request never starts", request)
        at_ms, _ = self._admitted[uid_of(request)]
        since_ms = at_ms - self._lag_ms
        [configs] = [[*filter(None, s)] for s in self._all_states(c.CONFIG, since_ms).values()]
        require(any(c.HALTED not in c.notes_of(each) for each in configs), "no start in a halt")
        nodes = self._all_states("Node", since_ms)
        specs = [each["spec"] for each in configs]
        limits = [(each["maxParallelOperations"], each.get("maxUnavailable")) for each in specs]
        self._check_limits("the cluster's", request, nodes, limits)
        for pool in self._terms.get("pools", ()):
            zone = {each: _zone(states) for each, states in nodes.items()}
            members = {each: nodes[each] for each in nodes if zone[each] == zone[name]}
            limits = [(pool.get("max_parallel"), pool.get("max_unavailable"))]
            self._check_limits("a pool's", request, members, limits)
        self._check_pace(at_ms)

    def _check_limits(self, whose, request, nodes, limits):
        name, turn = request["spec"]["nodeName"], self._admitted[uid_of(request)][1]
        size = sum(any(states) for states in nodes.values())
        others = {each: states for each, states in nodes.items() if all(states) and each != name}
        busy = [each for each in others if self._started_on(each)]
        most = max(_number(parallel, size, ceil) for parallel, _ in limits)
        require(len(busy) < most, f"{whose} parallel limit holds", name, busy, most)
        if any(state and c.is_unavailable(state) for state in nodes[name]):
            return
        out = [
            each
            for each, states in others.items()
            if all(map(c.is_unavailable, states))
            or any(self._admitted[uid_of(r)][1] < turn for r in self._started_on(each))
        ]
        most = max(_number(unavailable, size, floor) for _, unavailable in limits)
        require(len(out) < most, f"{whose} unavailable limit holds", name, out, most)

    def _check_pace(self, admitted_at_ms):
        """The rate and the pause are history, which a lost ledger takes with it."""
        terms, lost_at_ms = self._terms, max(self._lost_at_ms, default=0)
        ages_s = [(self._server.now_ms - at) / 1000 for at in self._starts_ms if at > lost_at_ms]
        if "pause" in terms:
            require(all(age >= int(terms["pause"][:-1]) for age in ages_s), "the pause is kept")
        if rate := terms.get("rate"):
            recent = [age for age in ages_s if age < int(rate["per"][:-1])]
            require(len(recent) < rate["starts"], "the rate is kept", recent)
        if "windows" in terms:
            require(admitted_at_ms % 60_000 < 40_000, "starts are within a window")

    def _check_eviction(self, pod, since_ms):
        name = pod["spec"]["nodeName"]
        drains = [
            each
            for states in self._all_states(c.REQUEST, since_ms).values()
            for each in filter(None, states)
            if each["spec"]["nodeName"] == name and c.phase_of(each) == "Draining"
        ]
        require(any("drainSpec" in each["spec"] for each in drains), "only a drain evicts", pod)
        may_be_open = any(not each["spec"]["cordon"] for each in drains)
        require(may_be_open or self._was_cordoned(name, since_ms), "no drain uncordoned", pod)
        require(not is_daemon(pod), "no daemon is evicted", pod)
        states = filter(None, self._states("Pod", uid_of(pod), since_ms))
        is_spared = "protected" in self._terms and all(map(is_protected, states))
        require(not is_spared, "no protected pod is evicted", pod)

    def _was_cordoned(self, name, since_ms):
        return any(each and c.is_cordoned(each) for each in self._states("Node", name, since_ms))

    def _check_ready(self, request, decided_at_ms):
        spec, since_ms = request["spec"], decided_at_ms - self._lag_ms
        name = spec["nodeName"]
        require(is_valid(request), "an invalid request is never Ready", request)
        if spec["cordon"]:
            require(self._was_cordoned(name, since_ms), "Ready means cordoned", request)
            # However late the watch is, no pod from before the cordon may be missed.
            if (
                self._scheduled_at_ms[uid_of(request)]
                < self._cordoned_at_ms.get(name, 0)
                < decided_at_ms
            ):
                since_ms = max(since_ms, self._cordoned_at_ms[name])
        for states in self._all_states("Pod", since_ms).values() if "drainSpec" in spec else ():
            is_left = all(pod and pod["spec"].get("nodeName") == name for pod in states)
            if is_left and not w.has_ended(states[-1]):
                require(is_daemon(states[-1]), "Ready means drained", request, states[-1])


def is_valid(request):
    return not request["spec"].get("drainSpec", {}).get("podEvictionFilters")


def _zone(states):
    return next((each["metadata"]["labels"]["zone"] for each in states if each), None)
