"""Judges placement from the API server's history alone. It shares no code with the deciders."""

from collections import Counter

from tests.simulation import workloads as w
from tests.simulation.checker import Violation
from tests.simulation.maintenance.cluster import condition_of, name_of
from tests.simulation.placement.cluster import GODEL, REQUIRED, node_of
from tests.simulation.server import uid_of

PLUGINS_LABEL = "scheduling.x-k8s.io/pod-group"


def require(holds, rule, detail):
    if not holds:
        raise Violation(f"{rule}: {detail}")


def takes(pod):
    [container] = pod["spec"]["containers"]
    amounts = {name: int(text) for name, text in container["resources"]["requests"].items()}
    ports = {f"port {each['hostPort']}": 1 for each in container["ports"]}
    return +Counter(amounts | ports | {"pods": 1})


def offers(node, resource):
    return 1 if resource.startswith("port") else int(node["status"]["allocatable"][resource])


def gang_of(pod):
    metadata = pod["metadata"]
    if name := metadata["annotations"].get(GODEL + "pod-group-name"):
        return "GodelPodGroup", name
    return ("PodGroup", name) if (name := metadata["labels"].get(PLUGINS_LABEL)) else None


def _repels(pod, other):
    terms = pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ())
    labels = other["metadata"]["labels"].items()
    return any(term["labelSelector"]["matchLabels"].items() <= labels for term in terms)


class Checker:
    def __init__(self, world):
        self._world, self._server = world, world.server
        self.unguarded = set()  # nodes on which a binding has landed that outlasted its ledger
        self.seen = Counter()
        world.server.listeners.append(self._changed)
        world.listeners.append(self._heard)

    def tenants(self, name):
        pods = self._server.list("Pod")
        return [pod for pod in pods if node_of(pod) == name and not w.has_ended(pod)]

    def lacks(self, pod, node):
        """What keeps the pod off the node, if anything."""
        others = [each for each in self.tenants(name_of(node)) if uid_of(each) != uid_of(pod)]
        total = sum(map(takes, others), takes(pod))
        found = [name for name in takes(pod) if total[name] > offers(node, name)]
        return found + [name_of(o) for o in others if _repels(pod, o) or _repels(o, pod)]

    def members(self, group):
        key = group["kind"], name_of(group)
        return [pod for pod in self._server.list("Pod") if gang_of(pod) == key]

    def groups(self):
        return [*self._server.list("GodelPodGroup"), *self._server.list("PodGroup")]

    def check_at_rest(self, *, gangs_had_room):
        """Once the faults are over and nothing moves. No gang has waited long enough to reserve."""
        for pod in self._server.list("Pod"):
            if node_of(pod) or pod["spec"].get("schedulingGates"):
                continue
            told = condition_of(pod, "PodScheduled").get("message")
            require(told, "a pod says why it waits", name_of(pod))
            nodes = [] if gang_of(pod) else self._server.list("Node")
            room = [name_of(n) for n in nodes if self._admits(n, pod) and not self.lacks(pod, n)]
            is_kept = self._world.policy.placement.reserve_after.days == 0
            require(is_kept or not room, "no pod waits that fits", f"{name_of(pod)} on {room}")
        for group in self.groups() if gangs_had_room else ():
            bound = sum(bool(node_of(pod)) for pod in self.members(group))
            waiting = len(self.members(group)) - bound
            is_whole = not waiting or not bound or self.seen[name_of(group)] >= _least(group)
            require(is_whole, "no gang stays partly bound", f"{name_of(group)} has {bound}")

    def _admits(self, node, pod):
        selector = pod["spec"].get("nodeSelector", {}).items()
        return (
            not node["spec"].get("unschedulable") and selector <= node["metadata"]["labels"].items()
        )

    def _heard(self, what, *news):
        if what == "decision":
            require(news[0].action != "set-aside", "nothing is set aside", news[0].message)
            self.seen[news[0].action, news[0].reason] += 1

    def _changed(self, change):
        old, new = change.before, change.after
        if change.kind != "Pod" or change.actor.name != "podledger" or not new:
            return
        if node_of(new) and not node_of(old):
            self._check_binding(new, change.actor.decided_at_ms)
        if w.is_deleted(new) and not w.is_deleted(old):
            self._check_victim(new)

    def _check_binding(self, pod, decided_at_ms):
        name = node_of(pod)
        if any(at_ms >= decided_at_ms for at_ms in self._world.ledger_lost_at_ms):
            self.unguarded.add(name)
        node = self._server.named("Node", "", name)
        if node and name not in self.unguarded:
            lacks = self.lacks(pod, node)
            require(not lacks, "no node is overcommitted", f"{name_of(pod)} on {name}: {lacks}")
        if key := gang_of(pod):
            self.seen[key[1]] += 1
            made = [each for each in self._server.last_state.values() if each["kind"] == "Pod"]
            *_, group = (e for e in self._server.last_state.values() if _key(e) == key)
            size = sum(gang_of(each) == key for each in made)
            require(size >= _least(group), "a gang waits for its quorum", name_of(pod))
            require(group["status"].get("phase") != "Timeout" or self.unguarded, "a timeout", key)

    def _check_victim(self, pod):
        name, notes = name_of(pod), pod["metadata"]["annotations"]
        is_open = pod["spec"].get("priorityClassName") and notes.get(GODEL + "can-be-preempted")
        require(is_open == "true", "a victim has opted in", name)
        marked = condition_of(pod, "DisruptionTarget")
        require(marked.get("status") == "True", "a victim is marked", name)
        app = pod["metadata"]["labels"].get("app")
        if self._server.named("PodDisruptionBudget", w.NAMESPACE, app) and not w.has_ended(pod):
            require(marked["reason"] == "EvictionByEvictionAPI", "no budget is broken", name)


def _least(group):
    return group["spec"]["minMember"]


def _key(obj):
    return obj["kind"], name_of(obj)
