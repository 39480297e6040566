import pytest

from podledger.model.convert import MalformedObject, view_of
from podledger.model.records import encode
from podledger.model.selectors import Requirement, Selector

BATCH = "batch.kubernetes.io/"


def raw(metadata=(), **parts):
    return {"metadata": {"name": "a", "uid": "u", **dict(metadata)}, **parts}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, {"parallelism": 1, "completions": 1, "backoff_limit": 6}),
        ({"parallelism": 0}, {"parallelism": 0, "completions": None}),
        ({"completions": 0, "backoffLimit": 0}, {"completions": 0, "backoff_limit": 0}),
        ({"backoffLimitPerIndex": 0}, {"backoff_limit": 2**31 - 1, "backoff_limit_per_index": 0}),
        ({"podReplacementPolicy": "TerminatingOrFailed"}, {"replaces_terminating": True}),
        ({"podFailurePolicy": {"rules": []}}, {"replaces_terminating": False}),
    ],
)
def test_a_job_gets_the_servers_defaults(spec, expected):
    view = view_of("Job", raw(spec=spec))
    assert {name: getattr(view.spec, name) for name in expected} == expected


def test_the_longest_deadline_can_be_stored():
    assert encode(view_of("Job", raw(spec={"activeDeadlineSeconds": 2**63 - 1})))


def test_no_view_holds_env_args_or_other_annotations():
    spec = {"containers": [{"name": "c", "args": ["s3cret"], "env": [{"value": "s3cret"}]}]}
    notes = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "s3cret"}}
    views = (
        view_of("Pod", raw(notes, spec=spec)),
        view_of("Job", raw(notes, spec={"template": {"spec": spec}})),
    )
    assert b"s3cret" not in encode(views)


def test_views_that_differ_only_in_version_are_equal():
    first, second = (view_of("Pod", raw({"resourceVersion": text})) for text in ("9", "10"))
    assert first == second
    assert first.version < second.version


@pytest.mark.parametrize("text", ["", "x", "-1", "1.0", " 1", "2147483648", "\u0663", "9" * 5000])
def test_a_bad_index_is_none_and_a_bad_count_is_zero(text):
    notes = {BATCH + "job-completion-index": text, BATCH + "job-index-failure-count": text}
    view = view_of("Pod", raw({"annotations": notes}))
    assert (view.index, view.index_failures) == (None, 0)


def test_deletion_is_dated_from_the_request():
    times = {"deletionTimestamp": "1970-01-01T00:01:00Z", "deletionGracePeriodSeconds": 45}
    assert view_of("Pod", raw(times)).deleted_at_ms == 15_000


@pytest.mark.parametrize(
    ("owner", "job_uid"),
    [({}, "j"), ({"controller": False}, None), ({"apiVersion": "batch.volcano.sh/v1"}, None)],
)
def test_only_a_controlling_batch_job_owns_a_pod(owner, job_uid):
    usual = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "j", "controller": True}
    assert view_of("Pod", raw({"ownerReferences": [usual | owner]})).job_uid == job_uid


@pytest.mark.parametrize(
    ("kind", "obj", "message"),
    [
        ("Job", raw(), "lacks the field 'spec'"),
        ("Job", raw(spec={"parallelism": "s3cret"}), "bad spec.parallelism"),
        ("Pod", raw({"creationTimestamp": "s3cret"}), "wrong type or form"),
        ("Pod", raw(status=["s3cret"]), "wrong type or form"),
    ],
)
def test_a_malformed_object_is_refused_without_quoting_it(kind, obj, message):
    with pytest.raises(MalformedObject, match=message) as caught:
        view_of(kind, obj)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("operator", "matches"),
    [
        ("In", "yes no no"),
        ("NotIn", "no yes yes"),
        ("Exists", "yes yes no"),
        ("DoesNotExist", "no no yes"),
    ],
)
def test_selector_expressions(operator, matches):
    selector = Selector(requirements=(Requirement("k", operator, ("a",)),))
    found = [selector.matches(labels) for labels in ({"k": "a"}, {"k": "b"}, {})]
    assert found == [word == "yes" for word in matches.split()]
