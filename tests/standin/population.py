"""Fills a stand-in cluster. Pods are made anew for each list, so that they take no memory.

Of every ten workloads one is a ReplicaSet, two are Jobs of the stock controller, and seven are
managed Jobs. Half the Jobs are Indexed, a third name podledger as scheduler, and in each a quarter
of the pods have succeeded.
"""

from functools import lru_cache

import orjson

from podledger.model import names
from podledger.model.times import format_time
from tests.standin import objects
from tests.standin.cluster import merged, uid_for

PODS_A_WORKLOAD = 40
SUCCEEDED = PODS_A_WORKLOAD // 4
NAMESPACES = 40


def populate(cluster, pods, nodes):
    began_ms = cluster.now_ms - 6 * 3600_000
    owners = [_owner(cluster, number, began_ms) for number in range(pods // PODS_A_WORKLOAD)]
    jobs = [each for each in owners if each["kind"] == "Job"]

    def stored(obj, key):
        metadata = {"uid": uid_for(f"{cluster.name}/{key}"), "resourceVersion": "1"}
        metadata["creationTimestamp"] = format_time(began_ms)
        return orjson.dumps(obj | {"metadata": metadata | obj["metadata"]})

    @lru_cache(maxsize=2)
    def pattern(workload, has_ended, at):
        status = objects.pod_status(at, at if has_ended else None)
        return orjson.dumps(_pod(owners[workload], has_ended, at) | {"status": status})

    def pod(number):
        workload, index = divmod(number, PODS_A_WORKLOAD)
        has_ended = index < SUCCEEDED and owners[workload]["kind"] == "Job"
        uid = uid_for(f"{cluster.name}/pod/{number}")
        return (
            pattern(workload, has_ended, "<time>")
            .replace(b"<time>", format_time(began_ms + number * 100).encode())
            .replace(b"<uid>", uid.encode())
            .replace(b"<suffix>", uid[:5].encode())
            .replace(b"<index>", b"%d" % index)
            .replace(b"<serial>", b"%d" % (index + 1))
            .replace(b"<node>", objects.node_name(number % nodes).encode())
        )

    at = format_time(began_ms)
    cluster.ballast["nodes"] = nodes, lambda n: stored(objects.node(n, at), f"node/{n}")
    cluster.ballast["jobs"] = len(jobs), lambda n: stored(jobs[n], "")
    cluster.ballast["pods"] = len(owners) * PODS_A_WORKLOAD, pod


def _owner(cluster, number, began_ms):
    namespace, name = f"team-{number % NAMESPACES}", f"train-resnet-sweep-{number:05d}"
    uid = uid_for(f"{cluster.name}/workload/{number}")
    if number % 10 == 0:
        spec = {"template": objects.template(name, restartPolicy="Always")}
        metadata = {"namespace": namespace, "name": name, "uid": uid}
        return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}
    is_indexed, running = number % 2, PODS_A_WORKLOAD - SUCCEEDED
    job = objects.job(
        *(namespace, name, uid, PODS_A_WORKLOAD),
        managed=number % 10 > 2,
        pod_spec={} if number % 3 else {"schedulerName": "podledger"},
        completionMode="Indexed" if is_indexed else "NonIndexed",
    )
    status = {"startTime": format_time(began_ms), "succeeded": SUCCEEDED, "terminating": 0}
    status |= {"active": running, "ready": running}
    status["completedIndexes"] = f"0-{SUCCEEDED - 1}" if is_indexed else None
    return job | {"status": status}


def _pod(owner, has_ended, at):
    spec = owner["spec"]
    metadata = {"uid": "<uid>", "resourceVersion": "1", "creationTimestamp": at, "annotations": {}}
    if owner["kind"] == "Job" and not has_ended:
        metadata["finalizers"] = [names.TRACKING_FINALIZER]
    if "managedBy" in spec:
        metadata["annotations"][names.SERIAL] = "<serial>"
    if spec.get("completionMode") == "Indexed":
        metadata["labels"] = {names.COMPLETION_INDEX: "<index>"}
        metadata["annotations"][names.COMPLETION_INDEX] = "<index>"
    pod = objects.pod_of(owner, f"{owner['metadata']['name']}-<index>-<suffix>", spec["template"])
    return merged(pod, {"metadata": metadata, "spec": {"nodeName": "<node>"}})
