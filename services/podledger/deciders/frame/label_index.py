"""Finds the objects that a selector matches, and the reverse, without trying them all."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping

from podledger.model.selectors import Selector

Key = tuple[str, tuple[str, str] | None]  # a namespace, with one label or with none


class Groups:
    """Sets of UIDs by key. An empty set takes no room."""

    def __init__(self) -> None:
        self._members: dict[Hashable, set[str]] = {}

    def __getitem__(self, key: Hashable) -> set[str]:
        return self._members.get(key) or set()

    def everyone(self) -> set[str]:
        return set().union(*self._members.values())

    def add(self, key: Hashable, uid: str) -> None:
        if members := self._members.get(key):
            members.add(uid)
        else:
            self._members[key] = {uid}

    def discard(self, key: Hashable, uid: str) -> None:
        if members := self._members.get(key):
            members.discard(uid)
            if not members:
                del self._members[key]


class LabelIndex:
    def __init__(self) -> None:
        self._entries: dict[str, tuple[str, Mapping[str, str]]] = {}
        self._groups = Groups()

    def add(self, uid: str, namespace: str, labels: Mapping[str, str]) -> None:
        self._entries[uid] = namespace, labels
        for key in _keys(namespace, labels):
            self._groups.add(key, uid)

    def discard(self, uid: str) -> None:
        if entry := self._entries.pop(uid, None):
            for key in _keys(*entry):
                self._groups.discard(key, uid)

    def matching(self, namespace: str, selector: Selector) -> list[str]:
        candidates = min((self._groups[key] for key in _keys(namespace, selector.labels)), key=len)
        return [uid for uid in candidates if selector.matches(self._entries[uid][1])]


class SelectorIndex:
    def __init__(self) -> None:
        self._entries: dict[str, tuple[Key, Selector]] = {}
        self._groups = Groups()

    def add(self, uid: str, namespace: str, selector: Selector) -> None:
        keys: list[Key] = [(namespace, label) for label in selector.labels.items()]
        key = min(keys, key=lambda each: len(self._groups[each]), default=(namespace, None))
        self._entries[uid] = key, selector
        self._groups.add(key, uid)

    def discard(self, uid: str) -> None:
        if entry := self._entries.pop(uid, None):
            self._groups.discard(entry[0], uid)

    def matching(self, namespace: str, labels: Mapping[str, str]) -> list[str]:
        candidates = (uid for key in _keys(namespace, labels) for uid in self._groups[key])
        return [uid for uid in candidates if self._entries[uid][1].matches(labels)]


def _keys(namespace: str, labels: Mapping[str, str]) -> Iterable[Key]:
    return [(namespace, None), *((namespace, label) for label in labels.items())]
