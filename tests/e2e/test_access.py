import pytest

from podledger.connector.access import Need, lease_needs, missing_access
from podledger.connector.kube.client import Refused
from podledger.testing.waits import until
from tests.unit.kube.support import client_of, cluster_of, grant, write_kubeconfig


async def test_what_is_missing_is_named(plane, api, namespace):
    needs = [
        Need("patch", "batch", "jobs", namespace=namespace),
        Need("patch", "batch", "jobs", "status"),
        Need("list", "", "pods", namespace=namespace),
        *lease_needs(namespace),
    ]
    await grant(
        api,
        namespace,
        namespace,
        ("batch", ["jobs", "jobs/status"], ["patch"]),
        ("coordination.k8s.io", ["leases"], ["get", "watch", "create"], "podledger"),
    )
    async with client_of(plane.kubeconfig_for(namespace)) as client:

        async def is_granted():
            return not await missing_access(client, needs[:1])

        await until(is_granted)
        assert [str(need) for need in await missing_access(client, needs)] == [
            "patch jobs/status (batch) in all namespaces",
            f"list pods in namespace {namespace}",
            f"patch leases (coordination.k8s.io) named podledger in namespace {namespace}",
            f"create leases (coordination.k8s.io) in namespace {namespace}",
        ]


async def test_a_bad_token_is_not_taken_for_missing_rights(plane, tmp_path):
    path = write_kubeconfig(tmp_path / "config", cluster_of(plane), {"token": "revoked"})
    async with client_of(path) as client:
        with pytest.raises(Refused, match="Unauthorized"):
            await missing_access(client, lease_needs("default"))
