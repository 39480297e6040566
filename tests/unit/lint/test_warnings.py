import copy
import json
from pathlib import Path

import pytest

from podledger.lint.findings import WrongType, lint_job

CASES_FILE = Path(__file__).parents[2] / "cases" / "warnings.jsonl"
CASES = {case["name"]: case for case in map(json.loads, CASES_FILE.read_text().splitlines())}


def warnings_of(job):
    return [finding.text for finding in lint_job(job) if finding.kind == "warning"]


def job_with(container=None, **pod):
    return {"spec": {"template": {"spec": {"containers": [container or {}], **pod}}}}


def with_memory(quantity):
    return job_with({"resources": {"limits": {"memory": quantity}}})


def with_paths(paths):
    items = [{"path": path} for path in paths]
    return job_with(volumes=[{"name": "v", "configMap": {"name": "c", "items": items}}])


@pytest.mark.parametrize("name", CASES)
def test_recorded_warnings(name):
    order = sorted if name == "node-selector-two" else list  # random in the server
    assert order(warnings_of(CASES[name]["job"])) == order(CASES[name]["warnings"])


def test_a_cron_job_has_longer_paths():
    case = CASES["everything"]
    cron_job = case["job"] | {
        "kind": "CronJob",
        "spec": {"jobTemplate": {"spec": case["job"]["spec"]}},
    }
    assert warnings_of(cron_job) == [
        text.replace("spec.template.", "spec.jobTemplate.spec.template.")
        for text in case["warnings"]
    ]


@pytest.mark.parametrize(
    ("quantity", "shown"),
    [("1e-999999999", "1e-3"), ("1e999999999", None), ("1." + "0" * 9000 + "1", "1001m")],
    ids=["tiny", "huge", "long"],
)
def test_extreme_quantities(quantity, shown):
    assert [text.split('"')[1] for text in warnings_of(with_memory(quantity))] == (
        [shown] if shown else []
    )


@pytest.mark.parametrize(
    ("job", "count"),
    [
        (with_paths(["same"] * 30_000), 1),
        (with_paths(f"folder/{number}" for number in range(30_000)), 0),
        (with_paths(["a/" * 100_000, "a"]), 1),
        (job_with({"ports": [{"containerPort": 80}] * 30_000}), 36),
        (job_with({"ports": [{"containerPort": 80, "hostPort": n + 1} for n in range(30_000)]}), 0),
    ],
    ids=["same-paths", "other-paths", "deep-path", "same-ports", "other-ports"],
)
def test_long_lists_give_bounded_output(job, count):
    texts = warnings_of(job)
    assert len(texts) == count
    assert all(len(text) <= 256 for text in texts)


def test_values_and_arguments_stay_out_of_findings():
    env = [{"name": "TOKEN", "value": "hunter2"}] * 2
    findings = lint_job(job_with({"env": env, "args": ["hunter2"]}))
    assert "TOKEN" in repr(findings)
    assert "hunter2" not in repr(findings)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"spec": []}, "spec: expected a mapping, but found a list"),
        ({"spec": {"parallelism": "2"}}, "spec.parallelism: expected a whole number"),
        (job_with({"env": {"A": "hunter2"}}), r"containers\[0\].env: expected a list"),
        (with_memory("hunter2"), r"limits\[memory\]: expected a quantity"),
    ],
)
def test_a_wrong_type_is_named_by_its_path(job, message):
    with pytest.raises(WrongType, match=message) as caught:
        lint_job(job)
    assert "hunter2" not in str(caught.value)


def places(value, path=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*path, step)
            yield from places(value[step], (*path, step))


@pytest.mark.parametrize(
    "wrong", [None, True, float("nan"), 10**400, "?", [[]], {"a": {}}], ids=type
)
def test_any_field_of_any_type_gives_findings_or_its_own_path(wrong):
    refused_count = 0
    for path in places(CASES["everything"]["job"]):
        holder = job = copy.deepcopy(CASES["everything"]["job"])
        for step in path[:-1]:
            holder = holder[step]
        holder[path[-1]] = wrong
        try:
            lint_job(job)
        except WrongType as error:
            assert error.path[: len(path)] == path
            refused_count += 1
    assert (refused_count == 0) == (wrong is None)
