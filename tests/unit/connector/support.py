"""Stand-ins for what surrounds each part of a connector."""

import asyncio
from types import SimpleNamespace

from podledger.connector.kube.client import Response
from podledger.connector.watcher import Watcher
from podledger.model.commands import ChangePod, Command
from podledger.model.policy import Policy
from podledger.model.views import Ref
from podledger.testing import builders

NOW_MS = 1_800_000_000_000


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


class Published(list):
    cluster = "test"
    publish = list.append


class HeldClient:
    """Each request waits in `waiting` until the test answers it."""

    def __init__(self):
        self.now_ms = NOW_MS
        self.clock = SimpleNamespace(now_ms=lambda: self.now_ms)
        self.sent, self.waiting = [], []

    async def request(self, method, path, body=None, *, guard, **_):
        guard()
        call = SimpleNamespace(method=method, path=path, body=body, answer=asyncio.Future())
        self.sent.append(call)
        self.waiting.append(call)
        return await call.answer

    async def answer(self, status=200, body=None):
        self.waiting.pop(0).answer.set_result(Response(status, body or {}))
        await settle()


def held_lease():
    return SimpleNamespace(held=True, paused=frozenset())


def job_ref(name):
    return Ref("Job", "etl", name, f"uid-{name}")


def command(job="nightly", action=None, number=0):
    pod = Ref("Pod", "etl", f"{job}-{number}", f"uid-{job}-{number}")
    return Command(
        epoch="e",
        id=number,
        decider="jobs",
        subject=job_ref(job),
        action=action or ChangePod(change="release", pod=pod, version=None),
        deadline_ms=NOW_MS + 1000,
    )


def raw_job(version, name="nightly", **spec):
    job = builders.job(name, selector={"matchLabels": {"job-name": name}}, **spec)
    job["metadata"] |= {
        "namespace": "etl",
        "uid": f"uid-{name}",
        "resourceVersion": str(version),
        "creationTimestamp": "2027-01-01T00:00:00Z",
    }
    return job | {"status": {}}


def new_watcher(published):
    return Watcher(None, published, None, Policy())


async def watch(watcher, kind, *changes):
    async def batches():
        yield changes

    await watcher.take_changes(kind, batches())
