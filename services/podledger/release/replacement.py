"""A manifest that runs the same Job under the stock controller, and how to swap it in."""

from __future__ import annotations

import json
import shlex
from collections.abc import Collection, Sequence

from podledger.manifests import filled, manifest_text
from podledger.model.names import NEXT_ATTEMPT, REFUNDS
from podledger.release.progress import Progress
from podledger.release.survey import Json, controller_of, true_conditions
from podledger.terminal import printable

MOST_PODS_NAMED = 5
STOCK_SCHEDULER = "default-scheduler"
GENERATED_LABELS = {
    f"{prefix}{name}"
    for prefix in ("", "batch.kubernetes.io/")
    for name in ("controller-uid", "job-name")
}
# The second is a copy of the old manifest, managedBy included.
STALE_ANNOTATIONS = {NEXT_ATTEMPT, REFUNDS, "kubectl.kubernetes.io/last-applied-configuration"}


def why_not_replaced(job: Json) -> str | None:
    """A replacement for these would start work that has been called off or is done."""
    if "deletionTimestamp" in job["metadata"]:
        return "it is being deleted"
    if "SuccessCriteriaMet" in true_conditions(job):
        return "it has succeeded, and only waits for its pods to end"
    if "FailureTarget" in true_conditions(job):
        return "it has failed, and only waits for its pods to end"
    return None


def replacement_text(job: Json, progress: Progress, kubectl: Sequence[str]) -> str:
    """One YAML document. `kubectl` is the command that reaches this cluster."""
    comments = "".join(f"# {printable(line)}\n" for line in _advice(job, progress, kubectl))
    return f"---\n{comments}{manifest_text(_manifest(job))}"


def command_on(kubectl: Sequence[str], verb: str, kind: str, subject: Json, *flags: str) -> str:
    metadata = subject["metadata"]
    return shlex.join([*kubectl, "-n", metadata["namespace"], verb, kind, metadata["name"], *flags])


def full_name(subject: Json) -> str:
    return f"{subject['metadata']['namespace']}/{subject['metadata']['name']}"


def _manifest(job: Json) -> Json:
    is_manual = job["spec"].get("manualSelector")
    generated = set() if is_manual else GENERATED_LABELS
    spec = _without(job["spec"], {"managedBy"} if is_manual else {"managedBy", "selector"})
    template = _without(spec["template"].get("metadata", {}), {"creationTimestamp"})
    template["labels"] = _without(template.get("labels", {}), generated)
    spec["template"] = filled({"metadata": filled(template), "spec": spec["template"]["spec"]})
    old = job["metadata"]
    metadata = {
        "name": old["name"],
        "namespace": old["namespace"],
        "labels": _without(old.get("labels", {}), generated),
        "annotations": _without(old.get("annotations", {}), STALE_ANNOTATIONS),
        "ownerReferences": old.get("ownerReferences"),
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": filled(metadata), "spec": spec}


def _without(fields: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def _advice(job: Json, progress: Progress, kubectl: Sequence[str]) -> list[str]:
    lines = [
        f"Job {full_name(job)}, for the stock controller. Created as it is, it starts from zero.",
        f"Progress that would be lost: {progress}.",
    ]
    if progress.completed_indexes:
        lines.append(f"Completed indexes: {progress.completed_indexes}")
    if failed_indexes := job.get("status", {}).get("failedIndexes"):
        lines.append(f"Failed indexes, which will be tried again: {failed_indexes}")
    if progress.running:
        more = len(progress.running) - MOST_PODS_NAMED
        named = ", ".join(progress.running[:MOST_PODS_NAMED])
        lines.append(f"Running pods: {named}" + (f" and {more} more" if more > 0 else ""))
    if owner := controller_of(job):
        lines.append(f"Its owner, {owner['kind']} {owner['name']}, may make a new Job by itself.")
    scheduler = job["spec"]["template"]["spec"].get("schedulerName") or STOCK_SCHEDULER
    if scheduler != STOCK_SCHEDULER:
        lines.append(f"If podledger is its scheduler, {scheduler}, remove schedulerName below.")
    lines.append("To swap it in without running anything twice, with podledger stopped:")
    steps = _steps(job, progress, kubectl)
    return lines + [f"  {number}. {step}" for number, step in enumerate(steps, start=1)]


def _steps(job: Json, progress: Progress, kubectl: Sequence[str]) -> list[str]:
    steps = []
    if progress.running:
        steps.append("Let the running pods end, then run podledger release again for new figures.")
    steps.append(command_on(kubectl, "delete", "job", job, "--cascade=foreground"))
    if not progress.succeeded:
        return [*steps, "Create the Job below."]
    status = {"succeeded": progress.succeeded, "completedIndexes": progress.completed_indexes}

    def patch(change: Json, *flags: str) -> str:
        text = json.dumps(change, separators=(",", ":"))
        return command_on(kubectl, "patch", "job", job, *flags, "--type=merge", "-p", text)

    steps += [
        "Create the Job below with suspend: true, so that it can be told what is done.",
        patch({"status": filled(status)}, "--subresource=status"),
    ]
    if not job["spec"].get("suspend"):
        steps.append(patch({"spec": {"suspend": False}}))
    return steps
