"""The Jobs of one namespace, as kubectl would show them."""

from podledger.testing import builders
from podledger.testing.api import jobs_path, pods_path
from podledger.testing.waits import until


def is_live(pod):
    ended = pod["status"]["phase"] in ("Succeeded", "Failed")
    return not ended and "deletionTimestamp" not in pod["metadata"]


def conditions(job):
    found = job["status"].get("conditions", [])
    return {each["type"]: each for each in found if each["status"] == "True"}


class Jobs:
    def __init__(self, api, namespace):
        self.api, self.namespace = api, namespace

    def path(self, name=None):
        return jobs_path(self.namespace, name)

    async def create(self, name, **spec):
        return await self.api.create(self.path(), builders.job(name, **spec))

    async def get(self, name):
        return await self.api.get(self.path(name))

    async def pods(self, name=None):
        query = {"labelSelector": f"job-name={name}"} if name else {}
        return await self.api.list(pods_path(self.namespace), **query)

    async def live_pods(self, name, count=1, timeout=60):
        """Waits until the Job has just so many."""

        async def look():
            live = [pod for pod in await self.pods(name) if is_live(pod)]
            return len(live) == count and [live]

        return (await until(look, timeout, f"{count} live pods of {name}"))[0]

    async def when(self, name, test, timeout=60):
        async def look():
            job = await self.get(name)
            return test(job) and job

        return await until(look, timeout, f"a change to Job {name}")

    async def reaches(self, name, condition, timeout=60):
        return await self.when(name, lambda job: condition in conditions(job), timeout)

    async def events(self, name, reason):
        query = f"involvedObject.name={name},reason={reason}"
        path = f"/api/v1/namespaces/{self.namespace}/events"
        return await self.api.list(path, fieldSelector=query)

    async def event(self, name, reason):
        return (await until(lambda: self.events(name, reason), what=f"an Event {reason}"))[0]

    async def no_finalizers(self):
        async def look():
            return not any(pod["metadata"].get("finalizers") for pod in await self.pods())

        await until(look, what="every finalizer to go")
