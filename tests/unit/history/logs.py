"""The recorded logs, rewritten as other sources would deliver them, and a way to replay them."""

import gzip
import io
import json
from datetime import datetime
from functools import cache
from pathlib import Path

from podledger.history.replay import Options, replay
from podledger.history.report.as_json import write_json

RECORDED = Path(__file__).parents[2] / "cases/recorded"
EXPECTED = json.loads((RECORDED / "expected.json").read_text())
KUBELET = "system:node:node-a"


def recorded(name):
    return [json.loads(line) for line in _lines(name)]


@cache
def _lines(name):
    return gzip.decompress((RECORDED / name).read_bytes()).splitlines()


def watch():
    return recorded("watch.jsonl.gz")


def audit():
    return recorded("audit.jsonl.gz")


def objects_in(records):
    for record in records:
        yield from filter(None, map(record.get, ("object", "requestObject", "responseObject")))


def blanked(records):
    """Without the Jobs' statuses, and without the times in managedFields."""
    for raw in objects_in(records):
        raw.get("metadata", {}).pop("managedFields", None)
        if raw.get("kind") == "Job":
            raw["status"] = {}
    return records


def without_responses(events, wanted=lambda event: is_kubelets(event)):
    for event in filter(wanted, events):
        event["level"] = "Request"
        event.pop("responseObject", None)
    return events


def is_kubelets(event):
    target = event["objectRef"]
    return (target["resource"], target.get("subresource")) == ("pods", "status")


def production_audit():
    return without_responses(blanked(audit()))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def cloudwatch(events):
    return [
        {"id": str(number), "timestamp": 1798195439000, "message": json.dumps(event)}
        for number, event in enumerate(events)
    ]


def eks_subscription(events, cluster="east"):
    """As Firehose stores it: no line breaks, and a control message first."""
    head = {"messageType": "DATA_MESSAGE", "logGroup": f"/aws/eks/{cluster}/cluster"}
    check = {"messageType": "CONTROL_MESSAGE", "logEvents": [{"message": "CWL CONTROL MESSAGE"}]}
    messages = cloudwatch(events)
    batches = [head | {"logEvents": messages[at : at + 50]} for at in range(0, len(messages), 50)]
    return "".join(map(json.dumps, [check, *batches]))


def eks_filtered(events):
    return json.dumps({"events": cloudwatch(events), "searchedLogStreams": []}, indent=4)


def eks_s3(events):
    return "".join(f"{event['stageTimestamp'][:23]}Z {json.dumps(event)}\n" for event in events)


def gke_entries(events, cluster="west"):
    done = [event for event in events if event["stage"] == "ResponseComplete"]
    return [_gke_entry(event, cluster) for event in reversed(done)]


def gke(events, indent=2):
    return json.dumps(gke_entries(events), indent=indent)


def _gke_entry(event, cluster):
    target = event["objectRef"]
    group, resource, part = target.get("apiGroup", "core"), target["resource"], "subresource"
    scope = ["namespaces", target["namespace"]] if "namespace" in target else []
    method = ["io.k8s", group, "v1", resource, target.get(part), event["verb"]]
    path = [group, "v1", *scope, resource, target.get("name"), target.get(part)]
    payload = {
        "authenticationInfo": {"principalEmail": event["user"]["username"]},
        "methodName": ".".join(filter(None, method)),
        "resourceName": "/".join(filter(None, path)),
        "status": {"code": 0 if event["responseStatus"]["code"] < 300 else 3},
    }
    for side in ("request", "response"):
        if body := event.get(f"{side}Object"):
            payload[side] = {"@type": f"k8s.io/{body.get('kind', 'Patch')}", **body}
    return {
        "protoPayload": payload,
        "resource": {"type": "k8s_cluster", "labels": {"cluster_name": cluster}},
        "timestamp": event["stageTimestamp"],
    }


def save(folder, *contents):
    paths = []
    for content in contents:
        path = folder / f"log-{len(list(folder.iterdir()))}"
        data = lines(content) if isinstance(content, list) else content
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        paths.append(str(path))
    return paths


def report_of(paths, **options):
    out = io.BytesIO()
    with replay([str(path) for path in paths], Options(**options)) as report:
        write_json(report, out)
    return json.loads(out.getvalue())


def by_name(report):
    return {job["name"]: job for job in report["jobs"]}


def results(report):
    return {
        f"{job['namespace']}/{job['name']}": tuple(
            job[key] for key in ("outcome", "reason", "succeeded", "failed")
        )
        for job in report["jobs"]
    }


RIGHT = {
    name: (job["condition"], job["reason"], job["succeeded"], job["failed"])
    for name, job in EXPECTED.items()
}


def seconds(start, end):
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
