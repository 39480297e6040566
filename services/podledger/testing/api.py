"""A small asynchronous client for a local control plane. Objects are plain JSON."""

import builtins
import ssl
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any, Literal, Self

import aiohttp
import orjson

if TYPE_CHECKING:
    from podledger.testing.control_plane import ControlPlane

Json = dict[str, Any]

NAMESPACES = "/api/v1/namespaces"
NODES = "/api/v1/nodes"
REQUEST_TIMEOUT_S = 60
LARGEST_OBJECT_BYTES = 4 * 2**20
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


def _path(root: str, plural: str, namespace: str | None, name: str | None) -> str:
    scope = f"namespaces/{namespace}" if namespace else None
    return "/".join(filter(None, [root, scope, plural, name]))


def pods_path(namespace: str | None = None, name: str | None = None) -> str:
    """All pods, those of a namespace, or one."""
    return _path("/api/v1", "pods", namespace, name)


def jobs_path(namespace: str | None = None, name: str | None = None) -> str:
    """All Jobs, those of a namespace, or one."""
    return _path("/apis/batch/v1", "jobs", namespace, name)


def pod_path(pod: Json) -> str:
    return pods_path(pod["metadata"]["namespace"], pod["metadata"]["name"])


class ApiError(Exception):
    """The API server refused a request, with this HTTP `status`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status} {message}")
        self.status = status


class Api:
    """Acts as the plane's administrator. Use it with `async with`, or call `aclose`."""

    def __init__(self, plane: "ControlPlane") -> None:
        tls = ssl.create_default_context(cafile=plane.ca_file)
        self._http = aiohttp.ClientSession(
            plane.url,
            headers={"Authorization": f"Bearer {plane.token}"},
            connector=aiohttp.TCPConnector(ssl=tls, limit=64),
            timeout=aiohttp.ClientTimeout(total=REQUEST_TIMEOUT_S),
            read_bufsize=LARGEST_OBJECT_BYTES,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.close()

    async def get(self, path: str, **query: str) -> Json:
        return await self._call("GET", path, query=query)

    async def list(self, path: str, **query: str) -> builtins.list[Json]:
        """A collection's items. `query` is the API's own, such as labelSelector="job-name=a"."""
        items: builtins.list[Json] = (await self.get(path, **query))["items"]
        return items

    async def create(self, path: str, body: Json) -> Json:
        return await self._call("POST", path, body)

    async def patch(
        self,
        path: str,
        body: Json | builtins.list[Json],
        kind: Literal["merge", "strategic", "json"] = "merge",
    ) -> Json:
        return await self._call("PATCH", path, body, media_type=PATCH_TYPES[kind])

    async def delete(self, path: str, **options: object) -> Json:
        """`options` are DeleteOptions. As with kubectl, dependents go in the background."""
        return await self._call("DELETE", path, {"propagationPolicy": "Background", **options})

    async def watch(self, path: str, **query: str) -> AsyncGenerator[Json, None]:
        """Raw events: ADDED for all that exists, then changes.

        Resumes when the server ends the stream in good order, and raises if it breaks.
        """
        if "resourceVersion" not in query:
            # Listed first: on etcd 3.4.16, a watch with no version times out unless this kind
            # was the last to be written.
            listing = await self.get(path, **query)
            query["resourceVersion"] = listing["metadata"]["resourceVersion"]
            for item in listing["items"]:
                yield {"type": "ADDED", "object": item}
        query["watch"] = "true"
        unlimited = aiohttp.ClientTimeout(sock_connect=REQUEST_TIMEOUT_S)
        while True:
            async with self._http.get(path, params=query, timeout=unlimited) as stream:
                await _raise_if_refused(stream)
                async for line in stream.content:
                    event = orjson.loads(line)
                    subject = event["object"]
                    if event["type"] == "ERROR":
                        raise ApiError(subject["code"], f"watch {path}: {subject['message']}")
                    query["resourceVersion"] = subject["metadata"]["resourceVersion"]
                    yield event

    async def _call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: dict[str, str] | None = None,
        media_type: str = "application/json",
    ) -> Json:
        data = None if body is None else orjson.dumps(body)
        headers = {"Content-Type": media_type}
        async with self._http.request(
            method, path, params=query, data=data, headers=headers
        ) as response:
            await _raise_if_refused(response)
            answer: Json = orjson.loads(await response.read())
            return answer


async def _raise_if_refused(response: aiohttp.ClientResponse) -> None:
    if response.ok:
        return
    message = await response.text()
    if response.content_type == "application/json":
        message = orjson.loads(message).get("message", message)
    raise ApiError(response.status, f"{response.method} {response.url.path}: {message}")
