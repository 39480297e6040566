"""The dashboard's routes. Every page is read and rendered off the event loop."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from hashlib import blake2b
from importlib.resources import files
from pathlib import Path

from aiohttp import web

from podledger.errors import BadInput, Failure
from podledger.viewer.api import HEADERS, MOST_WAITING, PATIENCE_S
from podledger.viewer.dashboard import lists
from podledger.viewer.dashboard.clusters import read_clusters
from podledger.viewer.dashboard.overview import overview
from podledger.viewer.dashboard.paced import Paced
from podledger.viewer.dashboard.rendering import make_environment
from podledger.viewer.dashboard.roster import Roster
from podledger.viewer.dashboard.story import story
from podledger.viewer.dashboard.visit import Links, Visit
from podledger.viewer.file import FILE_NAME
from podledger.viewer.past import Json, open_past
from podledger.viewer.questions import NotFound
from podledger.viewer.turns import Turns

Page = Callable[[Visit], Json]  # its template has the function's name
PAGES: Mapping[str, Page] = {
    "/": overview,
    "/workloads": lists.workloads,
    "/maintenance": lists.maintenance,
    "/nodes": lists.nodes,
    "/pending": lists.pending,
    "/explain/{kind}/{name:.+}": story,
}
STATIC = {"style.css": "text/css", "live.js": "text/javascript", "icon.svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
PAGE_HEADERS = {**HEADERS, "Content-Security-Policy": POLICY, "Referrer-Policy": "no-referrer"}
STATIC_HEADERS = {**PAGE_HEADERS, "Cache-Control": "private, max-age=31536000, immutable"}


def routes(folder: Path, trace_url: str | None) -> list[web.RouteDef]:
    site, turns = Site(folder), Turns()

    def page_route(path: str, page: Page) -> web.RouteDef:
        root = "../" * (path.count("/") - 1) or "./"

        async def handle(request: web.Request) -> web.Response:
            if turns.waiting >= MOST_WAITING:
                raise web.HTTPTooManyRequests(text="too many pages are waiting: try again\n")
            links = Links(root, dict(request.query), trace_url)
            status, html = await turns.take(lambda: site.render(page, links, request.match_info))
            return web.Response(
                status=status, text=html, content_type="text/html", headers=PAGE_HEADERS
            )

        return web.get(path, handle)

    def static_route(name: str) -> web.RouteDef:
        async def handle(_: web.Request) -> web.Response:
            body, kind = site.static[name], STATIC[name]
            return web.Response(body=body, content_type=kind, headers=STATIC_HEADERS)

        return web.get(f"/static/{name}", handle)

    return [*(page_route(*each) for each in PAGES.items()), *map(static_route, STATIC)]


class Site:
    """For one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._templates = folder, make_environment()
        self._roster, self._paced, self._file_id = Roster(), Paced(), 0
        self.static = {name: (files(__package__) / "static" / name).read_bytes() for name in STATIC}
        self._build = blake2b(b"".join(self.static.values()), digest_size=6).hexdigest()

    def render(self, page: Page, links: Links, path: Mapping[str, str]) -> tuple[int, str]:
        name = page.__name__
        common = {"links": links, "build": self._build, "section": name, "visit": None}
        try:
            status, context = 200, self._read(page, links, path)
        except (BadInput, Failure) as error:
            status = {NotFound: 404, BadInput: 400}.get(type(error), 503)
            name, context = "error", {"status": status, "why": str(error)}
        return status, self._templates.get_template(f"{name}.html").render(common | context)

    def _read(self, page: Page, links: Links, path: Mapping[str, str]) -> Json:
        try:
            file_id = (self._folder / FILE_NAME).stat().st_ino
        except OSError:
            raise Failure("this viewer has no history yet: see its log") from None
        if file_id != self._file_id:  # a corrupt history is replaced
            self._roster, self._paced, self._file_id = Roster(), Paced(), file_id
        now_ms = time.time_ns() // 1_000_000
        with open_past(self._folder, None, PATIENCE_S) as past:
            if uses_roster := page not in (story, lists.maintenance):
                self._roster.catch_up(past)
            clusters = read_clusters(past, now_ms)
            visit = Visit(past, self._roster, self._paced, links, path, clusters, now_ms)
            return {"visit": visit, "uses_roster": uses_roster, **page(visit)}
