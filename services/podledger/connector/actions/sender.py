"""Sends one command's requests, and turns the answers into its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from podledger.connector.kinds import path_of
from podledger.connector.kube.client import JSON, Client, Response, Unreachable
from podledger.connector.watcher import Watcher
from podledger.model.commands import LONGEST_SEND_MS, Command
from podledger.model.convert.metadata import LONGEST_TEXT
from podledger.model.events import Refusal, Result
from podledger.model.views import Ref, View


class NotSent(Exception):
    def result(self, command: Command) -> Result:
        return Result(
            command=command.id,
            outcome="refused",
            refusal="NotSent",
            message=str(self),
        )


@dataclass(slots=True)
class Sender:
    client: Client
    watcher: Watcher
    command: Command
    guard: Callable[[], None]  # raises NotSent
    may_have_written: bool = False
    traceparent: str | None = None  # for the next request

    async def send(
        self,
        method: str,
        path: str,
        body: object = None,
        content_type: str = JSON,
        *,
        waits_out_429: bool = True,
    ) -> Response:
        try:
            response = await self.client.request(
                method,
                path,
                body,
                content_type=content_type,
                timeout_s=LONGEST_SEND_MS / 1000,
                guard=self.guard,
                waits_out_429=waits_out_429,
                traceparent=self.traceparent,
            )
        except Unreachable as error:
            self.may_have_written |= error.maybe_sent and method != "GET"
            raise
        # After a 409 too: a create that meets its own name must not give the name up.
        self.may_have_written |= method != "GET" and (response.ok or response.status == 409)
        return response

    async def conclude(self, response: Response, target: Ref) -> Result:
        """The result of a write to an object that exists."""
        if response.ok:
            return self.done(target.kind, response)
        if response.status == 409 or _is_other_uid(response):
            return await self.read(target, refusal="Conflict")
        return self.failed(response)

    async def read(self, target: Ref, refusal: Refusal | None = None) -> Result:
        response = await self.send("GET", path_of(target))
        if not response.ok:
            return self.failed(response)
        if target.uid and response.body["metadata"]["uid"] != target.uid:
            return self.refused("NotFound", "the name now belongs to another object")
        if refusal is None:
            return self.done(target.kind, response)
        return self.refused(refusal, view=self.watcher.take_answer(target.kind, response.body))

    def done(self, kind: str, response: Response) -> Result:
        result = Result(command=self.command.id, outcome="done")
        if response.body.get("kind") == kind:
            result.view = self.watcher.take_answer(kind, response.body)
        return result

    def failed(self, response: Response) -> Result:
        status, message = response.status, response.message
        if status == 422:
            # What follows is a diff of the pod's spec, which may show the values of its variables.
            message = message.partition("\n")[0]
        causes = (response.body.get("details") or {}).get("causes") or ()
        if any(cause.get("reason") == "NamespaceTerminating" for cause in causes):
            return self.refused("NamespaceTerminating", message)
        if status >= 500 or status == 408:
            return self.unknown(message)
        if status in (401, 429):
            return self.refused("NotSent", message)
        # A proxy can answer 404 too, and only the API server's own says that an object is gone.
        is_gone = status == 404 and response.body.get("reason") == "NotFound"
        return self.refused("NotFound" if is_gone else "Denied", message)

    def refused(self, refusal: Refusal, message: str = "", view: View | None = None) -> Result:
        return Result(
            command=self.command.id,
            outcome="refused",
            refusal=refusal,
            message=message[:LONGEST_TEXT],
            view=view,
        )

    def unknown(self, message: str) -> Result:
        command = self.command
        return Result(
            command=command.id,
            outcome="unknown",
            message=message[:LONGEST_TEXT],
        )


def _is_other_uid(response: Response) -> bool:
    causes = (response.body.get("details") or {}).get("causes") or ()
    return response.status == 422 and any(cause.get("field") == "metadata.uid" for cause in causes)
