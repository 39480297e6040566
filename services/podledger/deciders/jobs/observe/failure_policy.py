"""What a pod's failure costs its Job: podFailurePolicy, and the forgiving of disruptions."""

from __future__ import annotations

from typing import NamedTuple

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.rows import Outcome
from podledger.model.views import FailureRule, PodView


class Judgement(NamedTuple):
    action: str  # Count, Ignore, FailIndex, FailJob or Forgive
    message: str = ""

    @property
    def outcome(self) -> Outcome:
        if self.action == "Forgive":
            return "forgiven"
        return "ignored" if self.action == "Ignore" else "failed"


def judge(job: Job, pod: PodView) -> Judgement:
    forgiven = job.policy.forgives_disruptions and _was_disrupted(pod)
    for number, rule in enumerate(job.spec.failure_rules):
        # A disrupted pod's exit code comes from the kill, so only a rule on conditions can speak.
        match = _match_conditions(rule, pod) or (not forgiven and _match_exit_codes(rule, pod))
        if match and forgiven and rule.action == "Ignore":
            break
        if match:
            return Judgement(rule.action, f"{match} matching {rule.action} rule at index {number}")
    return Judgement("Forgive" if forgiven else "Count")


def describe_failure(pod: PodView) -> str:
    if pod.disruption:
        return f"pod {pod.name} was disrupted ({pod.disruption.reason})"
    for container in pod.containers:
        if container.exit_code:
            return f"pod {pod.name} exited with code {container.exit_code}"
    if pod.phase != "Failed":
        return f"pod {pod.name} was deleted"
    return f"pod {pod.name} failed" + (f" ({pod.reason})" if pod.reason else "")


def _was_disrupted(pod: PodView) -> bool:
    # Not the reason Evicted alone: the kubelet gives that to a pod over its own storage limit too.
    return pod.disruption is not None or pod.reason == "NodeLost"


def _match_exit_codes(rule: FailureRule, pod: PodView) -> str | None:
    if rule.operator not in ("In", "NotIn"):
        return None
    for container in pod.containers:
        code = container.exit_code
        named = rule.container in (None, container.name)
        if code and named and (code in rule.exit_codes) == (rule.operator == "In"):
            return (
                f"Container {container.name} for pod {pod.namespace}/{pod.name} "
                f"failed with exit code {code}"
            )
    return None


def _match_conditions(rule: FailureRule, pod: PodView) -> str | None:
    for kind, status in pod.conditions.items():
        if (kind, status) in rule.conditions:
            return f"Pod {pod.namespace}/{pod.name} has condition {kind}"
    return None
