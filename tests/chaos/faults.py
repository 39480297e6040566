"""The faults. Each does its harm, sees it bite, undoes it, and returns the evidence.

One that finds no evidence raises `Missed`, and is not counted.
"""

import asyncio
import resource
import signal
import sqlite3
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from podledger.testing.waits import until
from tests.chaos.proxy import expired_watch, refusal

BITE_WITHIN_S = 90
AIM_S = 4
LOG_ROOM_BYTES = 32 * 1024
# The writes after which a crash or a lost reply leaves the most to be put right.
DELICATE = (
    ("POST", "pods"),
    ("POST", "pods"),
    ("PATCH", "pods"),
    ("PATCH", "jobs/status"),
    ("POST", "pods/binding"),
    ("POST", "pods/binding"),
    ("POST", "pods/eviction"),
    ("DELETE", "pods"),
    ("PATCH", "nodes"),
    ("PATCH", "nodemaintenances"),
    ("PATCH", "nodemaintenances/status"),
)


class Missed(Exception):
    pass


class Fault(NamedTuple):
    name: str
    inject: Callable  # (stage, chance) -> evidence
    takes: frozenset[str]  # what no other fault may touch meanwhile
    weight: int = 1  # quick faults are dealt more often


def fault(name, inject, takes, weight=1):
    return Fault(name, inject, frozenset(takes.split()), weight)


async def bitten(sign, what):
    """Awaits a coroutine, or polls a function."""
    try:
        async with asyncio.timeout(BITE_WITHIN_S):
            return await (until(sign, 2 * BITE_WITHIN_S) if callable(sign) else sign)
    except TimeoutError:
        raise Missed(f"waited {BITE_WITHIN_S} s for {what}") from None


async def delicate_write(stage, chance, **options):
    """A write of a chosen kind, or of any kind if that is slow to come."""
    wanted = chance.choice(DELICATE)
    with suppress(TimeoutError):
        async with asyncio.timeout(AIM_S):
            return await stage.proxy.next(lambda call: call[1:] == wanted, **options)
    return await bitten(stage.proxy.next(lambda call: call.is_work, **options), "a write")


def kill(member):
    member.kill()
    if member.server.process.returncode != -signal.SIGKILL:
        member.start()
        raise Missed(f"{member.name} had exited already")


@contextmanager
def paused(*members):
    for member in members:
        member.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for member in members:
            member.signal(signal.SIGCONT)


@contextmanager
def disk_full(member):
    """No file may be written past a small size, which still leaves the log some room."""
    pid, limit = member.server.process.pid, resource.RLIMIT_FSIZE
    old = resource.prlimit(pid, limit)
    resource.prlimit(pid, limit, (member.server.log.stat().st_size + LOG_ROOM_BYTES, old[1]))
    try:
        yield
    finally:
        if member.server.process.pid == pid and member.server.alive:
            resource.prlimit(pid, limit, old)


async def _kill_writer(stage, chance):
    call = await delicate_write(stage, chance, lose_reply=True)
    member = stage.fleet.members[call.member]
    kill(member)
    return member, f"{member.name} died as its {call.verb} {call.resource} landed"


async def kill_leader(stage, chance):
    member, evidence = await _kill_writer(stage, chance)
    member.start()
    return evidence


async def lose_leader(stage, chance):
    member, evidence = await _kill_writer(stage, chance)
    try:
        heir = await bitten(_successor(stage, member), "the standby to take the Lease")
    finally:
        member.start()
    return f"{evidence}; {heir.name} took over"


async def pause_leader(stage, chance):
    member = stage.fleet.members[(await delicate_write(stage, chance)).member]
    with paused(member):
        waits = member.log.count("waiting for the Lease")
        heir = await bitten(_successor(stage, member), "the standby to take the Lease")
        await bitten(stage.pod_created(), "the standby to work")
        # Or a request that had passed its last check would go out now: see docs/faults.md.
        stage.proxy.cut(member.name)
    await bitten(lambda: member.log.count("waiting for the Lease") > waits, "it to stand by")
    return f"{member.name} woke to find that {heir.name} had the Lease"


async def _successor(stage, member):
    while (leader := await stage.leader()) is member:
        pass
    return leader


async def restart_api_server(stage, chance):
    await delicate_write(stage, chance)
    stage.plane.stop_apiserver()
    await asyncio.sleep(down_s := chance.choice([0, 0, 3, 12]))
    watched = asyncio.create_task(stage.proxy.next(lambda call: call.verb == "watch"))
    await asyncio.to_thread(stage.plane.start_apiserver)
    call = await bitten(watched, "a watch to be opened again")
    return f"killed, and started after {down_s} s; {call.member} watched again"


async def expire_watch(stage, chance):
    kind, told = chance.choice(["pods", "jobs", "nodes"]), []

    def expire(call):
        if call[1:] == ("watch", kind) and not told:
            told.append(call.member)
            return expired_watch()
        return None

    await delicate_write(stage, chance)
    with stage.proxy.meddling(expire):
        stage.proxy.cut_watches(kind)
        await bitten(stage.proxy.next(lambda call: told and call[1:] == ("list", kind)), "a list")
    return f"{told[0]} listed {kind} again"


async def throttle(stage, chance):
    share, lasts_s, refused = chance.choice([0.3, 0.6, 1]), chance.uniform(2, 6), []

    def refuse(call):
        if chance.random() >= share:
            return None
        refused.append(call)
        return refusal(429, "TooManyRequests", **{"Retry-After": "1"})

    with stage.proxy.meddling(refuse):
        await asyncio.sleep(lasts_s)
        # Refusing everything for longer would only keep the Lease, and so every write, away.
        share = 0.3
        await bitten(lambda: any(call.is_work for call in refused), "a write to refuse")
    return f"{len(refused)} requests were refused"


async def lose_reply(stage, chance):
    call = await delicate_write(stage, chance, lose_reply=True)
    return f"{call.member} never heard that its {call.verb} {call.resource} landed"


async def fill_ledgers_disk(stage, chance):
    member = stage.fleet.members[(await delicate_write(stage, chance)).member]
    run = member.server
    with disk_full(member):
        await bitten(lambda: not run.alive, "podledger to stop")
    if b"free space" not in run.output():
        raise Missed(f"{member.name} stopped for another reason")
    return f"{member.name} exited with status {run.process.returncode}, and asked for space"


async def restore_old_ledger(stage, chance):
    member = await bitten(stage.leader(), "a leader")
    copy, ledger = member.state.parent / "old-ledger.db", member.state / "ledger.db"
    if not copy.exists() or chance.random() < 0.5:
        copy.unlink(missing_ok=True)
        with closing(sqlite3.connect(ledger)) as live, closing(sqlite3.connect(copy)) as old:
            live.backup(old)
        await asyncio.sleep(chance.uniform(2, 6))
    await delicate_write(stage, chance)
    kill(member)
    undone = _position(ledger) - _position(copy)
    _remove_ledger(member)
    ledger.write_bytes(copy.read_bytes())
    member.start()
    if undone == 0:
        raise Missed("the copy was not old")
    return f"{member.name} was put on a copy {abs(undone)} records away"


async def lose_ledger(stage, chance):
    member, evidence = await _kill_writer(stage, chance)
    _remove_ledger(member)
    member.start()
    return f"{evidence}, and its ledger was deleted"


def _remove_ledger(member):
    for file in member.state.glob("ledger.db*"):
        file.unlink()


def _position(ledger):
    with closing(sqlite3.connect(ledger)) as database:
        return int(database.execute("SELECT total(position) FROM clusters").fetchone()[0])


ON_BOTH_BUSES = (
    fault("kill-leader", kill_leader, "leader", 2),
    fault("lose-leader", lose_leader, "leader"),
    fault("pause-leader", pause_leader, "leader"),
    fault("restart-api-server", restart_api_server, "api"),
    fault("410", expire_watch, "watches", 2),
    fault("429", throttle, "throttle", 2),
    fault("lose-reply", lose_reply, "", 3),
)
ON_EMBEDDED = (
    fault("full-disk", fill_ledgers_disk, "leader"),
    fault("old-ledger", restore_old_ledger, "leader", 2),
    fault("lose-ledger", lose_ledger, "leader"),
)
