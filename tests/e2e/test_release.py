"""`podledger release` and the recipes of docs/leaving.md, with real kubectl."""

import asyncio
import os
import pty
import re
import sys
from pathlib import Path

import pytest
import yaml

from podledger.connector.access import Need, missing_access
from podledger.connector.kube.claims import leases_path
from podledger.connector.lease import Lease
from podledger.model.names import COMPLETION_INDEX, NEXT_ATTEMPT, SERIAL, TRACKING_FINALIZER
from podledger.release.finalizers import RemoveFinalizer
from podledger.release.survey import survey
from podledger.testing.api import Api, jobs_path, pods_path
from podledger.testing.builders import job
from podledger.testing.control_plane import ControlPlane
from podledger.testing.waits import until
from tests.unit.kube.support import client_of, grant

OTHER = "example.com/keep"
TRICKY = ["y", "N", "on", "1e3", "0o17", "007", "1_0", "~", "", "<<", "a: b", "é\x1b", "a\n---\n\n"]


class Scene:
    def __init__(self, plane, api, namespace, folder):
        self.plane, self.api, self.namespace, self.folder = plane, api, namespace, folder

    async def job(self, name, **spec):
        return await self.api.create(jobs_path(self.namespace), job(name, **spec))

    async def pod(self, name, owner=None, index=None, phase=None, serial=True, finalizers=()):
        metadata = {
            "name": name,
            "finalizers": [TRACKING_FINALIZER, *finalizers],
            "annotations": {SERIAL: "1"} if serial else {},
        }
        if index is not None:
            metadata["annotations"][COMPLETION_INDEX] = str(index)
        if owner:
            metadata["ownerReferences"] = [reference(owner)]
        spec = job("any")["spec"]["template"]["spec"]
        await self.api.create(pods_path(self.namespace), {"metadata": metadata, "spec": spec})
        if phase:
            path = f"{pods_path(self.namespace, name)}/status"
            await self.api.patch(path, {"status": {"phase": phase}})

    async def cron_job(self, name, managed=True):
        spec = {"schedule": "0 0 * * *", "jobTemplate": {"spec": job(name, managed)["spec"]}}
        await self.api.create(self.cron_jobs, {"metadata": {"name": name}, "spec": spec})

    @property
    def cron_jobs(self):
        return f"/apis/batch/v1/namespaces/{self.namespace}/cronjobs"

    async def finalizers(self):
        pods = [pod["metadata"] for pod in await self.api.list(pods_path(self.namespace))]
        return {pod["name"]: pod["finalizers"] for pod in pods if "finalizers" in pod}

    async def run(self, *command, stdin=asyncio.subprocess.DEVNULL, **variables):
        variables |= {"KUBECONFIG": str(self.plane.kubeconfig), "HOME": str(self.folder)}
        variables["PATH"] = f"{self.plane.bin}:{os.environ['PATH']}"
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(
            *command, stdin=stdin, env=os.environ | variables, cwd=self.folder, **pipes
        )
        out, err = await process.communicate()
        return process.returncode, out.decode(), err.decode()

    async def release(self, *flags, everywhere=False, **options):
        where = [] if everywhere else ["-n", self.namespace]
        command = [sys.executable, "-m", "podledger", "release", *where, *flags]
        return await self.run(*command, **options)

    async def shell(self, script, **variables):
        status, out, err = await self.run("sh", "-ec", script, **variables)
        assert status == 0, err
        return out


def reference(owner):
    names = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **names}


@pytest.fixture
def scene(plane, api, namespace, tmp_path):
    return Scene(plane, api, namespace, tmp_path)


async def test_following_the_printed_steps_runs_nothing_twice(scene, api, namespace, kubelet):
    container = {"name": "main", "image": "busybox", "args": TRICKY}
    indexed = await scene.job(
        "indexed",
        completionMode="Indexed",
        completions=5,
        parallelism=5,
        pod={"containers": [container]},
        annotations={NEXT_ATTEMPT: "soon", "note": "kept"},
    )
    status = {"succeeded": 2, "completedIndexes": "0,1"}
    await api.patch(f"{jobs_path(namespace, 'indexed')}/status", {"status": status})
    await scene.pod("indexed-4", indexed, index=4, phase="Succeeded")
    await scene.pod("indexed-2", indexed, index=2, phase="Running")
    await scene.pod("plain-a", await scene.job("plain", completions=3), phase="Succeeded")
    template = job("any")["spec"]["template"] | {"metadata": {"labels": {"job-name": "mine"}}}
    selector = {"matchLabels": {"job-name": "mine"}}
    await scene.job("manual", manualSelector=True, selector=selector, template=template)
    await scene.job("decided")
    verdict = {"conditions": [{"type": "FailureTarget", "status": "True"}]}
    await api.patch(f"{jobs_path(namespace, 'decided')}/status", {"status": verdict})
    await scene.cron_job("ours")
    await scene.cron_job("stock", managed=False)

    status, out, err = await scene.release("--yes")
    assert status == 0, err
    assert f"{namespace}/indexed: 3 of 5 succeeded, 0 failed, 1 running" in err
    assert "no replacement, as it has failed" in err
    assert "# Completed indexes: 0-1,4\n# Running pods: indexed-2\n" in out
    assert not any(word in out for word in ("managedBy", "uid", NEXT_ATTEMPT))

    [fix] = re.findall(r"kubectl .* cronjob .*", err)
    await scene.shell(fix)
    assert "managedBy" not in str((await api.get(f"{scene.cron_jobs}/ours"))["spec"])
    steps = re.findall(r"^#   \d\. (kubectl .*)", out, re.MULTILINE)
    (scene.folder / "stock.yaml").write_text(out.replace("suspend: false", "suspend: true"))
    await scene.shell("\n".join(step for step in steps if " delete " in step))
    await scene.shell("kubectl create -f stock.yaml")
    await scene.shell("\n".join(step for step in steps if " patch " in step))

    async def are_complete():
        jobs = [await api.get(jobs_path(namespace, name)) for name in ("indexed", "plain")]
        return all("completionTime" in each["status"] for each in jobs)

    async with kubelet.playing(lambda pod: (0, 0)):
        await until(are_complete)
    pods = await api.list(pods_path(namespace))
    names = sorted(pod["metadata"]["generateName"] for pod in pods)
    assert names == ["indexed-2-", "indexed-3-", "plain-", "plain-"]
    new = await api.get(jobs_path(namespace, "indexed"))
    assert new["spec"]["template"]["spec"] == indexed["spec"]["template"]["spec"]
    assert new["metadata"]["annotations"] == {"note": "kept"}
    assert (await api.get(jobs_path(namespace, "manual")))["spec"]["selector"] == selector


async def test_only_our_finalizers_go_in_all_namespaces(tmp_path):
    # With no stock controller here, whatever is removed was removed by us.
    with ControlPlane() as plane:
        async with Api(plane) as api, client_of(plane.kubeconfig) as client:
            scene = Scene(plane, api, "kube-public", tmp_path)
            ours, stock = await scene.job("ours"), await scene.job("stock", managed=False)
            done = await scene.job("done")
            kinds = ("FailureTarget", "Failed")
            status = {"conditions": [{"type": kind, "status": "True"} for kind in kinds]}
            status["startTime"] = done["metadata"]["creationTimestamp"]
            await api.patch(f"{jobs_path('kube-public', 'done')}/status", {"status": status})
            gone = ours | {"metadata": {"name": "ours", "uid": "earlier"}}
            await scene.pod("of-ours", ours, serial=False, finalizers=[OTHER])
            await scene.pod("of-done", done)
            await scene.pod("of-gone", gone)
            await scene.pod("orphan")
            await scene.pod("keep-of-stock", stock)
            await scene.pod("keep-of-gone", gone, serial=False)
            await scene.pod("keep-orphan", serial=False)
            await scene.pod("keep-of-other-kind", gone | {"apiVersion": "batch.volcano.sh/v1"})

            await scene.pod("keep-adopted")
            await scene.pod("changed")
            stale = {pod.name: pod for pod in (await survey(client, None)).held_pods}
            for name, change in [
                ("keep-adopted", {"ownerReferences": [reference(stock)]}),
                ("changed", {"finalizers": [OTHER, TRACKING_FINALIZER]}),
            ]:
                await api.patch(pods_path("kube-public", name), {"metadata": change})
                await RemoveFinalizer(stale[name]).apply(client)

            status, out, err = await scene.release("--yes", everywhere=True)
            assert (status, err.splitlines()[-1]) == (0, "Removed 4 pod finalizers.")
            assert [each["metadata"]["name"] for each in yaml.safe_load_all(out)] == ["ours"]
            kept = ["of-stock", "of-gone", "orphan", "of-other-kind", "adopted"]
            assert await scene.finalizers() == {"of-ours": [OTHER], "changed": [OTHER]} | {
                f"keep-{name}": [TRACKING_FINALIZER] for name in kept
            }


async def test_nothing_changes_without_a_yes(scene):
    await scene.pod("held", await scene.job("ours"))
    status, out, err = await scene.release()
    assert status == 2 and "no terminal" in err and "kind: Job" in out
    status, out, err = await scene.release("--dry-run", "--yes")
    assert status == 0 and "Would remove 1 pod finalizer." in err and "kind: Job" in out
    keyboard, terminal = pty.openpty()
    for answer, expected in ((b"\n", 1), (b"y\n", 0)):
        assert await scene.finalizers()
        os.write(keyboard, answer)
        status, _, err = await scene.release(stdin=terminal)
        assert status == expected and "[y/N]" in err
    os.close(keyboard)
    os.close(terminal)
    assert not await scene.finalizers()


async def test_a_running_controller_must_be_stopped_or_braked(scene, plane, api, namespace):
    await scene.pod("held", await scene.job("ours"))
    path = f"{leases_path(namespace)}/podledger"
    async with client_of(plane.kubeconfig) as client:
        await Lease(client, namespace, "busy", scope=namespace).acquire()
    try:
        other_brake = {"annotations": {"podledger.io/paused": "maintenance"}}
        await api.patch(path, {"metadata": other_brake, "spec": {"leaseDurationSeconds": 600}})
        status, out, err = await scene.release("--yes")
        assert status == 1 and "podledger is running: busy_" in err and "kind: Job" in out
        assert await scene.finalizers()
        await scene.shell(re.search(r"kubectl .* annotate .*", err)[0])
        assert (await scene.release("--yes"))[0] == 0
        assert not await scene.finalizers()
    finally:
        await api.delete(path)


async def test_partial_failures_are_listed(scene, plane, api, namespace):
    ours = await scene.job("ours")
    await scene.pod("allowed", ours)
    await scene.pod("denied", ours)
    rules = [(("batch", ["jobs"], ["list"])), ("", ["pods"], ["list"])]
    await grant(api, namespace, namespace, *rules, ("", ["pods"], ["patch"], "allowed"))
    kubeconfig = plane.kubeconfig_for(namespace)
    async with client_of(kubeconfig) as client:

        async def is_granted():
            return not await missing_access(client, [Need("list", "", "pods", "", namespace)])

        await until(is_granted)
    status, _, err = await scene.release("--yes", "--kubeconfig", str(kubeconfig))
    assert status == 1
    assert f"pod {namespace}/denied: cannot remove" in err and "1 pod finalizer of 2" in err
    assert "may not read every podledger Lease" in err and "name podledger: unknown" in err
    assert list(await scene.finalizers()) == ["denied"]


@pytest.mark.parametrize("name", ["no-such-namespace", "", "a/b"])
async def test_a_wrong_namespace_is_not_an_empty_one(scene, name):
    status, out, err = await scene.release("-n", name, "--yes", everywhere=True)
    assert (status, out) == (2, "")
    assert err.startswith("podledger: --namespace: ")


async def test_the_kubectl_recipe_in_the_manual(scene, api, namespace):
    page = (Path(__file__).parents[2] / "docs/leaving.md").read_text()
    recipe = page.partition("## With kubectl alone")[2].partition("### Nodes")[0]
    listing, repoint, free, replace = re.findall(r"```sh\n(.*?)```", recipe, re.DOTALL)
    await scene.pod("held", await scene.job("ours"), finalizers=[OTHER])
    await scene.pod("foreign", await scene.job("other", managedBy="example.com/other"))
    await scene.cron_job("cron")
    variables = {"NS": namespace, "JOB": "ours", "CRONJOB": "cron"}

    async def listed():
        lines = (await scene.shell(listing)).splitlines()
        return [line.split()[1] for line in lines if line.startswith(f"{namespace} ")]

    assert await listed() == ["ours", "cron"]
    await scene.shell(repoint + free, **variables)
    assert await scene.finalizers() == {"held": [OTHER], "foreign": [TRACKING_FINALIZER]}
    await scene.shell(replace, **variables)
    assert await listed() == []
    await until(lambda: api.list(pods_path(namespace), labelSelector="job-name=ours"))
