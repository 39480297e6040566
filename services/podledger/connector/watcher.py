"""Turns lists and watches into events, and holds what the bus must not: pod templates."""

from __future__ import annotations

import orjson
import structlog

from podledger.connector.kinds import Kind
from podledger.connector.kube.client import Client
from podledger.connector.kube.watch import Watch, list_pages
from podledger.connector.publisher import Publisher
from podledger.model.convert import MalformedObject, view_of
from podledger.model.convert.metadata import Json
from podledger.model.events import Gone, Seen
from podledger.model.views import View

log = structlog.get_logger()


class Watcher:
    def __init__(self, client: Client, publisher: Publisher, namespace: str | None) -> None:
        self.views: dict[str, View] = {}  # the newest that the engine has been told, or its equal
        self.templates: dict[str, bytes] = {}  # of unfinished managed Jobs
        self._client, self._publisher, self._namespace = client, publisher, namespace
        self._watches: dict[Kind, Watch] = {}

    @property
    def healthy(self) -> bool:
        return all(watch.healthy for watch in self._watches.values())

    async def list(self, kind: Kind) -> None:
        path, version = kind.path(self._namespace), ""
        async for page in list_pages(self._client, path):
            for raw in page.items:
                self._take_change(kind, "ADDED", raw)
            version = page.version
            await self._publisher.drained()
        self._watches[kind] = Watch(self._client, path, version)

    async def follow(self, kind: Kind) -> None:
        """Ends only by raising `Expired`."""
        async for changes in self._watches[kind]:
            for change, raw in changes:
                self._take_change(kind, change, raw)

    def take_answer(self, kind: str, raw: Json) -> View:
        """The caller must publish this view before it awaits: the watch's echo will be dropped."""
        view = view_of(kind, raw)
        known = self.views.get(view.uid)
        if known is None or view.version >= known.version:
            self._remember(view, raw)
        return view

    def _take_change(self, kind: Kind, change: str, raw: Json) -> None:
        uid = raw["metadata"]["uid"]
        known = self.views.get(uid)
        if change != "DELETED" and known and known.version >= _version(raw):
            return
        try:
            view = view_of(kind.name, raw)
        except MalformedObject as error:
            log.error("cannot read an object", uid=uid, why=str(error))
            if known is None:
                return
            view = known
        if change == "DELETED":
            self.views.pop(uid, None)
            self.templates.pop(uid, None)
            self._publisher.publish(Gone(view=view))
            return
        self._remember(view, raw)
        if view != known:
            self._publisher.publish(Seen(view=view))

    def _remember(self, view: View, raw: Json) -> None:
        self.views[view.uid] = view
        if view.kind == "Job" and view.managed and not view.status.finished:
            self.templates[view.uid] = orjson.dumps(raw["spec"]["template"])
        else:
            self.templates.pop(view.uid, None)


def _version(raw: Json) -> int:
    return int(raw["metadata"]["resourceVersion"])
