import gzip
import json
import random
from pathlib import Path

import pytest
import yaml

from podledger.history import replay
from podledger.history.ordering import sorting
from podledger.history.report import ledger
from tests.unit.history import logs
from tests.unit.history.logs import RECORDED, RIGHT, audit, blanked, production_audit, watch

PUBLIC = Path(__file__).parents[4] / "shared/cases/public/k8s_objects.jsonl.gz"


def of_kind(kind):
    return [event for event in blanked(watch()) if event["object"]["kind"] == kind]


def is_no_creation(event):
    return event["verb"] != "create" or "subresource" in event["objectRef"]


FORMS = {
    "watch": lambda: [watch()],
    "watch, blanked": lambda: [blanked(watch())],
    "jobs, then pods": lambda: [of_kind("Job"), of_kind("Pod")],
    "pods, then jobs, in one file": lambda: [of_kind("Pod") + of_kind("Job")],
    "kubectl": lambda: [path.read_bytes() for path in RECORDED.glob("kubectl-*")],
    "indented": lambda: ["".join(json.dumps(each, indent=4) + "\n" for each in blanked(watch()))],
    "bare objects": lambda: [[event["object"] for event in blanked(watch())]],
    "audit": lambda: [audit()],
    "audit, blanked": lambda: [blanked(audit())],
    "audit, kubelet's requests only": lambda: [production_audit()],
    "audit, responses to creations only": lambda: [
        logs.without_responses(blanked(audit()), is_no_creation)
    ],
    "shipper": lambda: [[{"log": json.dumps(each) + "\n"} for each in production_audit()]],
    "EKS subscription": lambda: [logs.eks_subscription(production_audit())],
    "EKS filter-log-events": lambda: [logs.eks_filtered(production_audit())],
    "EKS S3": lambda: [gzip.compress(logs.eks_s3(production_audit()).encode())],
    "GKE": lambda: [logs.gke(production_audit())],
    "GKE on one line": lambda: [logs.gke(production_audit(), indent=None)],
    "GKE sink": lambda: [logs.gke_entries(production_audit())],
    "audit and watch": lambda: [production_audit(), blanked(watch())],
    "EKS and audit": lambda: [logs.eks_subscription(production_audit()), audit()],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_what_the_stock_controller_did(replayed, form):
    report = replayed(*FORMS[form]())
    assert logs.results(report) == RIGHT
    replaced = []
    for job in report["jobs"]:
        pods = logs.EXPECTED[f"{job['namespace']}/{job['name']}"]["pods"]
        for each in filter(lambda each: each["createdAt"], job["replacements"]):
            assert 0 <= logs.seconds(each["dueAt"], each["createdAt"]) <= 2, each
            assert (each["createdAt"], each["index"]) in [
                (pod["creationTimestamp"], pod["index"]) for pod in pods
            ]
            replaced.append(each["failedPod"])
        assert not job["lowerBounds"]
    assert len(set(replaced)) == len(replaced) == 33  # 61 pods, of which 28 were first attempts
    coverage = report["coverage"]
    assert [coverage[key] for key in ("broken", "cutOff", "podsWithoutOutcome")] == [0, 0, 0]
    assert report["shadow"]["unexplained"] == 0


def test_only_a_failure_that_is_waited_out_has_a_replacement(replayed):
    jobs = logs.by_name(replayed(watch()))
    assert jobs["always-broken"]["replacements"][0] == {
        "failedPod": "always-broken-grrfd",
        "index": None,
        "dueAt": "2026-12-25T10:44:15Z",
        "createdAt": "2026-12-25T10:44:15Z",
    }
    assert len(jobs["always-broken"]["replacements"]) == 3
    assert jobs["deadline"]["replacements"][-1]["createdAt"] is None


def test_the_shadow_is_summed_up(replayed):
    report = replayed(watch())
    assert report["shadow"]["summary"] == "14 Jobs, 1 difference, a known stock defect"
    assert [each["explainedBy"] for each in report["differences"]] == ["ActiveZeroInBackoff"]


@pytest.mark.parametrize("source", [watch, production_audit])
@pytest.mark.parametrize("files", [1, 3])
def test_order_repeats_and_spilling_change_nothing(replayed, monkeypatch, source, files):
    records = source()
    expected = replayed(records)
    for name, small in ("WINDOW_ENTRIES", 16), ("RUN_ENTRIES", 50), ("MOST_RUNS_AT_ONCE", 4):
        monkeypatch.setattr(sorting, name, small)
    monkeypatch.setattr(ledger, "MOST_RECENT_WORKLOADS", 1)
    records += records[100:400]
    random.Random(files).shuffle(records)
    report = replayed(*(records[first::files] for first in range(files)))
    coverage = report.pop("coverage")
    assert coverage["used"] == expected.pop("coverage")["used"] and coverage["repeated"] > 100
    assert report == expected


@pytest.mark.parametrize("step", [1, -1])
def test_a_second_process_changes_nothing(replayed, monkeypatch, step):
    expected = replayed(watch())
    monkeypatch.setattr(replay, "_is_worth_a_process", lambda _: True)
    monkeypatch.setattr(sorting, "WINDOW_ENTRIES", 64)
    assert replayed(watch()[::step]) == expected


def test_a_snapshot_gives_lower_bounds_and_no_wrong_outcome():
    report = logs.report_of([RECORDED / "snapshot.yaml"])
    assert all(job["lowerBounds"] for job in report["jobs"])
    found = logs.results(report)
    for name, (outcome, reason, succeeded, failed) in found.items():
        assert outcome in ("Running", "Unknown") or (outcome, reason) == RIGHT[name][:2]
        assert (succeeded or 0) <= RIGHT[name][2] and (failed or 0) <= RIGHT[name][3]
    assert found["etl/clean-run"] == RIGHT["etl/clean-run"]
    assert found["etl/always-broken"] == ("Running", None, 0, 3)
    assert found["ml/spot-evicted"] == ("Unknown", None, None, None)
    first = logs.by_name(report)["always-broken"]["replacements"][0]
    assert first["dueAt"] == first["createdAt"] == "2026-12-25T10:44:15Z"


def test_every_shape_of_a_snapshot_is_the_same(replayed, tmp_path):
    expected = logs.report_of([RECORDED / "snapshot.yaml"])["jobs"]
    items = yaml.load((RECORDED / "snapshot.yaml").read_text(), yaml.CSafeLoader)["items"]
    assert replayed(yaml.dump_all(items, Dumper=yaml.CSafeDumper))["jobs"] == expected
    dump = tmp_path / "dump/etl"
    dump.mkdir(parents=True)
    (dump / "logs.txt").write_text("epoch 1 of 3\n")
    for kind in ("Pod", "Job"):
        bare = [{**each, "kind": None} for each in items if each["kind"] == kind]
        listing = {"kind": f"{kind}List", "items": [_without_nulls(each) for each in bare]}
        (dump / kind).write_text(json.dumps(listing, indent=2, sort_keys=kind == "Pod"))
    report = logs.report_of([dump.parent])
    assert report["jobs"] == expected
    assert (report["coverage"]["skippedFiles"], report["coverage"]["broken"]) == (1, 0)


def _without_nulls(raw):
    return {key: value for key, value in raw.items() if value is not None}


@pytest.mark.skipif(not PUBLIC.exists(), reason="the public cases are not here")
def test_other_peoples_objects_load(replayed):
    coverage = logs.report_of([PUBLIC])["coverage"]
    assert coverage["records"] == coverage["used"] + coverage["repeated"] == 151
    for line in gzip.decompress(PUBLIC.read_bytes()).splitlines():
        case = json.loads(line)
        report = replayed([case["object"]])
        assert report["coverage"]["used"] == 1
        assert report["jobs"] or case["kind"] != "Job"
