"""Stands between podledger and the API server, on loopback: sees each request, and spoils some."""

import asyncio
import json
import ssl
import time
from collections import defaultdict
from contextlib import AsyncExitStack, contextmanager, suppress
from email.utils import formatdate
from functools import partial
from typing import NamedTuple

import aiohttp
from aiohttp import web
from yarl import URL

from podledger.bus.tasks import cancel
from podledger.testing.processes import LOOPBACK, free_port
from tests.chaos.judge.audit import OUR_USERS

PASSED_ON = ("Content-Type", "Accept", "Retry-After")


class Call(NamedTuple):
    member: str
    verb: str  # list and watch, or else the HTTP method
    resource: str  # as in "pods" or "pods/binding"

    @property
    def is_work(self):
        """A write, and not mere housekeeping."""
        chores = ("leases", "events", "selfsubjectaccessreviews")
        return self.verb not in ("GET", "list", "watch") and self.resource not in chores


def session_as(plane, user):
    """An administrator's session under a name of its own, which the audit log then shows."""
    pem = plane.dir / f"{user}.pem"
    pem.write_text("".join(plane.client_certificate(user, ["system:masters"])))
    tls = ssl.create_default_context(cafile=plane.ca_file)
    tls.load_cert_chain(pem)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls, limit=0),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=["Accept-Encoding"],
    )


def refusal(code, reason, **headers):
    body = {"kind": "Status", "status": "Failure", "code": code, "reason": reason}
    return web.json_response(body | {"message": reason}, status=code, headers=headers)


def expired_watch():
    """As the API server says it: in the first event of a watch that it has accepted."""
    event = {"type": "ERROR", "object": json.loads(refusal(410, "Expired").body)}
    return web.Response(text=json.dumps(event) + "\n", content_type="application/json")


class Proxy(AsyncExitStack):
    def __init__(self, plane):
        super().__init__()
        self.ahead_s = 0  # added to the Date of every answer
        self._plane = plane
        self._meddlers, self._waiters = [], []
        self._connections = defaultdict(set)  # by member
        self._watches = {}  # the call, by connection
        self._handlers = set()

    async def kubeconfig_for(self, member):
        """Opens a port that only this member uses."""
        session = await self.enter_async_context(session_as(self._plane, OUR_USERS + member))
        server = web.Server(partial(self._handle, member, session), access_log=None)
        runner, port = web.ServerRunner(server, shutdown_timeout=0.1), free_port()
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        self.push_async_callback(lambda: cancel(*self._handlers))
        await web.TCPSite(runner, LOOPBACK, port).start()
        config = json.loads(self._plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://{LOOPBACK}:{port}"}
        config["users"][0]["user"] = {}
        path = self._plane.dir / f"{member}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    @contextmanager
    def meddling(self, meddler):
        """Meanwhile, `meddler(call)` may give an answer in the API server's place."""
        self._meddlers.append(meddler)
        try:
            yield
        finally:
            self._meddlers.remove(meddler)

    async def next(self, matches, *, lose_reply=False):
        """The next such call that the API server accepts, before its sender hears of that."""
        waiter = matches, lose_reply, asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        try:
            return await waiter[-1]
        finally:
            self._waiters.remove(waiter)

    def cut(self, member):
        for connection in self._connections.pop(member, ()):
            connection.close()

    def cut_watches(self, resource):
        for connection, call in list(self._watches.items()):
            if call.resource == resource:
                connection.close()

    async def _handle(self, member, session, request):
        call, connection = _call(member, request), request.transport
        if connection is None:
            return web.Response()
        self._connections[member].add(connection)
        # A request outlives its sender, as it would inside the API server.
        self._handlers.add(handler := asyncio.current_task())
        handler.add_done_callback(self._handlers.discard)
        with suppress(aiohttp.ClientError, OSError):
            body = await request.read()
            for meddler in self._meddlers:
                if (answer := meddler(call)) is not None:
                    answer.headers["Date"] = self._date()
                    return answer
            url = URL(self._plane.url + request.raw_path, encoded=True)
            sent = session.request(request.method, url, data=body, headers=_passed_on(request))
            async with sent as answer:
                is_news = answer.ok and not connection.is_closing()  # else its sender has died
                if not (is_news and await self._loses_reply(call)):
                    return await self._relay(call, request, answer)
        connection.abort()
        return web.Response()

    async def _loses_reply(self, call):
        woken = [each for each in self._waiters if not each[-1].done() and each[0](call)]
        for *_, future in woken:
            future.set_result(call)
        await asyncio.sleep(0)  # whoever waited acts first
        return any(lose_reply for _, lose_reply, _ in woken)

    async def _relay(self, call, request, answer):
        headers = _passed_on(answer) | {"Date": self._date()}
        if call.verb != "watch":
            return web.Response(status=answer.status, headers=headers, body=await answer.read())
        stream, connection = web.StreamResponse(status=answer.status, headers=headers), None
        await stream.prepare(request)
        try:
            if connection := request.transport:
                self._watches[connection] = call
            async for chunk in answer.content.iter_any():
                await stream.write(chunk)
        finally:
            self._watches.pop(connection, None)
        return stream

    def _date(self):
        return formatdate(time.time() + self.ahead_s, usegmt=True)


def _passed_on(message):
    return {name: message.headers[name] for name in PASSED_ON if name in message.headers}


def _call(member, request):
    parts = request.path.strip("/").split("/")
    parts = parts[2:] if parts[0] == "api" else parts[3:]
    if len(parts) > 2 and parts[0] == "namespaces":
        parts = parts[2:]
    verb = request.method
    if verb == "GET" and len(parts) == 1:
        verb = "watch" if "watch" in request.query else "list"
    return Call(member, verb, "/".join(parts[::2]))
