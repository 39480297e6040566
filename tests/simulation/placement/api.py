"""The HTTP face of the modelled server, for the requests that only placement makes."""

from podledger.connector.kube.client import Response
from tests.simulation import workloads as w
from tests.simulation.maintenance import api
from tests.simulation.maintenance.cluster import merge
from tests.simulation.server import Refused, copy, uid_of


def serve(server, actor, method, path, body, params):
    *_, namespace, resource, name, last = ["", *path.split("/")]
    if "/podgroups/" in path:
        kind = "GodelPodGroup" if "godel" in path else "PodGroup"
        namespace, name = path.split("/")[5], path.split("/")[7]
        step = _read if method == "GET" else _patch
    elif resource == "pods" and last in ("binding", "status"):
        kind, step = "Pod", _bind if last == "binding" else _patch
    else:
        return api.serve(server, actor, method, path, body, params)
    try:
        obj = server.named(kind, namespace, name)
        if obj is None:
            raise Refused("NotFound")
        if body:
            api.require(obj, body["metadata"])
        return Response(200, step(server, actor, obj, copy(body)))
    except Refused as refusal:
        return api.refusal_of(refusal)


def _read(server, actor, obj, body):
    return obj


def _bind(server, actor, pod, binding):
    if "nodeName" in pod["spec"] or w.is_deleted(pod) or pod["spec"].get("schedulingGates"):
        raise Refused("Conflict", "the pod cannot be assigned to a host")

    def edit(each):
        each["spec"]["nodeName"] = binding["target"]["name"]
        w.set_condition(each, "PodScheduled", "True", server.now)

    server.update(uid_of(pod), edit, actor)
    return {"kind": "Status"}


def _patch(server, actor, obj, patch):
    def edit(each):
        status = patch["status"]
        if obj["kind"] == "Pod":  # a strategic patch merges conditions by type
            old = {entry["type"]: entry for entry in each["status"].get("conditions", ())}
            new = {e["type"]: old.get(e["type"], {}) | e for e in status["conditions"]}
            status["conditions"] = list((old | new).values())
        merge(each["status"], status)

    return server.update(uid_of(obj), edit, actor)
