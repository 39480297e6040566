"""Serves stand-in clusters over HTTP on loopback: as much of the API as podledger calls."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress
from email.utils import formatdate
from itertools import takewhile

import orjson
from aiohttp import web

from podledger.testing.processes import LOOPBACK, free_port
from tests.standin.cluster import Refused, uid_for

PATH = re.compile(
    r"/(?P<cluster>[^/]+)/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/(?P<namespace>[^/]+)(?=/))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?(?:/(?P<part>[^/]+))?"
)
CREATED = {"kind": "Status", "status": "Success"}


@asynccontextmanager
async def serving(clusters, kubeconfig):
    """Writes a kubeconfig with a context for each cluster."""
    by_name, port = {each.name: each for each in clusters}, free_port()
    server = web.Server(lambda request: _answer(by_name, request), handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port, backlog=1024).start()
    address = f"http://{LOOPBACK}:{port}"
    config = {
        "current-context": clusters[0].name,
        "clusters": [{"name": n, "cluster": {"server": f"{address}/{n}"}} for n in by_name],
        "contexts": [{"name": n, "context": {"cluster": n, "user": "anyone"}} for n in by_name],
        "users": [{"name": "anyone", "user": {}}],
    }
    kubeconfig.write_bytes(orjson.dumps(config))
    try:
        yield
    finally:
        await runner.cleanup()


async def _answer(clusters, request):
    place = PATH.fullmatch(request.path)
    place = place.groupdict()
    if "/scheduling.x-k8s.io/" in request.path:  # Gödel's kind has the same name
        place["resource"] += ".scheduling.x-k8s.io"
    cluster, status = clusters[place["cluster"]], 200
    try:
        if request.query.get("watch"):
            return await _watch(cluster, place["resource"], request)
        if request.method == "GET":
            body = _read(cluster, place, request.query)
        else:
            sent = orjson.loads(await request.read())
            if cluster.admit:
                await cluster.admit(request.method, request.path)
            cluster.writes += place["resource"] not in ("events", "leases")
            body = _write(cluster, place, request.method, sent)
    except Refused as refusal:
        body, status = refusal.status, refusal.status["code"]
    return web.Response(body=orjson.dumps(body), status=status, headers=_headers(cluster))


def _headers(cluster):
    date = formatdate(cluster.now_ms // 1000, usegmt=True)
    return {"Date": date, "Content-Type": "application/json"}


def _read(cluster, place, query):
    resource, name = place["resource"], place["name"]
    if resource == "namespaces" and name:
        return {"kind": "Namespace", "metadata": {"name": name, "uid": uid_for(cluster.name)}}
    if name:
        return cluster.get(resource, place["namespace"] or "", name)
    metadata, items = {"resourceVersion": str(cluster.version)}, cluster.all(resource)
    if selector := query.get("fieldSelector"):
        part, field, value = re.split("[.=]", selector, maxsplit=2)
        return {"metadata": metadata, "items": [i for i in items if i[part].get(field) == value]}
    # Objects that can change all come in the first page, so that the pages are one snapshot.
    count, make = cluster.ballast.get(resource, (0, None))
    version, _, first = query.get("continue", "").partition("/")
    if version:
        metadata["resourceVersion"], items = version, []
    numbers = range(int(first or 0), count)[: int(query.get("limit", count))]
    if numbers.stop < count:
        metadata["continue"] = f"{metadata['resourceVersion']}/{numbers.stop}"
    return {"metadata": metadata, "items": items + [orjson.Fragment(make(n)) for n in numbers]}


def _write(cluster, place, method, sent):
    resource, namespace = place["resource"], place["namespace"] or ""
    if resource == "selfsubjectaccessreviews":
        return sent | {"status": {"allowed": True}}
    if resource == "events":
        return sent
    if not place["name"]:
        return cluster.create(
            resource, sent | {"metadata": sent["metadata"] | {"namespace": namespace}}
        )
    old = cluster.get(resource, namespace, place["name"])
    if method == "DELETE":
        return cluster.delete(resource, old, sent.get("preconditions"))
    if place["part"] == "eviction":
        disrupted = {"type": "DisruptionTarget", "status": "True"}
        disrupted |= {"reason": "EvictionByEvictionAPI", "lastTransitionTime": cluster.now}
        cluster.patch(resource, old, {"status": {"phase": "Failed", "conditions": [disrupted]}})
        cluster.delete(resource, old)
        return CREATED
    if place["part"] == "binding":
        if old["spec"].get("nodeName"):
            raise Refused(409)
        patch = {"metadata": sent["metadata"], "spec": {"nodeName": sent["target"]["name"]}}
        cluster.patch(resource, old, patch)
        return CREATED
    return cluster.patch(resource, old, _as_merge(old, sent) if isinstance(sent, list) else sent)


def _as_merge(old, operations):
    """A JSON patch of fields two deep, as a Lease gets."""
    patch = {}
    for operation in operations:
        _, part, field = operation["path"].split("/")
        if operation["op"] != "test":
            patch.setdefault(part, {})[field] = operation.get("value")
        elif old[part].get(field) != operation["value"]:
            raise Refused(422)
    return patch


async def _watch(cluster, resource, request):
    version = int(request.query["resourceVersion"])
    only = request.query.get("fieldSelector", "").removeprefix("metadata.name=")
    response = web.StreamResponse(headers=_headers(cluster))
    with suppress(TimeoutError, ConnectionError):
        await response.prepare(request)
        async with asyncio.timeout(int(request.query["timeoutSeconds"])):
            while version >= cluster.compacted[resource]:
                changed, changes = cluster.changed[resource], reversed(cluster.changes[resource])
                news = list(takewhile(lambda each, seen=version: each[0] > seen, changes))[::-1]
                version = news[-1][0] if news else version
                if lines := b"".join(line for _, name, line in news if only in ("", name)):
                    await response.write(lines)
                await changed.wait()
            expired = {"type": "ERROR", "object": Refused(410).status}
            await response.write(orjson.dumps(expired) + b"\n")
    return response
