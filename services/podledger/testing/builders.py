"""Manifests with just enough in them for the API server to accept."""

from collections.abc import Mapping

from podledger.model.names import MANAGED_BY
from podledger.testing.api import Json


def job(
    name: str,
    managed: bool = True,
    pod: Json | None = None,
    annotations: Mapping[str, str] | None = None,
    **spec: object,
) -> Json:
    """A Job for podledger, or if not `managed` for the stock controller.

    `spec` takes a Job's own fields, and `pod` those of its pods' spec:

        job("nightly", backoffLimit=2, pod={"restartPolicy": "OnFailure"})
    """
    pod_spec = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, **({"annotations": dict(annotations)} if annotations else {})},
        "spec": {
            **({"managedBy": MANAGED_BY} if managed else {}),
            "template": {"spec": pod_spec | (pod or {})},
            **spec,
        },
    }
