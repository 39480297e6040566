"""Writes small audit logs, in the API server's own shape, for the judge's tests."""

import copy
import json
from datetime import UTC, datetime

from tests.chaos import judge, manifests
from tests.chaos.judge.audit import CENSUS_USER, History
from tests.chaos.judge.jobs import FINALIZER, INDEX
from tests.chaos.judge.writers import COUNTED

US, STANDBY = "podledger:instance-1", "podledger:instance-2"


def conditions(kind, reason=None, status="True"):
    return {"conditions": [{"type": kind, "status": status, "reason": reason or kind}]}


class Log:
    """Objects go by name. Each request takes a second, and a second passes between two."""

    def __init__(self):
        self.records, self.objects, self.now_s = [], {}, 0
        lease = {"apiVersion": "v1", "kind": "Lease", "metadata": {"name": "podledger"}}
        self.create(lease, US)
        for manifest in manifests.furniture():
            self.create(manifest)

    def create(self, manifest, user="admin"):
        state, name = copy.deepcopy(manifest), manifest["metadata"]["name"]
        state["metadata"]["uid"] = f"{state['kind']}-{name}"
        self.objects[name] = {"status": {}} | state
        self._record(name, user, "create")

    def change(self, name, user=US, **parts):
        for part, fields in parts.items():
            self.objects[name].setdefault(part, {}).update(fields)
        self._record(name, user, "patch")

    def delete(self, name, user="admin"):
        self.objects[name]["metadata"]["deletionTimestamp"] = "now"
        self._record(name, user, "delete")

    def bind(self, pod, node):
        self.objects[pod]["spec"]["nodeName"] = node
        self._record(pod, US, "create", "binding", {"target": {"name": node}})

    def evict(self, pod):
        self.objects[pod]["metadata"]["deletionTimestamp"] = "now"
        self._record(pod, US, "create", "eviction")

    def pod(self, name, user="admin", gpus=0, **metadata):
        spec = manifests.pod_spec(gpus)
        resources = spec["containers"][0]["resources"]
        resources["requests"] = resources["limits"]
        metadata = {"name": name, **metadata}
        self.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}, user)

    def job_pod(self, name, index=None):
        annotations = {} if index is None else {INDEX: str(index)}
        owners = [{"uid": "Job-job"}]
        self.pod(name, US, annotations=annotations, ownerReferences=owners, finalizers=[FINALIZER])

    def end(self, pod, phase):
        """The kubelet reports it, and podledger lets it go."""
        self.change(pod, "admin", status={"phase": phase})
        self.change(pod, metadata={"finalizers": []})

    def lose_last_answer(self):
        self.records.pop()

    def verdict(self, counted=COUNTED):
        """The rules that are broken."""
        for resource in counted:
            items = [each for name, each in self.objects.items() if self._kind(name) == resource]
            self._log(CENSUS_USER, "list", {"resource": resource}, {}, {"items": items})
        return list(judge.breaches(History(self.records)))

    def _kind(self, name):
        return manifests.path_of(self.objects[name]).rpartition("/")[2]

    def _record(self, name, user, verb, part=None, request=None):
        state = self.objects[name]
        state["metadata"]["resourceVersion"] = str(len(self.records))
        target = {"resource": self._kind(name), "name": name, "subresource": part}
        self._log(user, verb, target, request or {}, {"kind": "Status"} if part else state)

    def _log(self, user, verb, target, request, response):
        began, ended = (datetime.fromtimestamp(self.now_s + n, UTC).isoformat() for n in (0, 1))
        self.now_s += 2
        arrival = {
            "auditID": str(len(self.records)),
            "stage": "RequestReceived",
            "verb": verb,
            "user": {"username": user},
            "objectRef": target,
            "requestReceivedTimestamp": began,
            "stageTimestamp": began,
        }
        answer = {
            "stage": "ResponseComplete",
            "stageTimestamp": ended,
            "responseStatus": {"code": 200},
            "requestObject": request,
            "responseObject": response,
        }
        self.records += [json.dumps(arrival), json.dumps(arrival | answer)]
