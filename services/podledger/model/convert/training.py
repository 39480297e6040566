"""A Kubeflow training job's view. The operator applies its defaults in memory, and so do we."""

from __future__ import annotations

from pydantic import TypeAdapter

from podledger.model import names
from podledger.model.convert.metadata import Json, common_fields
from podledger.model.views import TrainingJobView, TrainingKind

# The field that holds the replica specs, and their default restart policy.
REPLICAS: dict[TrainingKind, tuple[str, str]] = {
    "TFJob": ("tfReplicaSpecs", "Never"),
    "PyTorchJob": ("pytorchReplicaSpecs", "OnFailure"),
    "XGBoostJob": ("xgbReplicaSpecs", "Never"),
    "PaddleJob": ("paddleReplicaSpecs", "OnFailure"),
    "MPIJob": ("mpiReplicaSpecs", "Never"),
    "JAXJob": ("jaxReplicaSpecs", "Never"),
}
_RESTARTING = ("OnFailure", "Always", "ExitCode")
_validate = TypeAdapter(TrainingJobView).validator.validate_python


def training_job_view(kind: TrainingKind, job: Json) -> TrainingJobView:
    metadata, spec, status = job["metadata"], job.get("spec") or {}, job.get("status") or {}
    replicas_field, default_policy = REPLICAS[kind]
    run_policy = spec.get("runPolicy") or {}
    fields = common_fields(metadata)
    fields["kind"] = kind
    fields["backoff_limit"] = run_policy.get("backoffLimit")
    fields["suspend"] = run_policy.get("suspend") or False
    fields["restarting_roles"] = sorted(
        role.lower()
        for role, replica in (spec.get(replicas_field) or {}).items()
        if ((replica or {}).get("restartPolicy") or default_policy) in _RESTARTING
    )
    fields["finished"] = any(
        condition.get("type") in ("Succeeded", "Failed") and condition.get("status") == "True"
        for condition in status.get("conditions") or ()
    )
    fields["suspended_by_us"] = names.SUSPENDED in (metadata.get("annotations") or ())
    view: TrainingJobView = _validate(fields)
    return view
