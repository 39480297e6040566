"""A retry's preference for other nodes, under the real API server and kube-scheduler."""

from podledger.model import names
from podledger.testing.api import NODES, pod_path
from podledger.testing.kubelet import Kubelet
from podledger.testing.waits import until

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def having(key, value):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}


async def test_retries_try_each_node_and_are_never_stranded(controllers, scope, plane, api, jobs):
    pool = jobs.namespace
    kubelet = Kubelet(api, pool, [f"{pool}-{letter}.example.com" for letter in "abc"], binds=False)
    await kubelet.register_nodes()
    for number, node in enumerate(kubelet.nodes):
        labels = {"pool": pool, "kubernetes.io/hostname": f"host-{number}"}
        await api.patch(f"{NODES}/{node}", {"metadata": {"labels": labels}, "spec": {"taints": []}})
    favourite = {"weight": 90, "preference": having("kubernetes.io/hostname", "host-0")}
    own = {REQUIRED: {"nodeSelectorTerms": [having("pool", pool)]}, PREFERRED: [favourite]}

    async def placed():
        [pod] = await jobs.live_pods("roaming")
        pod = await api.get(pod_path(pod))
        return pod["spec"].get("nodeName") and pod

    scheduler, tried = plane.start_scheduler(name=pool), []
    try:
        controllers(*scope).start()
        await jobs.create(
            "roaming",
            annotations={names.AVOID_FAILED_NODES: "true", names.BACKOFF_BASE: "0"},
            pod={"schedulerName": pool, "affinity": {"nodeAffinity": own}},
        )
        for exit_code in (1, 1, 1, 0):
            pod = await until(placed, 90, "the scheduler to place the pod")
            tried.append(pod["spec"]["nodeName"])
            await kubelet.finish(pod, exit_code)
        await jobs.reaches("roaming", "Complete")
    finally:
        scheduler.kill()
        for node in kubelet.nodes:
            await api.delete(f"{NODES}/{node}")

    assert sorted(tried[:3]) == list(kubelet.nodes)
    assert tried[0] == tried[3] == kubelet.nodes[0]
    affinity = pod["spec"]["affinity"]["nodeAffinity"]
    assert (affinity[REQUIRED], affinity[PREFERRED][:-1]) == (own[REQUIRED], [favourite])
