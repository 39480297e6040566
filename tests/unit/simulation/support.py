import json

import yaml

from podledger.simulation.input.source import read_scenario
from podledger.simulation.loop import run
from podledger.simulation.plan import make_plan
from podledger.simulation.report.summary import summarise

STOCK = {"baseline": "stock"}


def plan_of(folder, seed=0, objects=None, **scenario):
    if objects:
        (folder / "dump.json").write_text(json.dumps({"kind": "List", "items": objects}, indent=1))
        scenario["dump"] = "dump.json"
    path = folder / "scenario.yaml"
    path.write_text(yaml.safe_dump({"duration": "1d", "policies": [STOCK]} | scenario))
    return make_plan(read_scenario(str(path)), seed)


def summary_of(folder, **scenario):
    plan = plan_of(folder, **scenario)
    return summarise(plan, [run(plan, each) for each in plan.scenario.policies])


def simulate(folder, **scenario):
    return summary_of(folder, **scenario)["policies"]


def node(name, cpu=8, spec=None, **labels):
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **labels}},
        "spec": spec or {},
        "status": {
            "allocatable": {"cpu": str(cpu), "memory": "64Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def pod(name, on, owner="ReplicaSet/web", cpu=1, **spec):
    kind, _, owner_name = (owner or "").partition("/")
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner_name, "uid": owner}
    container = {"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return {
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": "shop",
            "labels": {"app": owner_name},
            "ownerReferences": [reference | {"controller": True}] if owner else [],
        },
        "spec": {"nodeName": on, "restartPolicy": "Always", "containers": [container], **spec},
        "status": running if on else {},
    }


def budget(app, **spec):
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app, "namespace": "shop"},
        "spec": {"selector": {"matchLabels": {"app": app}}, **spec},
    }
