"""Begins and ends suspicions, by the evidence and by what people do. It issues no command."""

from __future__ import annotations

from math import log2
from zlib import crc32

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.health import site as on
from podledger.deciders.health import wording
from podledger.deciders.health.case import Case, Judge
from podledger.deciders.health.evidence import DAY_MS, Evidence
from podledger.deciders.health.rows import Suspicion
from podledger.deciders.health.site import Site
from podledger.model import health_names as names
from podledger.model.times import format_time, whole_seconds
from podledger.model.views import NodeView

TIMER, CLEARING_TIMER = "review", "clearing"
# A suspicion lapses far below the threshold, so that it does not flicker.
LAPSE_RATIO, LAPSE_SHARE = 5, 0.05
PROMISING_SHARE = 0.05  # of the threshold
SOONEST_REVIEW_MS, LATEST_REVIEW_MS = 2000, 6 * 3_600_000
MOST_URGENT = 500  # people's own requests go up to 1000
LONGEST_NODE_NAME = 200


class Suspects:
    def __init__(
        self, context: Context, voice: Voice, evidence: Evidence, judge: Judge, site: Site
    ) -> None:
        self._context, self._voice, self._site = context, voice, site
        self._evidence, self._judge, self._rows = evidence, judge, evidence.suspicions

    def review(self, name: str, at_ms: int) -> None:
        """Weighs the evidence against a node."""
        policy, suspicion = self._site.policy, self._rows.get(name)
        if suspicion is None and name not in self._evidence.on_node:
            return
        if suspicion and suspicion.state != "Tainted":
            self._rank(name, suspicion)  # it is still in service, and doing harm
        if suspicion and not self._may_lapse(name, suspicion):
            return
        conditions = self._site.conditions_against(name)
        case = self._judge.weigh(name, at_ms, policy.min_workloads, len(conditions))
        threshold, review_at_ms = policy.threshold, None
        if suspicion:
            if case.raw_score <= min(case.weight_days * LAPSE_RATIO, threshold * LAPSE_SHARE):
                self._end(name, "EvidenceGone", at_ms)
        elif on.is_exempt(self._site.nodes.get(name)):
            pass
        elif case.score >= threshold:
            self._begin(name, case, conditions, at_ms)
        elif case.raw_score >= threshold * PROMISING_SHARE:
            # Retries that keep running elsewhere strengthen the case without any event.
            now_ms = self._context.clock.now_ms
            pause_ms = (now_ms - self._evidence.on_node[name][-1].at_ms) // 2
            if pause_ms <= LATEST_REVIEW_MS:
                review_at_ms = now_ms + max(pause_ms, SOONEST_REVIEW_MS)
        self._voice.wake(f"{TIMER}/{name}", review_at_ms)

    def follow(self, name: str, *, may_adopt: bool = False) -> None:
        """Takes in what the node and its requests now show. There the cluster wins."""
        node, suspicion = self._site.nodes.get(name), self._rows.get(name)
        if suspicion and (reason := self._reason_to_clear(node, suspicion)):
            self.clear(name, reason)
        elif suspicion:
            self._note_own_writes(name, suspicion)
        elif node and may_adopt and on.is_marked(node):
            self._adopt(node)
        if node is None:
            return
        self.follow_identity(node)
        self._follow_annotation(name, on.time_on(node, names.CLEARED_AT) or 0)

    def clear(self, name: str, reason: str) -> None:
        """The node has been repaired, or a person vouches for it: its record starts afresh."""
        now_ms, was_suspect = self._context.clock.now_ms, name in self._rows.rows
        if was_suspect:
            self._end(name, reason, now_ms)
        if was_suspect or name in self._evidence.records.rows:
            self._evidence.clear(name, now_ms, was_suspect=was_suspect)

    def drop_all(self) -> None:
        for name in sorted(self._rows.rows):
            self._end(name, "Off", self._context.clock.now_ms)

    def is_forgiven(self, name: str, at_ms: int) -> bool:
        """Whether a failure at that time came before the node was made, or last cleared."""
        record, node = self._evidence.records.get(name), self._site.nodes.get(name)
        if node and at_ms < node.created_at_ms:
            return True  # pods outlast their Node, and name whichever machine comes next
        noted_ms = on.time_on(node, names.CLEARED_AT) or 0
        if noted_ms > self._context.clock.now_ms:
            noted_ms = 0
        return at_ms <= max(noted_ms, (record and record.cleared_at_ms) or 0)

    def _follow_annotation(self, name: str, cleared_at_ms: int) -> None:
        # The writer's clock may be ahead. A time more than a day away is left to a later sync.
        ahead_ms, record = (
            cleared_at_ms - self._context.clock.now_ms,
            self._evidence.records.get(name),
        )
        self._voice.wake(
            f"{CLEARING_TIMER}/{name}", cleared_at_ms if 0 < ahead_ms <= DAY_MS else None
        )
        if ahead_ms > 0 or record is None or cleared_at_ms <= (record.cleared_at_ms or 0):
            return
        suspicion, failures = self._rows.get(name), self._evidence.on_node.get(name)
        is_after_suspicion = suspicion and suspicion.since_ms <= cleared_at_ms
        if is_after_suspicion or (failures and failures[0].at_ms <= cleared_at_ms):
            self.clear(name, "ClearedByAnnotation")

    def _rank(self, name: str, suspicion: Suspicion) -> None:
        record = self._evidence.records.rows[name]
        failures = record.failed - suspicion.failed_before
        gpu_hours = record.lost_gpu_hours - suspicion.lost_gpu_hours_before
        urgency = min(round(40 * log2(1 + failures + gpu_hours)), MOST_URGENT)
        if urgency != suspicion.urgency:
            self._rows.put(name, suspicion)
            suspicion.urgency = urgency

    def _may_lapse(self, name: str, suspicion: Suspicion) -> bool:
        if suspicion.state != "Tainted":
            return True
        failures = self._evidence.on_node.get(name)
        has_its_evidence = bool(failures and failures[0].at_ms <= suspicion.since_ms + 1000)
        return has_its_evidence and not any(map(on.is_ready, self._site.requests_on(name)))

    def _begin(self, name: str, case: Case, conditions: list[str], at_ms: int) -> None:
        assert case.start
        record, ref = self._evidence.records.rows[name], self._site.ref_of(name)
        suspicion = Suspicion(
            node=ref,
            since_ms=whole_seconds(at_ms),
            from_ms=case.start.at_ms,
            failed_before=case.start.number,
            lost_gpu_hours_before=case.start.lost_gpu_hours_before,
            request_name=request_name(name, at_ms),
        )
        self._rows.put(name, suspicion)
        self._rank(name, suspicion)
        self._evidence.climate.leave_out(name)
        for vote in sorted(case.votes, key=lambda each: each.latest.number):
            wording.tell_vote(self._voice, suspicion, vote)
        wording.tell_suspicion(self._voice, suspicion, case, record, conditions)
        # Failures here no longer speak against their workloads, which may unmask another node.
        for failure in self._evidence.on_node[name]:
            self._evidence.stirred.update(failure.failed_on)

    def _end(self, name: str, reason: str, at_ms: int) -> None:
        suspicion = self._rows.rows[name]
        self._rows.drop(name)
        self._evidence.record(name, at_ms)
        self._evidence.keep_watching(name)
        message = f"Node {name} is no longer suspect: {wording.CLEARINGS[reason]}"
        self._voice.decision(suspicion.node, "clear", reason, message, cleared_at_ms=at_ms)
        if suspicion.state == "Tainted" and name in self._site.nodes:
            self._voice.notice(suspicion.node, "SuspicionCleared", message)

    def _reason_to_clear(self, node: NodeView | None, suspicion: Suspicion) -> str | None:
        if node is None:
            known = self._context.facts.nodes.get(suspicion.node.uid)
            return "NodeDeleted" if known and known.gone else None
        if suspicion.node.uid not in ("", node.uid):
            return "NodeDeleted"
        if on.is_exempt(node):
            return "Exempt"
        was_tainted = (
            suspicion.taint_seen or on.time_on(node, names.SUSPECTED_AT) == suspicion.since_ms
        )
        if was_tainted and not on.has_taint(node):
            return "TaintRemoved"
        if suspicion.request_uid and self._site.is_withdrawn(suspicion.request_uid, node.name):
            return "RequestDeleted"
        return None

    def _note_own_writes(self, name: str, suspicion: Suspicion) -> None:
        """Only what has been seen can be missed, and only while it is wanted."""
        site, node = self._site, self._site.nodes.get(name)
        if node is None:
            return
        is_ours = on.time_on(node, names.SUSPECTED_AT) == suspicion.since_ms or suspicion.taint_seen
        taint_seen = (site.acts or not site.may_write) and on.has_taint(node) and is_ours
        request_uid = suspicion.request_uid if site.files or not site.may_write else None
        for request in site.requests_on(name) if site.files else ():
            if request.name == suspicion.request_name and request.deleted_at_ms is None:
                request_uid = request.uid
                if request_uid != suspicion.request_uid:
                    wording.tell_request(self._voice, node.ref, request)
        seen = node.ref, taint_seen, request_uid
        if seen != (suspicion.node, suspicion.taint_seen, suspicion.request_uid):
            self._rows.put(name, suspicion)
            suspicion.node, suspicion.taint_seen, suspicion.request_uid = seen

    def _adopt(self, node: NodeView) -> None:
        """A taint of which the ledger knows nothing. In doubt the node goes back to work."""
        site, name, now_ms = self._site, node.name, self._context.clock.now_ms
        since_ms = on.time_on(node, names.SUSPECTED_AT)
        if not site.acts or since_ms is None or self.is_forgiven(name, since_ms):
            return
        standing = [each for each in site.requests_on(name) if each.deleted_at_ms is None]
        if not on.has_taint(node) or on.is_exempt(node) or (site.files and not standing):
            self._evidence.clear(name, now_ms, was_suspect=True)
            return
        suspicion = Suspicion(
            node=node.ref,
            since_ms=since_ms,
            from_ms=since_ms,
            request_name=standing[0].name if standing else request_name(name, since_ms),
            state="Tainted",
        )
        self._rows.put(name, suspicion)
        self._note_own_writes(name, suspicion)
        # What is left of its failures is too little to reopen the case on.
        self._evidence.clear(name, since_ms + 1000, was_suspect=False)
        message = f"Node {name} has been tainted as suspect since {format_time(since_ms)}"
        self._voice.decision(node.ref, "suspect", "FoundTainted", message, since_ms=since_ms)

    def follow_identity(self, node: NodeView) -> None:
        evidence, name, identity = self._evidence, node.name, on.identity_of(node)
        record = evidence.records.get(name)
        if identity is None or (record and record.identity == identity):
            return
        # A provider ID that arrives late names the machine that its system UUID did.
        if record and record.identity not in (None, node.system_uuid):
            if name in self._rows.rows:
                self._end(name, "NodeDeleted", self._context.clock.now_ms)
            evidence.forget(name)
        former = evidence.sole_name_of(identity)
        if former and former not in self._site.nodes and name not in evidence.records.rows:
            if former in self._rows.rows:
                self.clear(former, "NodeDeleted")
            evidence.rename(former, name)
        elif name in evidence.records.rows:
            evidence.identify(name, identity)


def request_name(node: str, since_ms: int) -> str:
    """The same for every try, so that a repeat meets the first, and new for each suspicion."""
    if len(node) > LONGEST_NODE_NAME:
        node = f"{node[:LONGEST_NODE_NAME].rstrip('.-')}-{crc32(node.encode()):08x}"
    return f"health-{node}-{since_ms // 1000}"
