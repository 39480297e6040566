"""`get` and `explain` know no more than the replay that filled their history."""

import pytest

from tests.unit.history import logs


def without_pods():
    return [each for each in logs.blanked(logs.watch()) if each["object"]["kind"] != "Pod"]


def without_kubelets():
    def is_kept(event):
        return event["objectRef"]["resource"] != "pods" or event["verb"] == "create"

    return list(filter(is_kept, logs.blanked(logs.audit())))


@pytest.fixture
def keep(ask, tmp_path_factory, monkeypatch):
    # Later tests would otherwise log to this one's closed standard error.
    monkeypatch.setattr("podledger.logs.configure_logs", lambda _: None)

    def replay(records):
        [path] = logs.save(tmp_path_factory.mktemp("logs"), records)
        return ask(f"replay {path} -o json").json["jobs"]

    return replay


def listed(ask):
    return {
        f"{job['namespace']}/{job['name']}": (
            job["state"], job["reason"], job["succeeded"], job["failed"]
        )
        for job in ask("get jobs -o json").json["items"]
    }  # fmt: skip


@pytest.mark.parametrize("log", [without_pods, without_kubelets])
def test_unknown_stays_unknown_until_a_fuller_log_is_replayed(ask, keep, log):
    reported = logs.results({"jobs": keep(log())})
    assert listed(ask) == reported
    assert {outcome for outcome, *_ in reported.values()} == {"Unknown"}
    story = ask("explain job/deadline").out
    assert "Its outcome is unknown. The log" in story and "Verdict" not in story

    keep(logs.blanked(logs.watch()))
    assert listed(ask) == logs.RIGHT


def test_a_job_known_only_from_its_pods_has_the_same_first_failure(ask, keep):
    jobs = keep([each for each in logs.watch() if each["object"]["kind"] == "Pod"])
    first = logs.by_name({"jobs": jobs})["deleted-by-user"]["firstFailure"]
    told = ask("explain job/deleted-by-user -o json").json["firstFailure"]["attempt"]
    assert first["pod"] == told["pod"] == "deleted-by-user-pcnkf"


def test_a_job_that_was_seen_to_go_is_deleted(ask, keep):
    events = [
        each for each in logs.watch() if "always-broken" in each["object"]["metadata"]["name"]
    ]
    job = events[0]["object"]
    gone = job | {"metadata": job["metadata"] | {"resourceVersion": "999999"}}
    keep([events[0], {"type": "DELETED", "object": gone}])
    assert listed(ask)["etl/always-broken"][0] == "Deleted"
