"""SIMULATION_SEEDS=5000 runs more. `python -m tests.simulation.scenario SEED` narrates one."""

import re

import pytest

from podledger.deciders.jobs import job, roster, trails
from podledger.deciders.jobs.act import creation, status
from podledger.deciders.jobs.observe import refunds, spec, verdicts
from tests.simulation import workloads as w
from tests.simulation.checker import Violation
from tests.simulation.job_validation import has
from tests.simulation.scenario import MOST_OUTSTANDING, Scenario
from tests.simulation.seeds import AT_ONCE, SEEDS, naming, seeds_from
from tests.simulation.server import START_MS, Invalid, uid_of
from tests.simulation.shadow import shadow
from tests.simulation.stories import NEVER
from tests.simulation.weather import Calm
from tests.simulation.world import World


@pytest.mark.parametrize("first", range(0, SEEDS, AT_ONCE))
def test_every_rule_holds_under_faults(first):
    for seed in seeds_from(first, SEEDS):
        with naming(seed):
            Scenario(seed, bad_nodes=seed % 4 == 3).run()


@pytest.mark.parametrize("first", range(0, SEEDS // 4, AT_ONCE))
def test_a_shadow_reaches_the_same_counts_and_verdicts(first):
    for seed in seeds_from(first, SEEDS // 4):
        with naming(seed):
            compare_with_shadow(Scenario(seed, calm=True).run())


def compare_with_shadow(scenario):
    messages, decisions = shadow(scenario.server)
    assert {message.type for message in messages} <= {"wake"}
    for each in scenario.jobs():
        lives = scenario.checker.stories[uid_of(each)].lives.values()
        if any(life.ended_ms <= life.left_ms < NEVER and not life.listed_as for life in lives):
            continue  # a shadow cannot know that a pod was taken away before it was counted
        about = [decision for decision in decisions if decision.subject.uid == uid_of(each)]
        counts = [(0, 0)] + [
            (d.facts["succeeded"], d.facts["failed"]) for d in about if d.action == "count"
        ]
        reasons = [d.reason for d in about if d.action in ("fail", "complete")]
        stored = each["status"]
        assert reasons == [(has(each, "Complete") or has(each, "Failed"))["reason"]]
        assert counts[-1] == (stored.get("succeeded", 0), stored.get("failed", 0))


def test_a_wide_job_keeps_within_its_limits():
    world = World(w.KINDS, Calm())
    server, peaks = world.server, {"commands": 0, "uncounted": 0}

    def measure(what, news=None, *_):
        if what == "message" and news.type == "command":
            outstanding = world.ledger.fleet.engines["test"].context.outstanding.rows
            peaks["commands"] = max(peaks["commands"], len(outstanding))
            if news.action.type == "write_job_status":
                listed = len(news.action.status.uncounted_failed)
                peaks["uncounted"] = max(peaks["uncounted"], listed)

    world.listeners.append(measure)
    world.connect()
    fields = {"completions": 1100, "parallelism": 1100, "activeDeadlineSeconds": 5}
    server.create(w.new_job("wide", "wide", **fields))
    world.run_until(START_MS + 20_000)
    assert has(server.get("wide"), "Failed")
    assert server.get("wide")["status"]["failed"] == 1100
    assert MOST_OUTSTANDING - 1 <= peaks["commands"] <= MOST_OUTSTANDING
    assert peaks["uncounted"] == 500


def _forget_occupants(job, index):
    if index is not None:
        job.board.mark(index, taken=job.is_decided(index))


def _always_release(backlog, pod):
    return "release" if pod.tracked and not pod.active else None


def _rename_unsure_creates(job, slot, result):
    job.drop_slot(slot)


def _give_up_early(job):
    return "too soon" if job.row.failed == job.spec.backoff_limit > 0 else None


FAULTY_DECIDERS = {
    "one live pod for an index": (job.Job, "review_index", _forget_occupants),
    "within parallelism": (job.Job, "missing", property(lambda j: j.wanted - j.roster.active)),
    "no pod before its backoff ends": (job.Job, "backoff_ends_at_ms", 0),
    "every (failure|success) is counted": (roster.Backlog, "chore", _always_release),
    "the verdict is right": (
        verdicts,
        "RULES",
        ((_give_up_early, True, "BackoffLimitExceeded"), *verdicts.RULES),
    ),
    "every Job finishes": (verdicts, "RULES", verdicts.RULES[:-1]),
    "a finished Job has live pods": (status, "is_wound_up", lambda job: True),
    "parallelism|index|success": (creation, "_settle_slot", _rename_unsure_creates),
}
FAULTY_ON_BAD_NODES = {
    "a refund is for a failure on a suspect node": (
        trails.Trails,
        "blamed",
        lambda self, *key: self._failures(*key),
    ),
    "refunds keep to their cap": (refunds, "_refunds_left", lambda job: job.policy.max_refunds),
    "no refund is taken back": (spec, "absorb_refunds", lambda job: None),
    "a burnt retry is given back": (refunds, "grant_refunds", lambda job, index: []),
    "only the nodes of its own": (trails, "_key", lambda job_uid, index: job_uid),
}


@pytest.mark.parametrize("rule", FAULTY_DECIDERS | FAULTY_ON_BAD_NODES)
def test_the_checker_catches_a_faulty_decider(rule, monkeypatch):
    monkeypatch.setattr(*(FAULTY_DECIDERS | FAULTY_ON_BAD_NODES)[rule])
    bad_nodes = rule in FAULTY_ON_BAD_NODES
    assert any(re.search(rule, _rule_broken_by(seed, bad_nodes)) for seed in range(200))


def _rule_broken_by(seed, bad_nodes):
    try:
        Scenario(seed, bad_nodes=bad_nodes).run()
    except (Violation, Invalid) as error:
        return str(error).partition("{")[0]
    return ""
