"""The HTTP face of the modelled server, as far as the maintenance actions use it."""

from podledger.connector.kinds import KINDS
from podledger.connector.kube.client import Response
from tests.simulation import workloads as w
from tests.simulation.maintenance.cluster import BUDGET, merge
from tests.simulation.server import Refused, copy, uid_of

KIND_OF = {kind.resource: kind.name for kind in KINDS.values()}
STATUSES = {"NotFound": 404, "Conflict": 409, "Denied": 403}


def serve(server, actor, method, path, body, params):
    parts = path.split("/")[3 if path.startswith("/api/") else 4 :]
    namespace = ""
    if parts[0] == "namespaces":
        namespace, parts = parts[1], parts[2:]
    kind, name, subresource = KIND_OF[parts[0]], *[*parts[1:], None, None][:2]
    try:
        if name is None and method == "GET":
            node = params["fieldSelector"].removeprefix("spec.nodeName=")
            pods = [pod for pod in server.list(kind) if pod["spec"].get("nodeName") == node]
            return Response(200, {"kind": "PodList", "items": pods})
        if name is None:
            obj = {"metadata": {"namespace": namespace}, "status": {}}
            merge(obj, copy(body))
            return Response(201, server.create(obj, actor))
        obj = server.named(kind, namespace, name)
        if obj is None:
            raise Refused("NotFound")
        if subresource == "eviction":
            return _evict(server, actor, obj, body)
        return Response(200, _serve_object(server, actor, method, obj, copy(body), subresource))
    except Refused as refusal:
        return refusal_of(refusal)


def refusal_of(refusal):
    answer = {"reason": refusal.reason, "message": refusal.message}
    return Response(STATUSES[refusal.reason], answer)


def _serve_object(server, actor, method, obj, body, subresource):
    if method == "GET":
        return obj
    if method == "DELETE":
        require(obj, body["preconditions"])
        return server.delete(uid_of(obj), actor)
    require(obj, body["metadata"])
    assert ("status" in body) == (subresource == "status"), "the server would drop this part"
    return server.update(uid_of(obj), lambda each: merge(each, body), actor)


def require(obj, preconditions):
    for key in {"uid", "resourceVersion"} & preconditions.keys():
        if preconditions[key] != obj["metadata"][key]:
            raise Refused("Conflict", "the object has been modified")


def _evict(server, actor, pod, eviction):
    require(pod, eviction["deleteOptions"]["preconditions"])
    metadata = pod["metadata"]
    if not (w.has_ended(pod) or w.is_deleted(pod)):
        app = metadata["labels"].get("app")
        if budget := server.named(BUDGET, metadata["namespace"], app):
            allowed = budget["status"]["disruptionsAllowed"]
            if not allowed:
                message = f"The disruption budget {app} needs 2 healthy pods and has 2 currently"
                causes = [{"reason": "DisruptionBudget", "message": message}]
                return Response(429, {"reason": "TooManyRequests", "details": {"causes": causes}})
            spent = {"disruptionsAllowed": allowed - 1}
            server.update(uid_of(budget), lambda each: each["status"].update(spent))
        condition = "DisruptionTarget", "True", server.now
        reason = "EvictionByEvictionAPI"
        server.update(
            uid_of(pod), lambda each: w.set_condition(each, *condition, reason=reason), actor
        )
    server.delete(uid_of(pod), actor)
    return Response(201, {"kind": "Status"})
