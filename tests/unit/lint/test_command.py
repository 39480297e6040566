import gzip
import json
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from podledger.cli.main import app
from podledger.terminal import printable

ROOT = Path(__file__).parents[3]
CASES = [
    json.loads(line) for line in (ROOT / "tests/cases/warnings.jsonl").read_text().splitlines()
]
JOBS = [case["job"] for case in CASES]
BARE_JOBS = [{"metadata": job["metadata"], "spec": job["spec"]} for job in JOBS]
PUBLIC = ROOT.parent / "shared/cases/public/k8s_objects.jsonl.gz"

SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n"
JOB = """\
apiVersion: batch/v1
kind: Job
metadata: {name: nightly, namespace: etl}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          resources:
            limits:
              memory: 100m
"""


def lint(*arguments, text=None):
    return CliRunner().invoke(app, ["lint", *map(str, arguments)], text, catch_exceptions=False)


def entries(result):
    return json.loads(result.stdout)


FORMS = {
    "yaml": lambda: yaml.safe_dump_all(JOBS),
    "json-lines": lambda: "\n".join(map(json.dumps, JOBS)),
    "array": lambda: json.dumps(JOBS, indent="\t"),
    "list": lambda: yaml.safe_dump({"kind": "List", "items": JOBS}),
    "job-list": lambda: json.dumps({"kind": "JobList", "items": BARE_JOBS}),
    "bare-items": lambda: json.dumps(BARE_JOBS),
    "watch": lambda: "".join(json.dumps({"type": "ADDED", "object": job}) for job in JOBS),
    "utf-16-gzip": lambda: gzip.compress(json.dumps(JOBS).encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_recorded_warnings_in_input_order(form):
    result = lint("-", "-o", "json", text=FORMS[form]())
    assert result.exit_code == 0
    assert [sorted(entry["warnings"]) for entry in entries(result)] == [
        sorted(case["warnings"]) for case in CASES
    ]


def test_helm_output_gives_lines_and_the_template():
    text = (
        f"---\n# Source: c/templates/svc.yaml\n{SERVICE}---\n# Source: c/templates/job.yaml\n{JOB}"
    )
    (entry,) = entries(lint("-", "-o", "json", text=text))
    assert (entry["namespace"], entry["name"], entry["line"]) == ("etl", "nightly", 8)
    assert entry["template"] == "c/templates/job.yaml"
    assert [(each["code"], each["line"]) for each in entry["findings"]] == [
        ("fractional-bytes", 19),
        ("no-disruption-policy", 11),
    ]
    table = lint("-", text=text).stdout
    assert table.startswith("Job etl/nightly (from c/templates/job.yaml)\n  -:19: warning: spec.")


def test_a_number_is_read_exactly():
    text = JOB.replace("100m", "9007199254740992.5")
    assert '"9007199254740992500m"' in lint("-", text=text).stdout


def test_strict_fails_on_warnings_and_not_on_advice():
    assert lint("-", text=JOB).exit_code == 0
    assert lint("-", "--strict", text=JOB).exit_code == 1
    advised = lint("-", "--strict", text=JOB.replace("100m", "100Mi"))
    assert (advised.exit_code, "advice" in advised.stdout) == (0, True)


def test_broken_documents_cost_the_others_nothing(tmp_path):
    file = tmp_path / "jobs.yaml"
    file.write_text("---\n".join([JOB, "a: [\n", JOB.replace("100m", "[]"), JOB]))
    result = lint(tmp_path / "gone.yaml", file, "-o", "json", "--strict")
    assert result.exit_code == 2
    assert [entry["line"] for entry in entries(result)] == [1, 29]
    assert "gone.yaml: no such file" in result.stderr
    assert f"{file}:14: not valid YAML" in result.stderr
    assert f"{file}:27: spec.template.spec.containers[0].resources.limits[memory]" in result.stderr


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("# nothing\n", "an empty file"),
        ("name,count\na,1\n", "plain text"),
        ("replicas: 2\n", "settings"),
        ('{"kind": "Event", "auditID": "1"}', "an audit log"),
    ],
)
def test_input_with_nothing_usable_is_described(text, form):
    result = lint("-", text=text)
    assert result.exit_code == 2
    assert f"standard input: holds no Kubernetes objects; it looks like {form}" in result.stderr


@pytest.mark.parametrize(
    "text",
    [SERVICE, "kind: List\nitems: []", "[]", JOB.replace("batch/v1", "batch.volcano.sh/v1alpha1")],
)
def test_manifests_without_jobs_are_no_error(text):
    result = lint("-", "-o", "json", "--strict", text=text)
    assert (result.exit_code, entries(result)) == (0, [])


def test_a_misspelt_kind_is_not_passed_over():
    result = lint("-", text=JOB.replace("kind: Job", "kind: job"))
    assert result.exit_code == 2
    assert "standard input:2: kind: expected Job or CronJob" in result.stderr


def test_folders(tmp_path):
    assert lint(tmp_path).exit_code == 2
    files = {
        "b.yml": JOB,
        "sub/a.YAML": JOB,
        ".git/c.yaml": JOB,
        "values.yaml": "a: 1",
        "x.md": "[",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    result = lint(tmp_path, "-o", "json")
    assert result.exit_code == 0
    assert [Path(entry["file"]).name for entry in entries(result)] == ["b.yml", "a.YAML"]


def test_names_cannot_act_on_the_terminal():
    text = JOB.replace("nightly", r'"\e]0;title\a[red]\u202e\n"')
    assert lint("-", text=text).stdout.startswith(r"Job etl/\x1b]0;title\x07[red]\u202e\n")
    assert printable("caf\u00e9 \x9b \udcff") == "caf\u00e9 \\x9b \\udcff"


@pytest.mark.skipif(not PUBLIC.exists(), reason="the public objects are not beside the repository")
def test_public_jobs_lint_without_error():
    kinds = [json.loads(line)["kind"] for line in gzip.decompress(PUBLIC.read_bytes()).splitlines()]
    result = lint(PUBLIC, "-o", "json")
    assert result.exit_code == 0
    assert len(entries(result)) == kinds.count("Job") + kinds.count("CronJob") > 0
