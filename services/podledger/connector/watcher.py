"""Turns lists and watches into events, and holds what the bus must not: pod templates."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Sequence

import orjson
import structlog

from podledger.connector.kinds import Kind
from podledger.connector.kube.client import Client
from podledger.connector.kube.watch import PAGE_SIZE, Watch, list_pages
from podledger.connector.publisher import Publisher
from podledger.lint.live import with_findings
from podledger.model.convert import MalformedObject, view_of
from podledger.model.convert.metadata import Json
from podledger.model.events import Gone, Seen
from podledger.model.policy import Policy
from podledger.model.sharing import shared
from podledger.model.views import View

MOST_DEPARTED = 10_000
log = structlog.get_logger()


class Watcher:
    def __init__(
        self, client: Client, publisher: Publisher, namespace: str | None, policy: Policy
    ) -> None:
        self.views: dict[str, View] = {}  # the newest that the engine has been told, or its equal
        self.templates: dict[str, bytes] = {}  # of unfinished managed Jobs
        self._client, self._publisher, self._namespace = client, publisher, namespace
        self.policy = policy
        self._departed: OrderedDict[str, None] = OrderedDict()  # a late answer revives none
        self._watches: dict[Kind, Watch] = {}  # of required kinds: no other may stop the ticks

    @property
    def healthy(self) -> bool:
        return all(watch.healthy for watch in self._watches.values())

    def close(self) -> None:
        """Frees the memory now. An epoch that has ended is a cycle, and may linger for days."""
        for held in (self.views, self.templates, self._departed):
            held.clear()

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
        await self.take_changes(kind, self._watches[kind])

    async def take_changes(self, kind: Kind, watch: Watch) -> None:
        async for changes in watch:
            for change, raw in changes:
                self._take_change(kind, change, raw)

    async def take_listed(self, views: Sequence[View]) -> None:
        for count, view in enumerate(views, start=1):
            self.views[view.uid] = view
            self._publisher.publish(Seen(view=view))
            if count % PAGE_SIZE == 0:
                await self._publisher.drained()

    def take_early(self, kind: Kind, listed: Iterable[Json]) -> None:
        """Objects read live, ahead of the watch."""
        for raw in listed:
            self._take_change(kind, "MODIFIED", raw)

    def read(self, kind: str, raw: Json) -> View | None:
        try:
            return self._view_of(kind, raw)
        except MalformedObject as error:
            log.error("cannot read an object", uid=raw["metadata"]["uid"], why=str(error))
            return None

    def take_answer(self, kind: str, raw: Json) -> View:
        """The caller must publish this view before it awaits: the watch's echo will be dropped."""
        view = self._view_of(kind, raw)
        known = self.views.get(view.uid)
        if view.uid not in self._departed and (known is None or view.version >= known.version):
            self._remember(view, raw)
        return view

    def _take_change(self, kind: Kind, change: str, raw: Json) -> None:
        uid = raw["metadata"]["uid"]
        known = self.views.get(uid)
        if change != "DELETED" and known and known.version >= _version(raw):
            return
        view = self.read(kind.name, raw) or known
        if view is None:
            return
        if change == "DELETED":
            self.views.pop(uid, None)
            self.templates.pop(uid, None)
            self._departed[uid] = None
            if len(self._departed) > MOST_DEPARTED:
                self._departed.popitem(last=False)
            self._publisher.publish(Gone(view=view))
            return
        self._remember(view, raw)
        if view != known:
            self._publisher.publish(Seen(view=view))

    def _view_of(self, kind: str, raw: Json) -> View:
        view = view_of(kind, raw, for_fitting=self.policy.fits_pods)
        if view.kind == "Job":
            return with_findings(view, raw, self.views.get(view.uid), self.policy)
        return shared(view)

    def _remember(self, view: View, raw: Json) -> None:
        self.views[view.uid] = view
        if view.kind == "Job" and view.managed and not view.status.finished:
            self.templates[view.uid] = orjson.dumps(raw["spec"]["template"])
        else:
            self.templates.pop(view.uid, None)


def _version(raw: Json) -> int:
    return int(raw["metadata"]["resourceVersion"])
