"""The parts of a Job that rules read, found once."""

from __future__ import annotations

from typing import Any

from podledger.lint.fields import Field


class Job:
    """A Job, or the template in a CronJob. Paths start at the object that the user wrote."""

    def __init__(self, manifest: dict[str, Any]) -> None:
        root = Field(manifest)
        self.is_template = root["kind"].text() == "CronJob"
        job = root["spec"]["jobTemplate"] if self.is_template else root
        self.outer_metadata = root["metadata"]
        self.metadata = job["metadata"]
        self.spec = job["spec"]
        self.pod_annotations = self.spec["template"]["metadata"]["annotations"]
        self.pod = self.spec["template"]["spec"]
        self.containers = [*self.pod["initContainers"], *self.pod["containers"]]
