"""Keeps one copy in memory of what views have in common.

The watcher and the engine hold the same pods and nodes, and the pods of one workload differ in
little but their names. Only equal values are ever swapped, so nothing but memory depends on this.
References are weak: what no role holds any more is gone from here too.
"""

from __future__ import annotations

from weakref import WeakValueDictionary

from podledger.model.views import NodeView, PodView, View

_by_uid: WeakValueDictionary[str, PodView | NodeView] = WeakValueDictionary()
_last_pod: WeakValueDictionary[tuple[str, str], PodView] = WeakValueDictionary()


def shared(view: View) -> View:
    """An equal view. Call it on one just made, before anything else holds it."""
    if view.kind != "Pod" and view.kind != "Node":
        return view
    held = _by_uid.get(view.uid)
    if held is not None and held.version == view.version and held == view:
        return held
    _by_uid[view.uid] = view
    if view.kind == "Pod":
        family = view.owner.uid if view.owner else view.namespace, view.phase
        if (sibling := _last_pod.get(family)) is not None:
            _borrow(view, sibling)
        _last_pod[family] = view
    return view


def _borrow(pod: PodView, sibling: PodView) -> None:
    pod.phase = sibling.phase
    if pod.namespace == sibling.namespace:
        pod.namespace = sibling.namespace
    if pod.restart_policy == sibling.restart_policy:
        pod.restart_policy = sibling.restart_policy
    if pod.owner == sibling.owner:
        pod.owner = sibling.owner
    if pod.requests == sibling.requests:
        pod.requests = sibling.requests
    if pod.containers == sibling.containers:
        pod.containers = sibling.containers
    if pod.demands is not sibling.demands and pod.demands == sibling.demands:
        pod.demands = sibling.demands
    pod.conditions = _borrowed(pod.conditions, sibling.conditions)
    pod.labels = _borrowed(pod.labels, sibling.labels)


def _borrowed(own: dict[str, str], other: dict[str, str]) -> dict[str, str]:
    """Keeps the order of keys, which shows in the stored form."""
    if own == other and list(own) == list(other):
        return other
    for key, value in other.items():
        if own.get(key) == value:
            own[key] = value
    return own
