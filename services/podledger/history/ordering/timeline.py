"""Reads all inputs and tells of each cluster's events, in an order that only their content sets.

One file is first taken to be nearly in order, as most are, and needs no disk. If that proves
wrong, and for several files or a pipe, everything is read and sorted before anything is told.
"""

from __future__ import annotations

import heapq
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

from podledger.errors import BadInput
from podledger.history.coverage import Coverage
from podledger.history.ordering.news import Progress, StartOver, Tell
from podledger.history.ordering.sorting import OutOfOrder, Sorter, Window
from podledger.history.ordering.streams import BATCH_EVENTS, Exported, Imported, Stream
from podledger.history.reading.forms import Sink
from podledger.history.reading.inputs import Input, read_inputs
from podledger.history.reading.objects import Views
from podledger.history.reading.records import Entry, Form
from podledger.model.policy import Policy

DEFAULT_CLUSTER = "default"
MOST_CLUSTERS = 100

Sorters = dict[tuple[str | None, Form], Sorter]


def tell_timeline(
    inputs: Sequence[Input], cluster: str | None, policy: Policy | None, tell: Tell
) -> None:
    """The last news is the coverage. Jobs are linted if there is a policy to lint them by."""
    if len(inputs) == 1 and inputs[0].size_bytes is not None:
        try:
            return _Pass(inputs, cluster, policy, tell).as_it_comes()
        except OutOfOrder:
            tell(StartOver())
    return _Pass(inputs, cluster, policy, tell).after_sorting()


class _Pass:
    def __init__(
        self, inputs: Sequence[Input], cluster: str | None, policy: Policy | None, tell: Tell
    ) -> None:
        self._inputs, self._cluster, self._tell = inputs, cluster, tell
        self._views, self._coverage = Views(policy), Coverage()

    def as_it_comes(self) -> None:
        opened: dict[tuple[str | None, Form], tuple[Window, Stream]] = {}

        def sink(named: str | None, form: Form, entry: Entry) -> None:
            if (named, form) not in opened:
                if opened:
                    raise OutOfOrder
                stream = self._open(self._cluster or named or DEFAULT_CLUSTER, form)
                opened[named, form] = Window(stream.take), stream
            opened[named, form][0].add(entry)

        self._read("Replaying", sink)
        for window, stream in opened.values():
            window.finish()
            stream.finish()
        self._tell(self._coverage)

    def after_sorting(self) -> None:
        sorters = Sorters()
        with tempfile.TemporaryFile() as scratch:

            def sink(named: str | None, form: Form, entry: Entry) -> None:
                if (named, form) not in sorters:
                    if len(sorters) == MOST_CLUSTERS:
                        raise BadInput(f"the logs name more than {MOST_CLUSTERS} clusters")
                    sorters[named, form] = Sorter(scratch)
                sorters[named, form].add(entry)

            self._read("Reading", sink)
            progress = Progress("Replaying", 0, sum(each.count for each in sorters.values()))
            for name, own in sorted(self._by_cluster(sorters).items()):
                forms = {form: self._merged(some, progress) for form, some in own.items()}
                self._tell_cluster(name, forms)
        self._tell(self._coverage)

    def _read(self, task: str, sink: Sink) -> None:
        sizes = [each.size_bytes for each in self._inputs]
        progress = Progress(task, 0, None if None in sizes else sum(filter(None, sizes)))

        def advance(size_bytes: int) -> None:
            progress.done += size_bytes
            self._tell(progress)

        read_inputs(self._inputs, sink, self._views, self._coverage, advance)

    def _open(self, cluster: str, form: Form) -> Stream:
        if form == "export":
            return Exported(cluster, self._coverage, self._tell)
        return Imported(cluster, self._coverage, self._tell, self._views)

    def _by_cluster(self, sorters: Sorters) -> dict[str, dict[Form, list[Sorter]]]:
        """A given name renames the one cluster, or picks one of several."""
        names, given = sorted({named for named, _ in sorters if named}), self._cluster
        if len(names) > 1 and given and given not in names:
            raise BadInput(f"--cluster must pick one of those in the logs: {', '.join(names)}")
        unnamed = given or (names[0] if len(names) == 1 else DEFAULT_CLUSTER)
        by_cluster: dict[str, dict[Form, list[Sorter]]] = {}
        for (named, form), sorter in sorters.items():
            name = named if named and len(names) > 1 else unnamed
            if given in (None, name):
                by_cluster.setdefault(name, {}).setdefault(form, []).append(sorter)
            else:
                self._coverage.ignored += sorter.count
        return by_cluster

    def _merged(self, sorters: list[Sorter], progress: Progress) -> Iterator[Entry]:
        entries = iter(sorters[0] if len(sorters) == 1 else heapq.merge(*sorters, key=_first))
        while some := list(islice(entries, BATCH_EVENTS)):
            progress.done += len(some)
            self._tell(progress)
            yield from some

    def _tell_cluster(self, name: str, forms: dict[Form, Iterator[Entry]]) -> None:
        if len(forms) > 1 and "export" in forms:
            raise BadInput(f"an export of cluster {name} cannot be replayed with other logs of it")
        form, entries = next(iter(forms.items()))
        stream = self._open(name, form)
        if isinstance(stream, Imported) and len(forms) > 1:
            _interleave(stream, forms["requests"], forms["states"])
        else:
            stream.take(entries)
        stream.finish()


_first = itemgetter(0)


def _interleave(stream: Imported, requests: Iterator[Entry], states: Iterator[Entry]) -> None:
    """Requests have exact times and states have none, so resourceVersions are what they share."""
    changes = (change for entry in requests for change in stream.audit.take(entry))
    merged: Iterable[Any] = heapq.merge(
        ((change.position, None, change) for change in changes),
        ((key[0], key, event) for key, event in states),
        key=_first,
    )
    for _, key, item in merged:
        if key:
            stream.state(key, item)
        else:
            stream.change(item.event, is_inferred=item.is_inferred)
