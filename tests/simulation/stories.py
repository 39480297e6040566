"""What the checker knows of each Job and its pods, read from stored objects alone."""

from dataclasses import dataclass, field
from datetime import datetime

from tests.simulation import workloads as w
from tests.simulation.job_validation import indexes_in

NEVER = float("inf")


def ms(text):
    return datetime.fromisoformat(text).timestamp() * 1000


def index_of(pod):
    text = pod["metadata"]["annotations"].get(w.INDEX)
    return None if text is None else int(text)


def is_active(pod):
    return not w.has_ended(pod) and not w.is_deleted(pod)


def condition_of(pod, kind):
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})


def exit_of(pod):
    return pod["status"].get("containerStatuses", [{}])[0].get("state", {}).get("terminated", {})


def finish_ms(pod):
    ready, metadata = condition_of(pod, "Ready"), pod["metadata"]
    if exit_of(pod):
        return ms(exit_of(pod)["finishedAt"])
    if ready.get("status") == "False":
        return ms(ready["lastTransitionTime"])
    if w.is_deleted(pod):
        return ms(metadata["deletionTimestamp"]) - metadata["deletionGracePeriodSeconds"] * 1000
    return ms(metadata["creationTimestamp"])


@dataclass
class Life:
    """One pod's time with one Job."""

    pod: dict
    joined_ms: int
    adopted: bool
    left_ms: float = NEVER  # relabelled or orphaned
    gone_ms: float = NEVER
    ended_ms: float = NEVER  # while it had the finalizer
    ended_as: dict | None = None
    first_finish_ms: float = NEVER
    listed_as: str | None = None
    let_go: bool = False  # it lost the finalizer while it could still run

    @property
    def present(self):
        return self.left_ms == self.gone_ms == NEVER

    @property
    def deleted(self):
        return self.gone_ms != NEVER or w.is_deleted(self.pod)

    @property
    def surely_succeeded(self):
        return self.ended_as and w.phase_of(self.ended_as) == "Succeeded" and self.left_ms == NEVER


@dataclass
class Story:
    job: dict
    specs: list = field(default_factory=list)  # (since when, spec)
    lives: dict = field(default_factory=dict)
    deleted_ms: float = NEVER

    @property
    def spec(self):
        return self.job["spec"]

    @property
    def indexed(self):
        return self.spec.get("completionMode") == "Indexed"

    @property
    def cap(self):
        return int(self.setting("max-refunds", "0"))

    def specs_since(self, at_ms):
        ends = [since for since, _ in self.specs[1:]] + [NEVER]
        return [spec for (_, spec), end in zip(self.specs, ends, strict=True) if end >= at_ms]

    def setting(self, name, default):
        return self.job["metadata"]["annotations"].get(f"podledger.io/{name}", default)

    def delay_ms(self, failures):
        base, cap = self.setting("backoff-base", "10s"), self.setting("backoff-cap", "600s")
        return failures and min(int(base[:-1]) * 2 ** (failures - 1), int(cap[:-1])) * 1000

    def action_for(self, pod):
        disrupted = condition_of(pod, "DisruptionTarget")
        forgiven = disrupted and self.setting("forgive-disruptions", "") == "true"
        for rule in self.spec.get("podFailurePolicy", {}).get("rules", ()):
            if "onPodConditions" in rule and disrupted:
                return "Forgive" if forgiven and rule["action"] == "Ignore" else rule["action"]
            codes, code = rule.get("onExitCodes"), exit_of(pod).get("exitCode")
            named = codes and code and (code in codes["values"]) == (codes["operator"] == "In")
            if named and not forgiven:
                return rule["action"]
        return "Forgive" if forgiven else "Count"


def verdict_holds(reason, story, spec, now_ms, refunds):
    status, lives = story.job["status"], story.lives.values()
    completed, failed = (indexes_in(status.get(k)) for k in ("completedIndexes", "failedIndexes"))
    failures = [e.pod for e in lives if e.ended_as and w.phase_of(e.ended_as) != "Succeeded"]
    failures += [e.pod for e in lives if e.surely_succeeded and w.is_deleted(e.ended_as)]
    actions = [story.action_for(pod) for pod in failures]
    won = [life.pod for life in lives if w.phase_of(life.pod) == "Succeeded"]
    won_indexes = {index_of(pod) for pod in won}
    match reason:
        case "PodFailurePolicy":
            return "FailJob" in actions
        case "BackoffLimitExceeded":
            statuses = (s for e in lives for s in e.pod["status"].get("containerStatuses", ()))
            restarts = sum(each["restartCount"] for each in statuses)
            counted = sum(action not in ("Ignore", "Forgive") for action in actions)
            limit = spec["backoffLimit"]
            return counted > limit + refunds or restarts >= max(limit, 1)
        case "DeadlineExceeded":
            created_ms = ms(story.job["metadata"]["creationTimestamp"])
            started_ms = ms(status["startTime"]) if len(story.specs) == 1 else created_ms
            overdue = now_ms >= started_ms + spec.get("activeDeadlineSeconds", NEVER) * 1000
            return overdue and not spec.get("suspend")
        case "MaxFailedIndexesExceeded":
            return len(failed) > spec["maxFailedIndexes"]
        case "FailedIndexes":
            return failed and len(failed + completed) >= spec["completions"]
        case "SuccessPolicy":
            return any(
                len(won_indexes & listed) >= min(rule.get("succeededCount", NEVER), len(listed))
                for rule in spec["successPolicy"]["rules"]
                if (listed := _listed(rule, spec["completions"]))
            )
    return len(completed if story.indexed else won) >= spec.get("completions", 1)


def _listed(rule, completions):
    return {*indexes_in(rule.get("succeededIndexes", f"0-{completions}"))} & {*range(completions)}
