"""Deals faults into rounds, plays them on a stage, and has the audit log judged."""

import asyncio
import random
import time
from collections import Counter, deque
from dataclasses import dataclass, field

from tests.chaos import judge
from tests.chaos.faults import ON_BOTH_BUSES, ON_EMBEDDED, Missed
from tests.chaos.judge.audit import History
from tests.chaos.kafka_faults import ON_KAFKA
from tests.chaos.stage import PATIENCE_S, Stage

FAULTS = {"embedded": ON_BOTH_BUSES + ON_EMBEDDED, "kafka": ON_BOTH_BUSES + ON_KAFKA}
MOST_IN_A_ROUND = 3
SCARCE = {"leader", "processors"}
MOST_TRIES = 3
PODS_BETWEEN_ROUNDS = 3


@dataclass
class Report:
    bus: str
    bitten: Counter = field(default_factory=Counter)
    missed: int = 0
    tally: dict = field(default_factory=dict)
    breaches: dict = field(default_factory=dict)  # cases, by rule


def deal(faults, count, chance):
    """Rounds of faults that can overlap. Every kind comes once before any comes again."""
    pile = chance.sample(faults, len(faults))
    while len(pile) < count:
        deck = [fault for fault in faults for _ in range(fault.weight)]
        pile += chance.sample(deck, len(deck))
    # Those that take a scarce part go first, and set the number of rounds. The rest spread out.
    rounds = []
    for fault in sorted(pile[:count], key=lambda fault: not fault.takes & SCARCE):
        if not (fitting := [each for each in rounds if _fits(fault, each)]):
            rounds.append([fault])
        else:
            min(fitting, key=len).append(fault)
    return chance.sample(rounds, len(rounds))


def _fits(fault, others):
    return len(others) < MOST_IN_A_ROUND and not any(fault.takes & each.takes for each in others)


class Campaign:
    """The seed fixes the faults, their order and the workloads, but not how they interleave."""

    def __init__(self, bus, count, seed, folder, only=()):
        self._chance = random.Random(f"{seed} {bus}")
        faults = [fault for fault in FAULTS[bus] if not only or fault.name in only]
        self._rounds = deque(deal(faults, count, self._chance))
        self._stage, self._report = Stage(bus, folder / bus, seed), Report(bus)
        self._began_s = time.monotonic()

    async def run(self):
        stage, report = self._stage, self._report
        async with stage.running():
            await stage.populate()
            await stage.services_are_up()
            try:
                await self._play()
            except* TimeoutError:
                report.breaches["work goes on"] = [f"it stood still for {PATIENCE_S} s"]
            await stage.take_census()
        history = await asyncio.to_thread(self._read_history)
        report.tally = judge.tally(history)
        report.breaches |= judge.breaches(history)
        members = stage.fleet.members.values()
        if signs := [sign for member in members for sign in member.signs_of_bugs()]:
            report.breaches["podledger meets no error of its own"] = signs
        return report

    async def _play(self):
        async with asyncio.TaskGroup() as group:
            working = group.create_task(self._stage.workloads.run())
            while self._rounds:
                await self._see_work_go_on()
                await self._play_round(self._rounds.popleft())
            self._stage.workloads.is_winding_down = True
            self._say("no more faults; the work must finish")
            await asyncio.wait_for(working, PATIENCE_S)

    async def _see_work_go_on(self):
        async with asyncio.timeout(PATIENCE_S):
            for _ in range(PODS_BETWEEN_ROUNDS):
                await self._stage.pod_created()

    async def _play_round(self, faults):
        """A fault that missed is tried again alone, since its company may have been the cause."""
        seeds = [self._chance.random() for _ in faults]
        hits = await asyncio.gather(*map(self._inject, faults, seeds))
        for fault, seed, has_hit in zip(faults, seeds, hits, strict=True):
            for attempt in range(1, MOST_TRIES):
                if not has_hit:
                    await self._see_work_go_on()
                    has_hit = await self._inject(fault, seed + attempt)
            if not has_hit:
                self._report.breaches.setdefault("every fault bites", []).append(fault.name)

    async def _inject(self, fault, seed):
        chance = random.Random(seed)
        await asyncio.sleep(chance.uniform(0, 2))
        try:
            evidence = await fault.inject(self._stage, chance)
        except Missed as miss:
            self._report.missed += 1
            self._say(f"{fault.name} missed: {miss}")
            return False
        self._report.bitten[fault.name] += 1
        self._say(f"{self._report.bitten.total():3} {fault.name}: {evidence}")
        return True

    def _read_history(self):
        with self._stage.audit_log.open() as lines:
            return History(lines)

    def _say(self, text):
        elapsed_s = time.monotonic() - self._began_s
        print(f"{time.strftime('%T')} {elapsed_s:5.0f} s  {self._stage.bus:8} {text}", flush=True)
