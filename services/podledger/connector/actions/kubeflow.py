"""Requests about Kubeflow's training jobs."""

from __future__ import annotations

from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.kinds import path_of
from podledger.connector.kube.client import MERGE_PATCH
from podledger.model import names
from podledger.model.commands import SuspendTrainingJob
from podledger.model.events import Result
from podledger.model.views import TrainingJobView


async def suspend(sender: Sender, action: SuspendTrainingJob) -> Result:
    """One write suspends and marks the job, so no later resume can be mistaken for a failure."""
    job = sender.watcher.views.get(sender.command.subject.uid)
    if not isinstance(job, TrainingJobView):
        raise NotSent("the training job is gone")
    patch = {
        "metadata": {
            "uid": job.uid,
            "resourceVersion": str(action.version),
            "annotations": {names.SUSPENDED: action.why},
        },
        "spec": {"runPolicy": {"suspend": True}},
    }
    response = await sender.send("PATCH", path_of(job.ref), patch, MERGE_PATCH)
    return await sender.conclude(response, job.ref)
