"""The API server and the stand-in kubelet for code that has no event loop, or a busy one."""

import asyncio
import threading
from collections.abc import Coroutine
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote

from podledger.testing.api import Api, ApiError, Json
from podledger.testing.control_plane import ControlPlane
from podledger.testing.kubelet import Kubelet

T = TypeVar("T")


class BlockingClient:
    """Runs both on a thread of its own, until `close`."""

    def __init__(self, plane: ControlPlane) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._resources: dict[tuple[str, str], Json] = {}
        self._playing: asyncio.Task[None] | None = None

        async def connect() -> Api:
            return Api(plane)

        self.api = self.run(connect())
        self.kubelet = Kubelet(self.api, nodes=(), binds=False)

    def close(self) -> None:
        self.stop_kubelet()
        self.run(self.api.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, step: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(step, self._loop).result()

    def start_kubelet(self) -> None:
        async def start() -> None:
            self._playing = self._playing or asyncio.create_task(self.kubelet.run(lambda _: None))

        self.run(start())

    def stop_kubelet(self) -> None:
        async def stop() -> None:
            if playing := self._playing:
                self._playing = None
                playing.cancel()
                await asyncio.wait([playing])

        self.run(stop())

    def check(self) -> None:
        """Raises whatever has ended the kubelet."""
        if self._playing and self._playing.done():
            self._playing.result()

    def collection(self, manifest: Json, namespace: str) -> str:
        """The path of its kind, in `namespace` unless it names its own or can have none."""
        version, kind = manifest.get("apiVersion"), manifest.get("kind")
        if not (version and kind):
            raise ValueError("a manifest needs an apiVersion and a kind")
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        if (root, kind) not in self._resources:
            for each in self.run(self.api.get(root))["resources"]:
                if "/" not in each["name"]:
                    self._resources[root, each["kind"]] = each
        if (resource := self._resources.get((root, kind))) is None:
            raise ApiError(HTTPStatus.NOT_FOUND, f"{version} has no kind {kind}")
        namespace = manifest.get("metadata", {}).get("namespace") or namespace
        scope = f"/namespaces/{quote(namespace, safe='')}" if resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def path(self, manifest: Json, namespace: str) -> str:
        if not (name := manifest.get("metadata", {}).get("name")):
            raise ValueError("the object needs a metadata.name")  # or it would mean all of them
        return f"{self.collection(manifest, namespace)}/{quote(name, safe=':')}"

    def discard(self, path: str) -> None:
        """Deletes it at once, whatever its grace period and finalizers."""
        try:
            self.run(self.api.delete(path, gracePeriodSeconds=0))
            self.run(self.api.patch(path, {"metadata": {"finalizers": None}}))
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
