import pytest

from podledger.deciders.kubeflow import decider
from podledger.model import names
from podledger.model.policy import Policy
from podledger.settings import load_settings
from tests.simulation.ledger import Ledger
from tests.unit.deciders.feed import Feed, brief, container, pod, stamp, status, thing

EXCEEDED, SUSPENDED = "exceed RestartLimitReached", "suspend RestartLimitReached"
MARK = {names.SUSPENDED: "why"}
FIELDS = {
    "TFJob": "tfReplicaSpecs",
    "PyTorchJob": "pytorchReplicaSpecs",
    "XGBoostJob": "xgbReplicaSpecs",
    "PaddleJob": "paddleReplicaSpecs",
    "MPIJob": "mpiReplicaSpecs",
    "JAXJob": "jaxReplicaSpecs",
}


def job(kind="PyTorchJob", *, limit=3, policy="OnFailure", suspend=False, **more):
    replicas = {"Worker": {"restartPolicy": policy}, "Master": {"restartPolicy": "Never"}}
    spec = {FIELDS[kind]: replicas, "runPolicy": {"backoffLimit": limit, "suspend": suspend}}
    return thing(kind, "t", spec=spec, **more)


def worker(restarts, name="w0", *, phase="Pending", kind="PyTorchJob", role="worker", **metadata):
    looping = status(phase, init=[container("setup", exit_code=1, restarts=restarts)])
    return pod(name, f"{kind}/t", status=looping, labels={names.REPLICA_TYPE: role}, **metadata)


@pytest.fixture
def feed():
    return Feed("kubeflow")


@pytest.fixture
def acting():
    """The guard has just asked to suspend a job."""
    feed = Feed("kubeflow", kubeflow={"mode": "act"})
    assert brief(feed.sync(job(), worker(3))) == [EXCEEDED]
    [feed.command] = feed.take_sent("command")
    [event] = feed.take_sent("notice")
    assert (event.warning, event.reason) == (True, "RestartLimitReached")
    return feed


@pytest.mark.parametrize("kind", FIELDS)
def test_running_and_pending_pods_share_one_limit(feed, kind):
    assert feed.sync(job(kind), worker(2, "w1", phase="Running", kind=kind)) == []
    [said] = feed.see(worker(1, kind=kind))
    assert (said.subject.kind, said.action) == (kind, "exceed")
    assert said.facts == {"restarts": 3, "pending_restarts": 1, "limit": 3}
    assert feed.see(worker(5, kind=kind)) + feed.sync(job(kind), worker(6, kind=kind)) == []
    assert feed.sent == []


@pytest.mark.parametrize("kind", FIELDS)
def test_default_restart_policies(feed, kind):
    said = feed.sync(job(kind, policy=None), worker(3, kind=kind))
    assert bool(said) == (kind in ("PyTorchJob", "PaddleJob"))


@pytest.mark.parametrize(
    "objects",
    [
        [worker(9)],
        [job(limit=None), worker(9)],
        [job(limit=0), worker(0)],
        [job(), worker(9, phase="Failed")],
        [job(), worker(9, role="master")],
        [job(), worker(9, deletionTimestamp=stamp(1))],
        [job(suspend=True), worker(9)],
        [job(status={"conditions": [{"type": "Failed", "status": "True"}]}), worker(9)],
    ],
)
def test_what_does_not_reach_a_limit(feed, objects):
    assert feed.sync(*objects) == []


def test_a_limit_of_zero_allows_no_restart(feed):
    assert brief(feed.sync(job(limit=0), worker(1))) == [EXCEEDED]


def test_a_pod_that_is_gone_no_longer_counts(feed):
    feed.sync(job(), worker(2))
    assert feed.gone(worker(2)) + feed.see(worker(2, "w1")) == []
    assert brief(feed.see(job(limit=2))) == [EXCEEDED]
    assert feed.sync() + feed.tick(500) + feed.rows == []


def test_a_job_whose_kind_can_no_longer_be_listed_is_not_judged(feed):
    feed.sync(job())
    assert feed.sync(worker(9), kinds=("Job", "Pod")) == []


def test_off_and_read_only():
    assert Feed("kubeflow", kubeflow={"mode": "off"}).sync(job(), worker(9)) == []
    feed = Feed("kubeflow", kubeflow={"mode": "act"})
    assert brief(feed.sync(job(), worker(9), read_only=True)) == [EXCEEDED]
    assert feed.sent == []
    assert feed.sync(job(), worker(9)) == []
    assert [each.type for each in feed.sent] == ["notice", "command"]


def test_a_bare_off_in_yaml_is_accepted(tmp_path):
    (tmp_path / "config.yaml").write_text("kubeflow:\n  mode: off\n")
    assert load_settings(str(tmp_path / "config.yaml"), environment={}).kubeflow.mode == "off"
    assert Policy().kubeflow.mode == "report"


@pytest.mark.parametrize("lost", ["nothing", "the ledger", "the annotation"])
def test_a_resume_is_respected(acting, lost):
    assert acting.see(worker(4)) + acting.sent == []
    said = acting.answer(acting.command, "done", job(suspend=True, annotations=MARK))
    assert brief(said) == [SUSPENDED]
    acting.gone(worker(4))
    if lost == "the ledger":
        acting.ledger = Ledger()

    acting.sync(job(annotations={} if lost == "the annotation" else MARK))
    [again] = acting.see(worker(3, "w1"))

    assert again.action == "exceed" and "left to run" in again.message
    assert [each.type for each in acting.sent] == ["notice"]


def test_a_write_of_unknown_outcome_that_landed_is_not_repeated(acting):
    acting.answer(acting.command, "unknown")
    assert brief(acting.see(job(annotations=MARK))) == [SUSPENDED]
    assert acting.tick(60) + acting.sent == []


def test_a_conflict_is_decided_afresh(acting):
    acting.answer(acting.command, "refused", job(), refusal="Conflict")
    [second] = acting.take_sent("command")
    assert second.action.version > acting.command.action.version
    acting.answer(second, "refused", job(limit=10), refusal="Conflict")
    assert acting.tick(60) + acting.sent == []


def test_a_refusal_is_named_once_and_retried_ever_more_slowly(acting):
    said, tries = [], []
    for second in range(1, 20):
        if acting.command:
            said += acting.answer(acting.command, "refused", refusal="Denied", message="no patch")
        acting.tick(second)
        acting.command = next(iter(acting.take_sent("command")), None)
        tries += [second] if acting.command else []
    assert tries == [1, 3, 7, 15]
    assert brief(said) == ["suspend Refused"]
    assert [each.message for each in acting.sent] == [said[0].message]


def test_a_sync_asks_again_without_another_event(acting):
    assert acting.sync(job(), worker(3)) == []
    assert [each.type for each in acting.sent] == ["command"]


def test_an_error_sets_one_job_aside_until_the_next_sync(monkeypatch):
    feed = Feed("kubeflow", kubeflow={"mode": "act"})
    with monkeypatch.context() as patch:
        patch.setattr(decider, "is_past_limit", None)
        assert brief(feed.sync(job(), worker(3))) == ["set-aside InternalError"]
    assert feed.see(worker(4)) == []
    assert [each.reason for each in feed.sent] == ["SetAside"]
    assert brief(feed.sync(job(), worker(4))) == [EXCEEDED]
