"""How far a Job has come, with what its pods did after podledger last wrote its status."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from podledger.release.survey import Json, Pod


@dataclass(frozen=True)
class Progress:
    completions: int | None
    succeeded: int
    failed: int
    completed_indexes: str
    running: list[str]

    @classmethod
    def of(cls, job: Json, pods: list[Pod]) -> Progress:
        status, completions = job.get("status", {}), job["spec"].get("completions")
        if job["spec"].get("completionMode") == "Indexed":
            done = [pod.index for pod in pods if pod.phase == "Succeeded" and pod.index.isdecimal()]
            runs = _merge([*status.get("completedIndexes", "").split(","), *done], completions)
            succeeded = sum(last - first + 1 for first, last in runs)
        else:
            runs, succeeded = [], _count(status, pods, "Succeeded")
        return cls(
            completions=completions,
            succeeded=succeeded,
            failed=_count(status, pods, "Failed"),
            completed_indexes=",".join(f"{a}-{b}" if a < b else str(a) for a, b in runs),
            running=[pod.name for pod in pods if pod.phase not in ("Succeeded", "Failed")],
        )

    def __str__(self) -> str:
        of = "" if self.completions is None else f" of {self.completions}"
        return f"{self.succeeded}{of} succeeded, {self.failed} failed, {len(self.running)} running"


def _count(status: Json, pods: list[Pod], phase: str) -> int:
    ended = [pod for pod in pods if pod.phase == phase]
    uncounted = set(status.get("uncountedTerminatedPods", {}).get(phase.lower()) or ())
    uncounted.update(pod.uid for pod in ended if pod.is_tracked)
    # After an earlier release, pods that were never counted have no finalizer to show it.
    return max(int(status.get(phase.lower(), 0)) + len(uncounted), len(ended))


def _merge(parts: Iterable[str], completions: int) -> list[tuple[int, int]]:
    """Texts such as "3" and "5-9" as ascending runs that do not touch, below `completions`."""
    runs: list[tuple[int, int]] = []
    ends = (part.split("-") for part in parts if part)
    for first, last in sorted((int(end[0]), min(int(end[-1]), completions - 1)) for end in ends):
        if first > last:
            continue
        if runs and first <= runs[-1][1] + 1:
            runs[-1] = runs[-1][0], max(last, runs[-1][1])
        else:
            runs.append((first, last))
    return runs
