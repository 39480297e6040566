"""Whatever befalls the nodes, the writes and the ledger, the marks end up as the suspicions are."""

from contextlib import suppress
from random import Random

import pytest

from podledger.model.health_names import CLEARED_AT, EXEMPT
from tests.unit.deciders.feed import stamp
from tests.unit.health.yard import Yard

NODES = ("n0", "n1", "n2")


def eat(yard, name, chance):
    yard.eat(name)


def remove_the_taint(yard, name, chance):
    yard.see(yard.edit(name, taints=[]))


def delete_a_request(yard, name, chance):
    if yard.requests:
        yard.gone(yard.requests.pop(chance.choice(sorted(yard.requests))))


def annotate(yard, name, chance):
    notes = [{EXEMPT: "true"}, {EXEMPT: None}, {CLEARED_AT: stamp(yard.now + chance.randrange(3))}]
    yard.see(yard.edit(name, annotations=chance.choice(notes)))


def replace_the_node(yard, name, chance):
    uid, is_watched = f"{name}-{yard.now}", chance.random() < 0.5
    old, machine = yard.nodes[name], chance.choice([name, uid])
    yard.nodes[name] = yard.new_node(name, machine, uid=uid, creationTimestamp=stamp(yard.now))
    if is_watched:
        yard.gone(old)
        yard.see(yard.nodes[name])
    else:
        yard.resync()


def restart(yard, name, chance):
    mode = chance.choice(["act", "act", "act", "report", "off"])
    yard.resync(mode=mode, lose_ledger=chance.random() < 0.4)


def lose_results(yard, name, chance):
    for command in yard.take_sent("command"):
        if chance.random() < 0.6 and (written := carry_out(yard, command)):
            yard.see(written)
        yard.answer(command, "unknown")


def obey(yard, name=None, chance=None):
    for _ in range(20):
        for command in yard.take_sent("command"):
            yard.answer(command, "done", carry_out(yard, command))
    assert not yard.take_sent("command"), "it does not come to rest"


def carry_out(yard, command):
    """As the API server does, it refuses a write to what has gone."""
    subject = command.subject
    if subject.kind == "Node" and yard.nodes[subject.name]["metadata"]["uid"] != subject.uid:
        return None
    with suppress(KeyError):
        return yard.carry_out(command)
    return None


MISHAPS = (
    *(eat, eat, eat, obey, obey, lose_results, lose_results, restart, restart),
    *(remove_the_taint, delete_a_request, annotate, replace_the_node),
)


@pytest.mark.parametrize("seed", range(4))
def test_no_mark_outlives_its_suspicion(seed):
    chance, yard = Random(seed), Yard(6, {"enabled": True}, mode="act", max_suspect=2)
    for _ in range(25):
        yard.wait(chance.choice([1, 1, 5]))
        chance.choice(MISHAPS)(yard, chance.choice(NODES), chance)
    for _ in range(3):
        obey(yard)
        yard.wait(600)
    wanted = sorted(name for name, state in yard.suspects.items() if state == "Tainted")
    assert sorted(yard.tainted) == yard.requested == wanted and len(wanted) <= 2
    assert len(wanted) == 2 or "Held" not in yard.suspects.values()
    assert not [key for key in yard.rows if key.kind == "health.errand"]
    for name in wanted:
        remove_the_taint(yard, name, chance)
    assert not yard.suspects.keys() & wanted
