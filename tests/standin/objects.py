"""Objects with what a busy GPU cluster's have: a sidecar, many labels, full statuses."""

from podledger.model import names
from tests.standin.cluster import merged

ZONES = "abc"
CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
CONDITIONS += ("PodScheduled",)


def node_name(number):
    return f"ip-10-{number // 250}-{number % 250}-17.us-west-2.compute.internal"


def node(number, at):
    name, zone = node_name(number), f"us-west-2{ZONES[number % len(ZONES)]}"
    labels = {f"nvidia.com/gpu.feature-{each}": "true" for each in range(20)} | {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "p5.48xlarge",
        "topology.kubernetes.io/region": "us-west-2",
        "topology.kubernetes.io/zone": zone,
        "example.com/rack": f"rack-{number // 16}",
    }
    room = {"cpu": "192", "memory": "2048Gi", "pods": "110", "nvidia.com/gpu": "8"}
    states = dict.fromkeys(("MemoryPressure", "DiskPressure", "PIDPressure"), "False")
    conditions = [
        {"type": kind, "status": status, "reason": f"Kubelet{kind}", "lastTransitionTime": at}
        for kind, status in (states | {"Ready": "True"}).items()
    ]
    images = [{"names": [f"registry.example/image@sha256:{n:064x}"]} for n in range(30)]
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"providerID": f"aws:///{zone}/i-{number:017x}"},
        "status": {"capacity": room, "allocatable": room, "conditions": conditions}
        | {"images": images},
    }


def template(name, **spec):
    def container(called, cpu, memory):
        amounts = {"cpu": cpu, "memory": memory}
        return {
            "name": called,
            "image": f"registry.example/ml/{called}:2.14.1",
            "args": ["--config", f"/etc/runs/{name}.yaml"],
            "env": [{"name": f"SETTING_{n}", "value": f"value-{n}"} for n in range(12)],
            "resources": {"requests": amounts, "limits": amounts},
            "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        }

    labels = {"app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "training"}
    labels |= {"team": "research", "kueue.x-k8s.io/queue-name": "batch", "cost-centre": "4410"}
    tolerations = [
        {"key": f"node.kubernetes.io/{each}", "operator": "Exists", "effect": "NoExecute"}
        | {"tolerationSeconds": 300}
        for each in ("not-ready", "unreachable")
    ]
    usual = {
        "restartPolicy": "Never",
        "schedulerName": "default-scheduler",
        "containers": [container("main", "2", "16Gi")],
        "initContainers": [container("logs", "100m", "128Mi") | {"restartPolicy": "Always"}],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": tolerations,
    }
    return {"metadata": {"labels": labels}, "spec": usual | spec}


def job(namespace, name, uid, pods, *, managed=True, pod_spec=None, **spec):
    selector = {"batch.kubernetes.io/controller-uid": uid}
    labels = selector | {"batch.kubernetes.io/job-name": name}
    labels |= {"controller-uid": uid, "job-name": name}
    usual = {
        "parallelism": pods,
        "completions": pods,
        "selector": {"matchLabels": selector},
        "template": merged(template(name, **pod_spec or {}), {"metadata": {"labels": labels}}),
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": namespace, "name": name, "uid": uid},
        "spec": usual | ({"managedBy": names.MANAGED_BY} if managed else {}) | spec,
        "status": {},
    }


def pod_of(owner, name, pod_template):
    metadata = owner["metadata"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    own = {
        "namespace": metadata["namespace"],
        "name": name,
        "ownerReferences": [reference | {"name": metadata["name"], "uid": metadata["uid"]}],
    }
    return merged(pod_template, {"kind": "Pod", "metadata": own})


def pod_status(started_at, ended_at=None, exit_code=0, restarts=0):
    """Of a pod that runs, or has ended."""

    def container(name, code):
        ended = {"exitCode": code, "reason": "Error" if code else "Completed"}
        ended |= {"startedAt": started_at, "finishedAt": ended_at}
        state = {"terminated": ended} if ended_at else {"running": {"startedAt": started_at}}
        status = {"name": name, "state": state, "restartCount": restarts if name == "main" else 0}
        return status | {"imageID": f"registry.example/ml/{name}@sha256:{'5e' * 32}"}

    conditions = [
        {"type": kind, "status": str(not (ended_at and "Ready" in kind))}
        | {"lastTransitionTime": ended_at or started_at}
        for kind in CONDITIONS
    ]
    return {
        "phase": ("Failed" if exit_code else "Succeeded") if ended_at else "Running",
        "startTime": started_at,
        "conditions": conditions,
        "containerStatuses": [container("main", exit_code)],
        "initContainerStatuses": [container("logs", 0)],
    }


def request(name, node, **spec):
    drain = {"force": True, "deleteEmptyDir": True}
    return {
        "kind": "NodeMaintenance",
        "metadata": {"namespace": "ops", "name": name},
        "spec": {"requestorID": "ops.example.com", "nodeName": node, "drainSpec": drain} | spec,
    }
