"""Requests about a Job's pods."""

from __future__ import annotations

import orjson

from podledger.connector.actions.jobs import managed_job
from podledger.connector.actions.pod_manifest import owner_reference, pod_manifest
from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.kinds import POD, path_of
from podledger.model import names
from podledger.model.commands import ChangePod, CreatePod
from podledger.model.convert.metadata import Json
from podledger.model.events import Result
from podledger.model.views import Ref

STRATEGIC_PATCH = "application/strategic-merge-patch+json"
ADOPTED_SERIAL = "0"


async def create(sender: Sender, create: CreatePod) -> Result:
    job = managed_job(sender)
    template = sender.watcher.templates.get(job.uid)
    if template is None or job.spec.suspend or job.deleted_at_ms is not None:
        raise NotSent("the Job wants no more pods")
    manifest = pod_manifest(job.ref, orjson.loads(template), create)
    response = await sender.send("POST", POD.path(job.namespace), manifest)
    if response.ok:
        return sender.done("Pod", response)
    # A busy quota answers 409 too, with the reason Conflict.
    if response.body.get("reason") != "AlreadyExists":
        return sender.failed(response)
    existing = await sender.read(Ref("Pod", job.namespace, create.name, ""), refusal="Conflict")
    return existing if existing.view else sender.unknown("the name was taken a moment ago")


async def change(sender: Sender, change: ChangePod) -> Result:
    identity: Json = {"uid": change.pod.uid}
    if change.version is not None:
        identity["resourceVersion"] = str(change.version)
    if change.change == "delete":
        managed_job(sender)
        response = await sender.send("DELETE", path_of(change.pod), {"preconditions": identity})
        return await sender.conclude(response, change.pod)
    if change.change == "adopt":
        await _require_living_job(sender)
    patch = {"metadata": identity | _metadata_patch(sender, change)}
    response = await sender.send("PATCH", path_of(change.pod), patch, STRATEGIC_PATCH)
    return await sender.conclude(response, change.pod)


def _metadata_patch(sender: Sender, change: ChangePod) -> Json:
    job = sender.command.subject
    if change.change == "adopt":
        patch: Json = {
            "ownerReferences": [owner_reference(job)],
            "finalizers": [names.TRACKING_FINALIZER],
        }
        pod = sender.watcher.views.get(change.pod.uid)
        if pod is None or pod.kind != "Pod" or pod.serial is None:
            patch["annotations"] = {names.SERIAL: ADOPTED_SERIAL}
        return patch
    patch = {"$deleteFromPrimitiveList/finalizers": [names.TRACKING_FINALIZER]}
    if change.change == "disown":
        patch["ownerReferences"] = [{"$patch": "delete", "uid": job.uid}]
    return patch


async def _require_living_job(sender: Sender) -> None:
    """Pods orphaned by a deletion can be seen before it is, and adopted they would be collected."""
    job = managed_job(sender).ref
    response = await sender.send("GET", path_of(job))
    metadata = response.body.get("metadata") or {}
    if not response.ok or metadata.get("uid") != job.uid or metadata.get("deletionTimestamp"):
        raise NotSent("the Job could not be confirmed to exist")
