"""Tells by content what each value of one file is, and takes it out of its envelopes."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import orjson

from podledger.errors import BadInput
from podledger.history.coverage import Coverage
from podledger.history.reading import objects
from podledger.history.reading.json_stream import Unreadable
from podledger.history.reading.records import BrokenRecord, Entry, Form, Recorded
from podledger.history.reading.requests import audit_event_of, requests_in
from podledger.model.convert import MalformedObject
from podledger.model.convert.metadata import Json
from podledger.model.events import Gone, Seen
from podledger.model.records import Undecodable, UnknownFormat
from podledger.viewer.exports import ExportedEvent, ExportedRow, read_value

MOST_ENVELOPES = 8
# One connector's clock may be this far behind that of the one before it.
MOST_CLOCK_STEP_MS = 5000

_BATCHES = ("items", "logEvents", "events", "entries")
_WRAPPERS = ("message", "log", "line", "@message", "textPayload", "jsonPayload", "_source")
_EKS_GROUP = re.compile(r"/aws/eks/([^/]+)/cluster")
_WRONG_SHAPE = (AttributeError, KeyError, TypeError, ValueError, OverflowError)

Sink = Callable[[str | None, Form, Entry], None]  # with the cluster's name, if the log gives it


class Forms:
    def __init__(
        self, name: str, sink: Sink, views: objects.Views, epoch_ranks: dict[str, int]
    ) -> None:
        self.coverage = Coverage(files=1)
        self.recognised = 0
        self._name, self._sink, self._line = name, sink, 0
        self._views, self._epoch_ranks = views, epoch_ranks
        self._unversioned_ms = 0
        self._rows: dict[str, list[tuple[str, str, str]]] = {}
        self._last_exported: dict[str, int] = {}

    def take(self, line: int, value: Any) -> None:
        self._line = line
        self._take(value, None, None, 0)

    def note_broken(self, problem: str, *, cut_off: bool = False) -> None:
        self.coverage.records += 1
        self.coverage.note_broken(problem, cut_off=cut_off)

    def _take(self, value: Any, cluster: str | None, kind: str | None, depth: int) -> None:
        if type(value) is not dict:
            self._take_other(value, cluster, kind, depth)
        elif type(value.get("object")) is dict:
            self._read(self._state, value["object"], value.get("kind"), value.get("type"))
        elif "auditID" in value or ("verb" in value and "objectRef" in value):
            self._read(self._request, value, cluster)
        elif "protoPayload" in value:
            self._read(self._gke_entry, value)
        elif "podledger" in value or ("cluster" in value and ("event" in value or "row" in value)):
            self._read(self._exported, value)
        elif "metadata" in value and "items" not in value:
            self._read(self._state, value, kind, None)
        else:
            self._unwrap(value, cluster, depth)

    def _take_other(self, value: Any, cluster: str | None, kind: str | None, depth: int) -> None:
        if isinstance(value, list) and depth < MOST_ENVELOPES:
            for item in value:
                self._take(item, cluster, kind, depth + 1)
        elif isinstance(value, Unreadable):
            self.note_broken(f"{self._place}: {value.cause}", cut_off=value.cut_off)
        else:
            self.note_broken(f"{self._place}: it is no Kubernetes object or log record")

    def _unwrap(self, envelope: Json, cluster: str | None, depth: int) -> None:
        if group := _EKS_GROUP.fullmatch(str(envelope.get("logGroup"))):
            cluster = group[1]
        field = next((name for name in (*_BATCHES, *_WRAPPERS) if name in envelope), None)
        content = envelope[field] if field and depth < MOST_ENVELOPES else False
        if isinstance(content, str) and not content.lstrip().startswith("{"):
            # Envelopes also carry the control plane's plain logs.
            self.coverage.records += 1
            self.coverage.ignored += 1
            return
        if isinstance(content, str):
            content = _parse_wrapped(content)
        kind = str(envelope.get("kind") or "").removesuffix("List") or None
        self._take([] if content is None else content, cluster, kind, depth + 1)

    @property
    def _place(self) -> str:
        return f"{self._name}:{self._line}"

    def _read(self, read: Callable[..., list[tuple[str | None, Form, Entry]]], *parts: Any) -> None:
        self.coverage.records += 1
        try:
            records = read(*parts)
        except (MalformedObject, BrokenRecord, Undecodable) as error:
            self.coverage.note_broken(f"{self._place}: {error}")
        except UnknownFormat as error:
            raise BadInput(f"{self._place}: {error}") from None
        except _WRONG_SHAPE:
            self.coverage.note_broken(f"{self._place}: a field is missing or of the wrong type")
        else:
            self.recognised += 1
            for record in records:
                self._sink(*record)

    def _state(self, raw: Json, hint: str | None, change: str | None) -> list[Any]:
        kind = objects.wanted_kind(raw, hint)
        if kind is None or change == "BOOKMARK":
            self.coverage.ignored += 1
            return []
        view = self._views.of(kind, raw)
        at_ms = objects.newest_time_ms(raw, view)
        is_gone = change == "DELETED" if change else objects.is_removed(raw["metadata"])
        if view.version:
            key = (view.version, at_ms, is_gone, view.uid)
        else:  # the order of the file is all there is to go by
            self._unversioned_ms = at_ms = max(self._unversioned_ms, at_ms)
            key = (0, at_ms, False, "")
        return [(None, "states", (key, (Gone if is_gone else Seen)(view=view, at_ms=at_ms)))]

    def _request(self, event: Json, cluster: str | None) -> list[Any]:
        entries = requests_in(event, self._place, self.coverage)
        return [(cluster, "requests", entry) for entry in entries]

    def _gke_entry(self, entry: Json) -> list[Any]:
        cluster = ((entry.get("resource") or {}).get("labels") or {}).get("cluster_name")
        return self._request(audit_event_of(entry), str(cluster) if cluster else None)

    def _exported(self, value: Json) -> list[Any]:
        line = read_value(value)
        if isinstance(line, ExportedRow):
            row = (line.kind, line.key, line.data.decode())
            self._rows.setdefault(line.cluster, []).append(row)
        if not isinstance(line, ExportedEvent):
            return []
        event, rows = line.event, self._rows.pop(line.cluster, [])
        at_ms = self._last_exported.get(line.cluster, 0)
        if not 0 < at_ms - event.at_ms <= MOST_CLOCK_STEP_MS:
            at_ms = self._last_exported[line.cluster] = event.at_ms
        rank = self._epoch_ranks.setdefault(event.epoch, len(self._epoch_ranks))
        key = (at_ms, rank, event.number, "" if rows else "without rows")
        return [(line.cluster, "export", (key, Recorded(event, rows)))]


def _parse_wrapped(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if error.pos >= len(text.rstrip()) or "end of data" in error.msg:
            return Unreadable("the record in the envelope is cut off", cut_off=True)
        return Unreadable("the record in the envelope is not valid JSON")
