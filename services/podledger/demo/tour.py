"""The demo's first scene: backoff and a crash. Every line reports what the API server showed."""

from __future__ import annotations

import asyncio
from collections import Counter
from datetime import datetime

from podledger.demo.stage import Stage
from podledger.errors import Failure
from podledger.model import names
from podledger.testing import builders
from podledger.testing.api import Json, jobs_path, pods_path
from podledger.testing.kubelet import Kubelet
from podledger.testing.waits import until

NAMESPACE = "default"
POD_RUNS_S = 1.5
JOBS = (
    builders.job("flaky", annotations={names.BACKOFF_BASE: "8s"}),
    builders.job(
        "shards",
        annotations={names.BACKOFF_BASE: "2s"},
        completionMode="Indexed",
        completions=3,
        parallelism=3,
        backoffLimitPerIndex=1,
    ),
    builders.job("broken", annotations={names.BACKOFF_BASE: "2s"}, backoffLimit=1),
)
# The exit codes of each attempt, by Job and index. Any other attempt succeeds.
SCRIPT = {("flaky", None): (1, 137), ("shards", "1"): (1,), ("broken", None): (2, 2)}


class Tour:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._api, self._say = stage, stage.api, stage.say
        self._attempts: Counter[tuple[str, str | None]] = Counter()
        self._waits: dict[str, str | None] = {}
        self._finished: set[str] = set()
        self._controller = self._stage.start_controller()

    async def run(self) -> None:
        narrators = [asyncio.create_task(each) for each in (self._tell_pods(), self._tell_jobs())]
        try:
            async with Kubelet(self._api, NAMESPACE).playing(self._play):
                for job in JOBS:
                    await self._api.create(jobs_path(NAMESPACE), job)
                self._say("you", f"apply three Jobs with managedBy: {names.MANAGED_BY}")
                await self._crash_during_backoff()
                await until(lambda: len(self._finished) == len(JOBS), 120, "the Jobs to finish")
            await self._sum_up()
        except TimeoutError as error:
            raise Failure(f"{error}. {self._controller.failure('was running')}") from None
        finally:
            self._controller.kill()
            for narrator in narrators:
                narrator.cancel()

    async def _crash_during_backoff(self) -> None:
        def is_in_second_backoff() -> bool:
            return "2 failures" in (self._waits.get("flaky") or "")

        await until(is_in_second_backoff, 120, "the second backoff of flaky")
        self._controller.kill()
        self._say("you", "kill -9 podledger. The stock controller would now forget that backoff")
        await asyncio.sleep(2)
        self._controller = self._stage.start_controller()
        self._say("you", "start podledger again")

    def _play(self, pod: Json) -> tuple[float, int]:
        labels = pod["metadata"]["labels"]
        key = labels["job-name"], labels.get(names.COMPLETION_INDEX)
        codes = SCRIPT.get(key, ())[self._attempts[key] :]
        self._attempts[key] += 1
        return POD_RUNS_S, codes[0] if codes else 0

    async def _tell_pods(self) -> None:
        ended = set()
        async for event in self._api.watch(pods_path(NAMESPACE)):
            pod = event["object"]
            name, job = pod["metadata"]["name"], pod["metadata"]["labels"]["job-name"]
            if event["type"] == "ADDED":
                self._say(job, f"pod {name} created at {pod['metadata']['creationTimestamp']}")
            elif pod["status"]["phase"] in ("Succeeded", "Failed") and name not in ended:
                ended.add(name)
                code = _end_of(pod)["exitCode"]
                self._say(job, f"pod {name} exited with code {code} on {pod['spec']['nodeName']}")

    async def _tell_jobs(self) -> None:
        async for event in self._api.watch(jobs_path(NAMESPACE)):
            metadata, status = event["object"]["metadata"], event["object"]["status"]
            name, wait = metadata["name"], metadata["annotations"].get(names.NEXT_ATTEMPT)
            if wait and wait != self._waits.get(name):
                self._say(name, wait)
            self._waits[name] = wait
            for condition in status.get("conditions", ()):
                if condition["type"] in ("Complete", "Failed") and name not in self._finished:
                    self._finished.add(name)
                    self._say(name, f"{condition['type']}: {condition['message']}")

    async def _sum_up(self) -> None:
        pods = await self._api.list(pods_path(NAMESPACE), labelSelector="job-name=flaky")
        *_, failed, last = sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
        created_at = datetime.fromisoformat(last["metadata"]["creationTimestamp"])
        gap = created_at - datetime.fromisoformat(_end_of(failed)["finishedAt"])
        print(f"\nAcross the crash, flaky's last pod came {gap.seconds} s after the failure.")
        self._stage.kubectl("get", "jobs")
        self._stage.podledger("explain", "job/flaky")


def _end_of(pod: Json) -> Json:
    end: Json = pod["status"]["containerStatuses"][0]["state"]["terminated"]
    return end
