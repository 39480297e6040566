"""The read-only JSON API."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import orjson
import structlog
from aiohttp import web

from podledger.errors import BadInput, Failure
from podledger.viewer.file import FILE_NAME
from podledger.viewer.listing import list_page, resource_named
from podledger.viewer.past import Json, Past, open_past
from podledger.viewer.questions import NotFound, Scope, parse_at_ms, suggest
from podledger.viewer.remote import API_ROOT, LARGEST_PAGE
from podledger.viewer.story.parts import gather_story
from podledger.viewer.turns import Turns

DEFAULT_PAGE = 200
MOST_WAITING = 32
PATIENCE_S = 15.0
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
Question = tuple[int | None, Callable[[Past], Json]]  # the time asked about, and what is asked
log = structlog.get_logger()


def routes(folder: Path) -> list[web.RouteDef]:
    answerer = _Answerer(folder)

    def route(path: str, read: Callable[[web.Request], Question]) -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            try:
                return await answerer.answer(read(request))
            except NotFound as error:
                return _respond(404, {"error": str(error)})
            except BadInput as error:
                return _respond(400, {"error": str(error)})

        return web.get(API_ROOT + path, handle)

    return [
        route("/explain/{kind}/{name}", _story),
        route("/{resource}", _page),
        route("/{rest:.*}", _no_such_path),
    ]


class _Answerer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turns = Turns()

    async def answer(self, question: Question) -> web.Response:
        if self._turns.waiting >= MOST_WAITING:
            return _respond(429, {"error": "too many questions are waiting: try again shortly"})
        if not (self._folder / FILE_NAME).exists():
            return _respond(503, {"error": "this viewer has no history yet: see its log"})
        try:
            return _respond(200, await self._turns.take(lambda: self._ask(question)))
        except (NotFound, BadInput):
            raise
        except Failure as error:
            log.warning("a question could not be answered", why=str(error))
            return _respond(503, {"error": str(error)})

    def _ask(self, question: Question) -> Json:
        at_ms, ask = question
        with open_past(self._folder, at_ms, PATIENCE_S) as past:
            return ask(past)


def _story(request: web.Request) -> Question:
    query, path = _query(request, "cluster", "namespace", "at"), request.match_info
    scope = Scope(query.get("cluster"), query.get("namespace"), path["name"])
    return parse_at_ms(query.get("at"), "at"), lambda past: gather_story(past, path["kind"], scope)


def _page(request: web.Request) -> Question:
    try:
        resource = resource_named(request.match_info["resource"])
    except BadInput as error:
        raise NotFound(str(error)) from None
    query = _query(request, "cluster", "namespace", "name", "limit", "continue")
    scope = Scope(query.get("cluster"), query.get("namespace"), query.get("name"))
    limit = query.get("limit", str(DEFAULT_PAGE))
    if not (limit.isdecimal() and len(limit) < 10 and 1 <= int(limit) <= LARGEST_PAGE):
        raise BadInput(f"`limit` must be a whole number from 1 to {LARGEST_PAGE}")
    return None, lambda past: list_page(past, resource, scope, int(limit), query.get("continue"))


def _no_such_path(request: web.Request) -> Question:
    raise NotFound(f"the paths are {API_ROOT}/RESOURCE and {API_ROOT}/explain/KIND/NAME")


def _query(request: web.Request, *known: str) -> dict[str, str]:
    for name in request.query:
        if name not in known:
            hint = suggest(name, list(known)) or f"; there are {', '.join(known)}"
            raise BadInput(f"there is no parameter {name[:80]!r}{hint}")
    return dict(request.query)


def _respond(status: int, body: Json) -> web.Response:
    data = orjson.dumps(body)
    return web.Response(status=status, body=data, content_type="application/json", headers=HEADERS)
