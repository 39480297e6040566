"""The chart grants what the code needs: no more, and no less."""

import json
from itertools import product

import pytest

from podledger.connector.access import Need, lease_needs
from podledger.connector.kinds import needs_for, optional_needs, watched_kinds
from podledger.model.names import LEASE_NAME, LEASE_NAMESPACE
from podledger.settings import Settings
from tests.deploy.chart import of_kind, render

MAINTENANCE = {"maintenance": {"enabled": True}}
HEALTH = {"health": {"mode": "act"}}
PLACEMENT = {"placement": {"enabled": True}}
KUBEFLOW = {"kubeflow": {"mode": "act"}}
EVERYTHING = MAINTENANCE | HEALTH | PLACEMENT | KUBEFLOW


def granted(objects):
    """To the connector's account."""
    roles = {
        (role["metadata"].get("namespace"), role["metadata"]["name"]): role["rules"]
        for role in of_kind(objects, "Role", "ClusterRole")
    }
    rights = set()
    for binding in of_kind(objects, "RoleBinding", "ClusterRoleBinding"):
        if binding["subjects"][0]["name"] == "podledger":
            namespace = binding["metadata"].get("namespace")
            for rule in roles[namespace, binding["roleRef"]["name"]]:
                parts = rule["verbs"], rule["apiGroups"], rule["resources"]
                for verb, group, path, name in product(*parts, rule.get("resourceNames", [None])):
                    rights.add(Need(verb, group, *path.partition("/")[::2], namespace, name))
    return rights


def needed(policy, scope, read_only):
    kinds = watched_kinds(policy, scope)
    needs = {need for kind in kinds for need in kind.needs("list watch", scope)}
    needs.add(Need("get", "", "namespaces", name="kube-system"))  # to tell clusters apart
    if read_only:
        return needs
    needs |= {*needs_for(policy, scope), *optional_needs(policy, scope, kinds)}
    needs |= {*lease_needs(scope or LEASE_NAMESPACE)}
    needs.add(Need("list", "coordination.k8s.io", "leases", name=LEASE_NAME))  # to find overlaps
    if policy.connector.permits("jobs"):
        needs.add(Need("update", "batch", "jobs", "finalizers", scope))  # for blockOwnerDeletion
    return needs


def policy_in(objects):
    [config] = of_kind(objects, "ConfigMap")
    return Settings.model_validate(json.loads(config["data"]["settings.json"])).policy


def only(decider, settings):
    return {"settings": settings | {"connector": {"permit": [decider]}}}


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"settings": EVERYTHING},
        {"settings": EVERYTHING, "readOnly": True},
        {"readOnly": True},
        {"readOnly": True, "watchNamespace": "etl"},
        {"settings": KUBEFLOW, "watchNamespace": "etl"},
        {"settings": {"kubeflow": {"mode": "off"}}},
        {"settings": {"kubeflow": {"mode": False}}},
        {"settings": {"connector": {"permit": []}}},
        {"settings": {"maintenance": {"check_fit": True, "halt_after": 2}}},
        {"settings": HEALTH | {"maintenance": {"enabled": True, "namespace": "ops"}}},
        only("maintenance", MAINTENANCE),
        only("maintenance", {"maintenance": {"enabled": True, "check_fit": True, "halt_after": 2}}),
        only("placement", PLACEMENT),
        only("health", HEALTH),
        only("kubeflow", KUBEFLOW),
        {"cluster": "east", "kafka": {"brokers": ["kafka:9092"], "roles": ["connector"]}},
    ],
    ids=json.dumps,
)
def test_rights_equal_needs(values):
    objects = render(values)
    needs = needed(policy_in(objects), values.get("watchNamespace"), values.get("readOnly"))
    rights = granted(objects)
    assert sorted(map(str, needs - rights)) == []
    assert sorted(map(str, rights - needs)) == []


def test_a_decider_that_is_off_but_permitted_keeps_its_writes_to_clean_up_with():
    def writes(settings):
        rights = granted(render({"settings": settings}))
        return {right for right in rights if right.verb not in ("list", "watch")}

    permit = {"connector": {"permit": ["jobs", "maintenance", "health"]}}
    assert writes(permit) == writes(MAINTENANCE | HEALTH)


def test_a_tenant_can_do_without_any_right_outside_its_namespace():
    objects = render({"watchNamespace": "etl", "rbac": {"clusterRoles": False}}, namespace="etl")
    assert {each["metadata"].get("namespace") for each in objects} == {"etl"}
    required = {*needs_for(policy_in(objects), "etl"), *lease_needs("etl")}
    assert required <= granted(objects)


def test_processors_and_viewers_get_no_account():
    objects = render({"kafka": {"brokers": ["kafka:9092"], "roles": ["processor", "viewer"]}})
    assert not of_kind(objects, "ServiceAccount", "Role", "ClusterRole", "Job")
    pods = [each["spec"]["template"] for each in of_kind(objects, "Deployment", "StatefulSet")]
    assert [pod["spec"]["automountServiceAccountToken"] for pod in pods] == [False, False]
