import pytest

from podledger.lint import live
from podledger.model import names
from podledger.model.convert import view_of
from podledger.model.policy import Policy
from podledger.testing import builders
from tests.unit.deciders.feed import Feed, brief, thing

OLD_LABEL = {"nodeSelector": {"beta.kubernetes.io/arch": "amd64"}}
COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}


def job(*, status=None, annotations=None, generation=1, **options):
    spec = builders.job("j", **options)["spec"]
    metadata = {"annotations": annotations, "generation": generation}
    return thing("Job", "j", spec=spec, status=status, **metadata)


def linted(raw, before=None, **policy):
    return live.with_findings(view_of("Job", raw), raw, before, Policy(**policy))


@pytest.fixture
def feed():
    return Feed("findings")


def test_each_finding_is_said_once(feed):
    warning, advice = feed.see(job(pod=OLD_LABEL))
    assert (warning.action, brief([advice])) == ("warn", ["advise no-disruption-policy"])
    [event] = feed.take_sent("notice")
    assert (event.warning, event.reason, event.message) == (True, "SpecWarning", warning.message)

    assert feed.sync(job(pod=OLD_LABEL)) + feed.sent == []
    said = feed.see(job(pod=OLD_LABEL, activeDeadlineSeconds=5))
    assert brief(said) == ["advise deadline-before-retries"]
    assert [each.reason for each in feed.take_sent("notice")] == ["SpecAdvice"]
    assert feed.sync() + feed.tick(500) + feed.rows == []


@pytest.mark.parametrize(
    "raw",
    [
        job(pod=OLD_LABEL, managed=False),
        job(pod=OLD_LABEL, status=COMPLETE),
        job(annotations={names.BACKOFF_BASE: "soon"}),
    ],
)
def test_some_findings_get_no_event(feed, raw):
    assert len(feed.see(raw)) == 2
    assert feed.sent == []


def test_events_wait_for_an_epoch_that_may_write(feed):
    assert len(feed.sync(job(pod=OLD_LABEL), read_only=True)) == 2
    assert feed.sent == []
    assert feed.sync(job(pod=OLD_LABEL)) == []
    assert len(feed.sent) == 1


def test_only_a_new_spec_or_our_annotations_are_linted_again(monkeypatch):
    first = linted(job())
    monkeypatch.setattr(live, "lint_job", lambda *_, **__: [])
    routine = job(status={"active": 1}, annotations={names.NEXT_ATTEMPT: "soon", "other": "x"})

    assert linted(routine, first).findings == first.findings != ()
    for changed in (job(generation=2), job(parallelism=2), job(annotations={"podledger.io/x": ""})):
        assert linted(changed, first).findings == ()


def test_the_policy_bears_on_advice():
    raw = job(activeDeadlineSeconds=100)
    assert len(linted(raw).findings) == 2
    assert linted(raw, jobs={"backoff": {"cap": "1s"}, "forgive_disruptions": True}).findings == ()


def test_findings_are_bounded_and_a_wrong_type_gives_none():
    env = [{"name": f"V{number // 2}", "value": "s3cret"} for number in range(60)]
    findings = linted(job(pod={"containers": [{"name": "main", "env": env}]})).findings
    assert [each.kind for each in findings] == ["warning"] * live.MOST_FINDINGS_A_KIND + ["advice"]
    assert "s3cret" not in repr(findings)
    assert linted(job(pod={"containers": "main"})).findings == ()
