from datetime import timedelta

import pytest

from podledger.errors import BadInput
from podledger.settings import load_settings

SAMPLE = "jobs:\n  backoff:\n    base: 1s\n    cap: 2s\n\nretention: 3h\nkubeflow:\n  mode: off\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text="", overrides=(), encoding="utf-8", **environment):
        (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
        return load_settings("c.yaml", overrides, environment)

    return load


def refusal(load, *arguments, **environment):
    with pytest.raises(BadInput) as raised:
        load(*arguments, **environment)
    return str(raised.value)


def test_a_flag_beats_a_variable_which_beats_the_file(load):
    variables = {"PODLEDGER_JOBS_BACKOFF_BASE": "5s", "PODLEDGER_JOBS__BACKOFF__CAP": "6s"}

    settings = load(SAMPLE, ["jobs.backoff.base=4s"], **variables)

    assert settings.jobs.backoff.base == timedelta(seconds=4)
    assert settings.jobs.backoff.cap == timedelta(seconds=6)
    assert (settings.retention, settings.kubeflow.mode) == (timedelta(hours=3), "off")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same(load, encoding):
    assert load(SAMPLE.replace("\n", "\r\n"), encoding=encoding) == load(SAMPLE) != load()


def test_the_variables_of_a_service_named_podledger_are_no_settings(load):
    links = {"PODLEDGER_PORT": "tcp://x", "PODLEDGER_METRICS_PORT_80_TCP_ADDR": "x"}

    assert load(**links) == load()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log:\n  levl: info", "c.yaml:2: unknown setting 'log.levl'; did you mean log.level?"),
        ("jobs: 3", "c.yaml:1: jobs is a section"),
        ("- a", "c.yaml:1: settings must be a mapping"),
        ("\nretention: 10", "c.yaml:2: retention: '10' is not a duration"),
        ("retention: 0s", "c.yaml:1: retention: must be at least 1m"),
        ("kafka: {partitions: yes}", "c.yaml:1: kafka.partitions: takes a number"),
        ("kafka: {replication: true}", "c.yaml:1: kafka.replication: takes a number"),
        ("kafka: {prefix: 7}", "c.yaml:1: kafka.prefix: Input should be a valid string; put it in"),
    ],
)
def test_a_bad_file_is_refused_by_line(load, text, message):
    assert refusal(load, text).startswith(message)


def test_a_bad_variable_or_flag_is_named(load):
    assert refusal(load, PODLEDGER_LOG_LEVL="x").endswith("did you mean PODLEDGER_LOG_LEVEL?")
    assert refusal(load, PODLEDGER_X="1") == "unknown variable PODLEDGER_X"
    assert refusal(load, PODLEDGER_LOG_LEVEL="x").startswith("PODLEDGER_LOG_LEVEL: log.level: ")
    assert refusal(load, "", ["retention"]).startswith("--set takes KEY=VALUE")


def test_an_empty_file_name_does_not_mean_the_defaults():
    with pytest.raises(BadInput, match="--config"):
        load_settings("", (), {})


@pytest.mark.parametrize(
    ("text", "overrides"),
    [
        ("kafka: {sasl: {password:hunter2}}", []),
        ("kafka: {sasl: {password hunter2}}", []),
        ("kafka: {sasl: {password: [hunter2]}}", []),
        ('kafka: {sasl: {password: "hunter2', []),
        ("", ["kafka.sasl.password:hunter2=="]),
        ("", ["kafka.sasl.pasword:hunter2=["]),
        ("", ["kafka.sasl.password hunter2"]),
        ("", ["kafka.sasl.password=hunter2"]),
    ],
)
def test_a_slip_near_a_password_does_not_show_it(load, text, overrides):
    assert "hunter2" not in refusal(load, text, overrides)


def test_no_credential_is_part_of_the_policy(load):
    settings = load("kafka: {sasl: {mechanism: PLAIN, username: alice, password: hunter2}}")

    assert "alice" not in settings.policy.model_dump_json()
    assert "hunter2" not in repr(settings)
