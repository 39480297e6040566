"""Keeps each node's failures, and beside each what the same workload did on other nodes."""

from __future__ import annotations

from collections.abc import Sequence

from podledger.deciders.frame.context import Context
from podledger.deciders.health.climate import OPENING, Climate
from podledger.deciders.health.expiry import Expiry
from podledger.deciders.health.odds import Elsewhere, failure_chance
from podledger.deciders.health.outcomes import Outcome
from podledger.deciders.health.rows import Failure, Record, Suspicion, Workload
from podledger.model.durations import UNIT_MS, to_ms

DAY_MS = UNIT_MS["d"]
WORKLOAD_LIFE_MS = 25 * UNIT_MS["h"]  # so that a daily CronJob is remembered
MOST_FAILURES, MOST_OF_A_WORKLOAD = 32, 4  # on one node
MOST_RECENT, MOST_RECENT_FAILURES_ON_A_NODE = 8, 3
MOST_LATER, MOST_OPEN = 8, 16
BROKEN_ON_NODES = 3  # a workload that fails on so many others says nothing of this one
FORGIVING_SUCCESSES = 40  # after so many, a failure's part in any score is next to nothing

# The false-alarm rate is per day of credit, so each of these buys speed with false alarms.
SPENT_SHARE = 1 / 3
NEW_NODE_DAYS, REPAIRED_NODE_DAYS = 3.0, 30.0
RELAPSE_MS, RELAPSE_FACTOR = 7 * DAY_MS, 5


class Evidence:
    def __init__(self, context: Context) -> None:
        self._context, store = context, context.store
        self.records = store.table("health.node", Record)
        self.failures = store.table("health.failure", Failure)
        self.workloads = store.table("health.workload", Workload)
        self.suspicions = store.table("health.suspicion", Suspicion)
        self.climate = Climate(store)
        self.on_node: dict[str, list[Failure]] = {}  # oldest first
        self.stirred: set[str] = set()  # nodes whose case may have changed, within one event
        self._by_identity: dict[str, set[str]] = {}
        self._old_records = Expiry(self.records, self._record_expiry_ms)
        self._old_failures = Expiry(self.failures, lambda row: row.at_ms + self.memory_ms)
        self._old_workloads = Expiry(self.workloads, lambda row: row.last_ms + WORKLOAD_LIFE_MS)

    @property
    def memory_ms(self) -> int:
        return to_ms(self._context.terms.policy.health.memory)

    def rebuild(self) -> None:
        self.on_node, self._by_identity = {}, {}
        for failure in sorted(self.failures.rows.values(), key=lambda each: each.number):
            self.on_node.setdefault(failure.node, []).append(failure)
        for name, record in self.records.rows.items():
            if record.identity:
                self._by_identity.setdefault(record.identity, set()).add(name)
        for expiry in (self._old_records, self._old_failures, self._old_workloads):
            expiry.rebuild()

    def erase(self) -> None:
        tables = self.records, self.failures, self.workloads, self.suspicions
        for table in (*tables, self.climate.habits, self.climate.weather):
            for key in list(table.rows):
                table.drop(key)
        self.rebuild()

    def expire(self, now_ms: int) -> None:
        for key in self._old_workloads.due(now_ms):
            self.workloads.drop(key)
        for key in self._old_failures.due(now_ms):
            failure = self.failures.rows[key]
            if not self.is_tainted(failure.node):  # nothing can run there to outweigh it
                self._drop(failure)
                self.stirred.add(failure.node)
        for name in self._old_records.due(now_ms):
            if name not in self.suspicions.rows:
                self.forget(name)

    def is_tainted(self, node: str) -> bool:
        suspicion = self.suspicions.get(node)
        return suspicion is not None and suspicion.state == "Tainted"

    def record(self, node: str, at_ms: int) -> Record:
        """To be changed. Its credit is brought up to that time."""
        record = self.records.get(node) or Record(at_ms, NEW_NODE_DAYS)
        is_new = node not in self.records.rows
        self.records.put(node, record)
        if is_new:
            self._old_records.watch(node)
        if at_ms > record.last_ms:
            repaired_ms = record.repaired_at_ms
            is_fragile = repaired_ms is not None and at_ms - repaired_ms < RELAPSE_MS
            passed_days = min(at_ms - record.last_ms, self.memory_ms) / DAY_MS
            record.credit_days += passed_days * (RELAPSE_FACTOR if is_fragile else 1)
            record.last_ms = at_ms
        return record

    def workload(self, key: str, at_ms: int) -> Workload:
        """To be changed."""
        workload = self.workloads.get(key) or Workload(at_ms)
        is_new = key not in self.workloads.rows
        self.workloads.put(key, workload)
        if is_new:
            self._old_workloads.watch(key)
        workload.last_ms = max(workload.last_ms, at_ms)
        return workload

    def succeed(self, outcome: Outcome, *, is_news_of_workload: bool = True) -> None:
        node = outcome.node
        # A pod that was under way before the taint says little about those that die at the start.
        if not self.is_tainted(node):
            record = self.record(node, outcome.at_ms)
            record.credit_days *= 1 - SPENT_SHARE
            record.succeeded += 1
            record.gpu_succeeded += bool(outcome.gpus)
            self._forgive(node, record)
            if node in self.suspicions.rows:
                self.stirred.add(node)
        if is_news_of_workload:
            self._tell_workload(outcome, (node,), failed=False)

    def fail(self, outcomes: Sequence[Outcome], share: float = 1.0) -> None:
        """One failure of one workload, laid on each of these nodes."""
        first, nodes = outcomes[0], [each.node for each in outcomes]
        workload = self.workload(first.workload, first.at_ms)
        keys = [self._add(each, workload, share) for each in outcomes]
        self._tell_workload(first, nodes, failed=True)
        workload.open_failures = [*workload.open_failures, *filter(None, keys)][-MOST_OPEN:]

    def clear(self, node: str, at_ms: int, *, was_suspect: bool) -> None:
        for failure in list(self.on_node.get(node, ())):
            self._drop(failure)
        record = self.record(node, at_ms)
        record.cleared_at_ms = at_ms
        if was_suspect:
            record.repaired_at_ms = at_ms
            record.credit_days = max(record.credit_days, REPAIRED_NODE_DAYS)

    def keep_watching(self, node: str) -> None:
        """Its rows were spared while it was suspect, and may now expire."""
        self._old_records.watch(node)
        for failure in self.on_node.get(node, ()):
            self._old_failures.watch(_key_of(failure))

    def forget(self, node: str) -> None:
        for failure in list(self.on_node.get(node, ())):
            self._drop(failure)
        if node in self.records.rows:
            self.identify(node, None)
            self.records.drop(node)

    def identify(self, node: str, identity: str | None) -> None:
        record = self.records.rows[node]
        if record.identity:
            self._by_identity[record.identity].discard(node)
            if not self._by_identity[record.identity]:
                del self._by_identity[record.identity]
        self.records.put(node, record)
        record.identity = identity
        if identity:
            self._by_identity.setdefault(identity, set()).add(node)

    def sole_name_of(self, identity: str) -> str | None:
        """Cloned machines can share a system UUID, which then identifies none of them."""
        names = self._by_identity.get(identity, ())
        return next(iter(names)) if len(names) == 1 else None

    def rename(self, old: str, new: str) -> None:
        record, failures = self.records.rows[old], list(self.on_node.get(old, ()))
        identity = record.identity
        self.forget(old)
        self.records.put(new, record)
        self._old_records.watch(new)
        self.identify(new, identity)
        for failure in failures:
            failure.node = new
            self._put(failure)

    def _add(self, outcome: Outcome, workload: Workload, share: float) -> str | None:
        node, ran_ms = outcome.node, max(outcome.at_ms - outcome.started_at_ms, 0)
        record = self.record(node, outcome.at_ms)
        others = [each for each in workload.recent if each[0] != node]
        failure = Failure(
            node=node,
            number=record.failed,
            workload=outcome.workload,
            owner=outcome.owner,
            pod=outcome.pod,
            at_ms=outcome.at_ms,
            ran_ms=ran_ms,
            gpus=bool(outcome.gpus),
            rejected=outcome.rejected,
            share=share,
            weight_days=record.credit_days * SPENT_SHARE,
            outage=self.climate.outage_beside(node),
            succeeded_before=record.succeeded,
            gpu_succeeded_before=record.gpu_succeeded,
            lost_gpu_hours_before=record.lost_gpu_hours,
            failed_on=sorted({name for name, failed in others if failed}),
            succeeded_elsewhere=sum(not failed for _, failed in others),
        )
        record.failed += 1
        record.lost_gpu_hours += outcome.gpus * ran_ms / UNIT_MS["h"]
        if self._says_nothing(failure):
            return None
        record.credit_days *= 1 - SPENT_SHARE
        kept = self.on_node.get(node, [])
        alike = [each for each in kept if each.workload == outcome.workload]
        if len(alike) >= MOST_OF_A_WORKLOAD:
            self._drop(alike[1])  # the first marks where the fault may have begun
        elif len(kept) >= MOST_FAILURES and self.is_tainted(node):
            self._drop(kept[-1])  # what made the case stays
        elif len(kept) >= MOST_FAILURES:
            self._drop(kept[0])
        return self._put(failure)

    def _tell_workload(self, outcome: Outcome, nodes: Sequence[str], *, failed: bool) -> None:
        workload, node = self.workload(outcome.workload, outcome.at_ms), nodes[0]
        self._revise(workload, nodes, failed=failed)
        if node in self.suspicions.rows:
            return
        recent = workload.recent
        failures = sum(each[1] for each in recent)
        chance = failure_chance(self.climate.prior, Elsewhere(failures, len(recent) - failures))
        self.climate.note(node, outcome.workload if failed else None, chance)
        if sum(before := workload.opening) < OPENING:
            workload.opening = before[0] + failed, before[1] + (not failed)
            self.climate.learn(before, workload.opening)
        # A node that fails pods quickly must not crowd out what the others show.
        if not failed or recent.count((node, True)) < MOST_RECENT_FAILURES_ON_A_NODE:
            workload.recent = [*recent[1 - MOST_RECENT :], (node, failed)]

    def _revise(self, workload: Workload, nodes: Sequence[str], *, failed: bool) -> None:
        still_open = []
        for key in workload.open_failures:
            failure = self.failures.get(key)
            if failure is None:
                continue
            if failure.node not in nodes and not (failed and nodes[0] in failure.failed_on):
                self.failures.put(key, failure)
                if not failed or failure.node in self.suspicions.rows:
                    self.stirred.add(failure.node)
                failure.later_outcomes += 1
                if failed:
                    failure.failed_on.append(nodes[0])
                else:
                    failure.succeeded_elsewhere += 1
            if self._says_nothing(failure):
                self._drop(failure)
            elif failure.later_outcomes < MOST_LATER:
                still_open.append(key)
        workload.open_failures = still_open

    def _says_nothing(self, failure: Failure) -> bool:
        """Broken workloads would otherwise crowd out the evidence. A suspect keeps all of its."""
        suspects = self.suspicions.rows
        others = sum(node not in suspects for node in failure.failed_on)
        return others >= BROKEN_ON_NODES and failure.node not in suspects

    def _forgive(self, node: str, record: Record) -> None:
        while kept := self.on_node.get(node):
            oldest = kept[0]
            if oldest.gpus:
                since = record.gpu_succeeded - oldest.gpu_succeeded_before
            else:
                since = record.succeeded - oldest.succeeded_before
            if since < FORGIVING_SUCCESSES:
                return
            self._drop(oldest)
            self.stirred.add(node)

    def _put(self, failure: Failure) -> str:
        key = _key_of(failure)
        self.failures.put(key, failure)
        self._old_failures.watch(key)
        self.on_node.setdefault(failure.node, []).append(failure)
        self.stirred.add(failure.node)
        return key

    def _drop(self, failure: Failure) -> None:
        self.failures.drop(_key_of(failure))
        rest = [each for each in self.on_node.pop(failure.node) if each is not failure]
        if rest:
            self.on_node[failure.node] = rest

    def _record_expiry_ms(self, record: Record) -> int:
        return record.last_ms + max(self.memory_ms, RELAPSE_MS)


def _key_of(failure: Failure) -> str:
    """With the time, since numbers begin again for a new machine under an old name."""
    return f"{failure.node}/{failure.number}/{failure.at_ms}"
