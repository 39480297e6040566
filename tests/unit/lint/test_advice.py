import pytest

from podledger.lint.findings import lint_job
from podledger.model import names

OURS = {"managedBy": names.MANAGED_BY}
QUEUED = {"kueue.x-k8s.io/queue-name": "gpus"}


def policy(**pattern):
    return {"rules": [{"action": "Ignore", "onPodConditions": [pattern]}]}


def job(annotations=None, labels=None, restart="Never", pod_annotations=None, **spec):
    template = {
        "metadata": {"annotations": pod_annotations},
        "spec": {"restartPolicy": restart, "containers": [{"name": "main"}]},
    }
    return {
        "metadata": {"name": "a", "annotations": annotations, "labels": labels},
        "spec": {"template": template, "podFailurePolicy": policy(type="DisruptionTarget"), **spec},
    }


def advice(job, **defaults):
    return {each.code: each.text for each in lint_job(job, **defaults) if each.kind == "advice"}


@pytest.mark.parametrize(
    ("spec", "defaults", "waits_s"),
    [
        ({}, {}, 630),
        ({"backoffLimit": 1}, {}, 10),
        ({"backoffLimit": 10**9}, {}, 630 + (10**9 - 6) * 600),
        ({"backoffLimitPerIndex": 2}, {}, 30),
        ({"backoffLimitPerIndex": 9, "backoffLimit": 3}, {}, 70),
        (OURS, {"base_ms": 1000, "cap_ms": 4000}, 19),
        (OURS | {"annotations": {names.BACKOFF_BASE: "1m"}}, {"cap_ms": 120_000}, 660),
        (OURS | {"annotations": {names.BACKOFF_CAP: "10s"}}, {}, 60),
        (OURS | {"annotations": {names.BACKOFF_CAP: "soon"}}, {}, 630),
        ({"annotations": {names.BACKOFF_BASE: "1s"}}, {"base_ms": 1000}, 630),
    ],
)
def test_the_deadline_must_outlast_the_waits(spec, defaults, waits_s):
    code = "deadline-before-retries"
    assert code in advice(job(**spec, activeDeadlineSeconds=waits_s), **defaults)
    assert code not in advice(job(**spec, activeDeadlineSeconds=waits_s + 1), **defaults)


FORGIVING = {names.FORGIVE_DISRUPTIONS: "true"}
NO_POLICY = "no-disruption-policy"


@pytest.mark.parametrize(
    ("manifest", "codes"),
    [
        (job(), []),
        (job(activeDeadlineSeconds=1, backoffLimit=0), []),
        (job(activeDeadlineSeconds=1, backoffLimit=2**31 - 1), []),
        (job(podFailurePolicy=None), [NO_POLICY]),
        (job(podFailurePolicy=policy(type="Other")), [NO_POLICY]),
        (job(podFailurePolicy=policy(type="DisruptionTarget", status="False")), [NO_POLICY]),
        (job(FORGIVING, podFailurePolicy=None, **OURS), []),
        (job(FORGIVING, podFailurePolicy=None), [NO_POLICY, "annotation-without-effect"]),
        (job(restart="OnFailure", activeDeadlineSeconds=1), ["on-failure-hides-attempts"]),
        (job(labels=QUEUED, **OURS), ["managed-by-with-multikueue"]),
        (job(labels=QUEUED), []),
        (job(labels=QUEUED | {"kueue.x-k8s.io/multikueue-origin": "hub"}, **OURS), []),
        (job({names.BACKOFF_BASE: "10"}, **OURS), ["malformed-annotation"]),
        (job({names.FORGIVE_DISRUPTIONS: "yes"}, **OURS), ["malformed-annotation"]),
        (job({names.AVOID_FAILED_NODES: "yes"}, **OURS), ["malformed-annotation"]),
        (job({names.MAX_REFUNDS: "101"}, **OURS), ["malformed-annotation"]),
        (job({names.MAX_REFUNDS: "-1"}, **OURS), ["malformed-annotation"]),
        (job({names.MAX_REFUNDS: "3", names.AVOID_FAILED_NODES: "true"}, **OURS), []),
        (job({names.MAX_REFUNDS: "3"}), ["annotation-without-effect"]),
        (job({names.REFUNDS: "{}"}, **OURS), []),
        (job({names.NEXT_ATTEMPT: "2026-01-01T00:00:00Z"}, **OURS), []),
        (job(pod_annotations=FORGIVING, **OURS), ["annotation-without-effect"]),
        (job(FORGIVING, pod_annotations=FORGIVING, **OURS), []),
        ({"spec": {"backoffLimit": 1}}, ["no-containers"]),
    ],
)
def test_codes(manifest, codes):
    assert list(advice(manifest)) == codes


def test_policy_forgives_only_our_jobs_that_do_not_opt_out():
    def is_advised(**options):
        return NO_POLICY in advice(job(podFailurePolicy=None, **options), forgives_disruptions=True)

    assert not is_advised(**OURS)
    assert is_advised()
    assert is_advised(annotations={names.FORGIVE_DISRUPTIONS: "false"}, **OURS)


def test_a_misspelt_annotation_gets_the_nearest():
    text = advice(job({"podledger.io/backof-cap": "1m"}, **OURS))["unknown-annotation"]
    assert text.endswith(f"did you mean {names.BACKOFF_CAP}?")


def test_a_cron_job_does_not_pass_its_own_annotations_on():
    cron_job = {"kind": "CronJob", "metadata": {"annotations": FORGIVING}}
    text = advice(cron_job | {"spec": {"jobTemplate": job(**OURS)}})["annotation-without-effect"]
    assert text.endswith("put it in spec.jobTemplate.metadata.annotations")


def test_advice_is_bounded():
    findings = lint_job(job({f"podledger.io/{'x' * 999}{number}": "" for number in range(500)}))
    assert [len(finding.text) for finding in findings] == [512] * 10
