"""Brings a node's taint and request into line with its suspicion, one command at a time.

The taint goes on before the request is filed. Whatever is found on a node that is not to be tainted
is taken off, which also repairs a write that lands late.
"""

from __future__ import annotations

from collections.abc import Callable

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.frame.retry import failed_again, not_before_ms, retry_after
from podledger.deciders.frame.tables import Table
from podledger.deciders.health import site as on
from podledger.deciders.health.evidence import Evidence
from podledger.deciders.health.pools import Pools
from podledger.deciders.health.rows import Errand, Suspicion
from podledger.deciders.health.site import Site
from podledger.model import health_names as names
from podledger.model.commands import Action, Command
from podledger.model.events import Result
from podledger.model.health_actions import FileRepair, SetSuspectTaint
from podledger.model.maintenance_actions import DeleteRequest
from podledger.model.views import Ref

TIMER = "retry"


class Acting:
    def __init__(
        self,
        context: Context,
        voice: Voice,
        evidence: Evidence,
        site: Site,
        errands: Table[Errand],
        on_taint: Callable[[str], None],
    ) -> None:
        self._context, self._voice, self._site, self._on_taint = context, voice, site, on_taint
        self._evidence, self._suspicions, self._errands = evidence, evidence.suspicions, errands
        self._pools = Pools(context.terms.policy)
        self._held = {name for name, row in self._suspicions.rows.items() if row.state == "Held"}
        self._in_flight = {row.command: name for name, row in errands.rows.items() if row.command}
        for name in site.nodes:
            self._count(name)

    def settle(self, name: str) -> None:
        """Call this after any change to a node, its suspicion or its requests."""
        has_moved = self._count(name)
        if suspicion := self._suspicions.get(name):
            self._take_stance(name, suspicion)
        else:
            self._held.discard(name)
        self.send_next(name)
        if has_moved:
            for held in self.worst_first(self._held):
                self._take_stance(held, self._suspicions.rows[held])
                self.send_next(held)

    def worst_first(self, nodes: set[str]) -> list[str]:
        rows = self._suspicions.rows
        return sorted(nodes & rows.keys(), key=lambda name: (-rows[name].urgency, name))

    def resolved(self, command: Command, result: Result) -> None:
        name = self._in_flight.pop(command.id)
        errand, now_ms = self._errands.rows[name], self._context.clock.now_ms
        self._errands.put(name, errand)
        is_first_failure = errand.retry is None
        errand.command, errand.retry = None, retry_after(result, errand.retry, now_ms)
        step = self._next_step(name)
        if errand.retry is None and step == (command.subject, command.action):
            errand.retry = failed_again(None, now_ms)  # done, and yet nothing has changed
        if result.refusal == "Denied" and is_first_failure:
            message = f"A change to node {name} or its request was refused: {result.message}"
            self._voice.decision(self._site.ref_of(name), "retry", "Denied", message)
        self.send_next(name)

    def send_next(self, name: str) -> None:
        errand = self._errands.get(name)
        if not self._site.may_write or (errand and errand.command):
            return
        step = self._next_step(name)
        if step is None:
            if errand:
                self._errands.drop(name)
                self._voice.wake(f"{TIMER}/{name}", None)
        elif errand and not_before_ms(errand.retry) > self._context.clock.now_ms:
            self._voice.wake(f"{TIMER}/{name}", not_before_ms(errand.retry))
        else:
            self._voice.command(*step)
            command = self._context.clock.last_command
            self._errands.put(name, Errand(command, errand.retry if errand else None))
            self._in_flight[command] = name

    def _count(self, name: str) -> bool:
        node = self._site.nodes.get(name)
        is_taken = self._evidence.is_tainted(name) or on.has_taint(node)
        return self._pools.count(name, node, is_taken=is_taken)

    def _take_stance(self, name: str, suspicion: Suspicion) -> None:
        site, full = self._site, None
        if not site.may_write and suspicion.taint_seen:
            state = "Tainted"
        elif not site.acts or name not in site.nodes:
            state = "Reported"
        elif suspicion.state == "Tainted":
            state = "Tainted"
        else:
            full = self._pools.full_pool_of(name)
            state = "Held" if full else "Tainted"
        if state == suspicion.state:
            return
        self._suspicions.put(name, suspicion)
        suspicion.state = state
        self._count(name)
        (self._held.add if full else self._held.discard)(name)
        self._tell_stance(name, suspicion, full)

    def _tell_stance(self, name: str, suspicion: Suspicion, full: tuple[str, int] | None) -> None:
        voice, node = self._voice, suspicion.node
        if full:
            message = (
                f"Node {name} is suspect but stays in service: health.max_suspect allows "
                f"{full[1]} tainted in {full[0]}"
            )
            voice.decision(node, "hold", "CapReached", message, pool=full[0], cap=full[1])
            voice.notice(node, "SuspectCapReached", message, warning=True)
        elif suspicion.state == "Tainted":
            message = f"Node {name} gets the taint {names.SUSPECT_TAINT}:NoSchedule"
            voice.decision(node, "taint", "Suspect", message)
            voice.notice(node, "Suspect", f"{message}: too many pods fail on it", warning=True)
            self._on_taint(name)
        else:
            voice.decision(node, "report", "NotActing", f"Node {name} is now only reported")

    def _next_step(self, name: str) -> tuple[Ref, Action] | None:
        site, node = self._site, self._site.nodes.get(name)
        suspicion = self._suspicions.get(name) if self._evidence.is_tainted(name) else None
        if node and suspicion and not suspicion.taint_seen:
            return node.ref, SetSuspectTaint(present=True, at_ms=suspicion.since_ms)
        requests = site.requests_on(name)
        for request in requests:
            is_wanted = suspicion and request.uid == suspicion.request_uid
            if not is_wanted and request.deleted_at_ms is None:
                return request.ref, DeleteRequest(version=request.version)
        if node and not suspicion and on.is_marked(node):
            record = self._evidence.records.get(name)
            cleared_at_ms = record.cleared_at_ms if record else None
            return node.ref, SetSuspectTaint(present=False, at_ms=cleared_at_ms)
        if not (node and suspicion and site.files) or suspicion.request_uid:
            return None
        if any(request.name == suspicion.request_name for request in requests):
            return None  # an earlier one of that name is still on its way out
        return node.ref, FileRepair(
            namespace=self._context.terms.policy.maintenance.namespace,
            name=suspicion.request_name,
            urgency=suspicion.urgency,
            drain=site.policy.drain,
        )
