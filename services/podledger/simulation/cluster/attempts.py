"""What becomes of a Job's pods once they run: work, bugs and faults."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from podledger.simulation.arrivals import PlannedJob
from podledger.simulation.chance import roll, span_ms
from podledger.simulation.cluster.faults import Faults
from podledger.simulation.cluster.pods import Pod, Pods
from podledger.simulation.cluster.server import Server
from podledger.simulation.record import FaultRecord, Record

SLOWEST_PEER_S = 30  # to notice that a member of its gang has gone
OOM_EXIT = 137


@dataclass(slots=True, eq=False)
class Work:
    """One Job's side of things. A gang is one unit; otherwise each index is."""

    planned: PlannedJob
    attempts: Attempts
    ready_after_ms: int = 0
    pods: dict[str, Pod] = field(default_factory=dict)
    gathering: dict[int, Pod] = field(default_factory=dict)
    tries: Counter[int] = field(default_factory=Counter)  # by unit
    bug_failures: Counter[int] = field(default_factory=Counter)
    was_hurt: bool = False  # by a fault

    def started(self, pod: Pod) -> None:
        self.attempts.join(self, pod)

    def ended(self, pod: Pod) -> None:
        """The engine sees it."""

    def leaving(self, pod: Pod) -> None:
        self.attempts.abandon(self, pod)

    def gone(self, pod: Pod) -> None:
        del self.pods[pod.view.uid]


@dataclass(slots=True, eq=False)
class Attempt:
    work: Work
    unit: int
    pods: list[Pod]
    began_at_ms: int
    ends_at_ms: int
    key: tuple[object, ...]  # of its draws
    culprit: Pod | None = None  # the first to fail
    fault: FaultRecord | None = None
    is_over: bool = False


class Attempts:
    def __init__(self, server: Server, pods: Pods, faults: Faults, seed: int, record: Record):
        self._server, self._pods, self._faults = server, pods, faults
        self._seed, self._record = seed, record
        self._by_node: defaultdict[str, dict[Pod, Attempt]] = defaultdict(dict)
        self.on_end: Callable[[str, bool], object] = lambda node, has_failed: None

    def join(self, work: Work, pod: Pod) -> None:
        index = pod.view.index or 0
        if not work.planned.workload.gang:
            self._begin(work, index, [pod])
            return
        work.gathering[index] = pod
        if len(work.gathering) == work.planned.pods:
            members, work.gathering = work.gathering, {}
            self._begin(work, 0, [members[index] for index in sorted(members)])

    def abandon(self, work: Work, pod: Pod) -> None:
        if work.gathering.get(pod.view.index or 0) is pod:
            del work.gathering[pod.view.index or 0]
        elif attempt := self._by_node[_node(pod)].get(pod):
            self._close(attempt)
            self._fail_peers(attempt, pod)

    def strike(self, fault: FaultRecord) -> None:
        """A fault begins, and meets the pods that already run there."""
        self._faults.begin(fault)
        for pod, attempt in self._by_node[fault.fault.node].items():
            if self._expose(attempt, pod, fault):
                self._server.at(attempt.ends_at_ms, self._end, attempt)

    def is_doomed(self, work: Work) -> bool:
        """Whether its bug alone would have used up its retries."""
        planned, failures = work.planned, 0
        retries = planned.workload.retries
        for unit in range(1 if planned.workload.gang else planned.pods):
            streak = 0
            while failures <= retries and self._bug_strikes(planned, unit, streak):
                streak, failures = streak + 1, failures + 1
        return failures > retries

    def _bug_strikes(self, planned: PlannedJob, unit: int, earlier: int) -> bool:
        """An attempt that something else cut short uses up no draw, so policies fare alike."""
        chance = planned.bug_chance
        return chance > 0 and roll(self._seed, planned.name, unit, "bug", earlier) < chance

    def _begin(self, work: Work, unit: int, pods: list[Pod]) -> None:
        planned, now_ms = work.planned, self._server.now_ms
        work.tries[unit] += 1
        key = self._seed, planned.name, unit, work.tries[unit]
        attempt = Attempt(work, unit, pods, now_ms, now_ms + planned.runs_for_ms, key)
        if self._bug_strikes(planned, unit, work.bug_failures[unit]):
            attempt.culprit = pods[int(roll(*key, "culprit") * len(pods))]
            attempt.ends_at_ms = now_ms + self._bug_after_ms(planned, key)
        for pod in pods:
            self._by_node[_node(pod)][pod] = attempt
            for fault in self._faults.on(_node(pod)):
                self._expose(attempt, pod, fault, is_starting=True)
        self._server.at(attempt.ends_at_ms, self._end, attempt)

    def _bug_after_ms(self, planned: PlannedJob, key: tuple[object, ...]) -> int:
        """A bug that always strikes does so at about the same point; a flaky one, anywhere."""
        assert planned.bug
        draw = roll(*key, "when")
        if planned.bug_chance < 1:
            return min(span_ms(planned.bug.after, draw), planned.runs_for_ms)
        usual_ms = span_ms(planned.bug.after, roll(self._seed, planned.name, "when"))
        return round(min(usual_ms, planned.runs_for_ms) * (0.8 + 0.4 * draw) / 1000) * 1000

    def _expose(
        self, attempt: Attempt, pod: Pod, record: FaultRecord, *, is_starting: bool = False
    ) -> bool:
        """Whether the fault is now what will end the attempt."""
        fault, planned = record.fault, attempt.work.planned
        record.touched.add(planned.name)
        key = *attempt.key, pod.view.index, fault.began_at_ms
        if roll(*key, "fault") >= fault.fails:
            return False
        after_ms = span_ms(fault.after, roll(*key, "when"))
        at_ms = self._server.now_ms + (
            min(after_ms, planned.runs_for_ms) if is_starting else after_ms
        )
        if at_ms > attempt.ends_at_ms or at_ms >= fault.ended_at_ms:
            return False
        attempt.ends_at_ms, attempt.culprit, attempt.fault = at_ms, pod, record
        return True

    def _end(self, attempt: Attempt) -> None:
        if attempt.is_over:
            return
        self._close(attempt)
        work, culprit = attempt.work, attempt.culprit
        if culprit is None:
            for pod in attempt.pods:
                self._exit(pod, 0, "Completed")
            return
        is_out_of_memory = False
        if attempt.fault:
            work.was_hurt = True
            attempt.fault.hurt.add(work.planned.name)
            attempt.fault.pods_failed += 1
            gpus = sum(pod.view.gpus or 0 for pod in attempt.pods)
            self._record.lost_gpu_ms += gpus * (self._server.now_ms - attempt.began_at_ms)
        else:
            work.bug_failures[attempt.unit] += 1
            is_out_of_memory = bool(work.planned.bug and work.planned.bug.out_of_memory)
        self._exit(culprit, *((OOM_EXIT, "OOMKilled") if is_out_of_memory else (1, "Error")))
        self._fail_peers(attempt, culprit)

    def _fail_peers(self, attempt: Attempt, first: Pod) -> None:
        for pod in attempt.pods:
            if pod is not first:
                delay_s = int(roll(*attempt.key, pod.view.index, "peer") * (SLOWEST_PEER_S + 1))
                self._server.after(delay_s * 1000, self._exit, pod, 1, "Error")

    def _close(self, attempt: Attempt) -> None:
        attempt.is_over = True
        for pod in attempt.pods:
            del self._by_node[_node(pod)][pod]

    def _exit(self, pod: Pod, exit_code: int, reason: str) -> None:
        if pod.view.deleted_at_ms is None:
            self._pods.finish(pod, exit_code, reason)
            self.on_end(_node(pod), exit_code != 0)


def _node(pod: Pod) -> str:
    return pod.view.node or ""
