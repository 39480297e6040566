"""The podledger processes of one stage, restarted when they exit as a kubelet would."""

import asyncio
import json
import sys
import zlib
from collections import Counter

from podledger.testing.processes import Server

CLUSTER = "local"
PARTITIONS = 3
RESTART_AFTER_S = 0.5
SIGNS_OF_A_BUG = ("Traceback", '"set-aside"', "a fault in podledger")


class Member:
    """One state folder, and the process that runs on it. Each run has a log of its own."""

    def __init__(self, folder, flags):
        self.name, self.state = folder.name, folder / "state"
        self.server = None
        self.is_wanted = False
        self._folder, self._flags, self._runs = folder, flags, 0
        folder.mkdir(parents=True)

    @property
    def log(self):
        return self.server.output().decode(errors="replace")

    @property
    def partitions(self):
        """Those that the group last gave to this run, or None before it has joined."""
        lines = [line for line in self.log.splitlines() if "Kafka partitions assigned" in line]
        return json.loads(lines[-1])["partitions"] if lines and self.server.alive else None

    @property
    def folds_the_cluster(self):
        return zlib.crc32(CLUSTER.encode()) % PARTITIONS in (self.partitions or ())

    def start(self):
        self.kill()
        self._runs += 1
        command = [sys.executable, "-m", "podledger", "run", "--state", self.state, *self._flags]
        self.server = Server(command, self._folder / f"{self._runs:03}.log")
        self.is_wanted = True

    def kill(self):
        """It stays down until `start`."""
        self.is_wanted = False
        if self.server:
            self.server.kill()

    def signal(self, number):
        self.server.process.send_signal(number)

    def signs_of_bugs(self):
        for log in sorted(self._folder.glob("*.log")):
            text = log.read_text(errors="replace")
            yield from (f"{log} has {sign}" for sign in SIGNS_OF_A_BUG if sign in text)


class Fleet:
    """Roles are `instance` on the embedded bus; `connector`, `processor` and `viewer` on Kafka."""

    def __init__(self, folder, proxy, broker, settings):
        self.members = {}
        self._folder, self._proxy, self._broker, self._settings = folder, proxy, broker, settings
        self._made = Counter()

    def of(self, role):
        members = self.members.values()
        return [each for each in members if each.is_wanted and each.name.startswith(role)]

    async def add(self, role):
        self._made[role] += 1
        name, flags = f"{role}-{self._made[role]}", []
        if self._broker:
            flags += ["--kafka", self._broker.address, "--role", role]
            flags += ["--set", f"kafka.partitions={PARTITIONS}"]
        if role in ("instance", "connector"):
            flags += ["--kubeconfig", await self._proxy.kubeconfig_for(name)]
            flags += [f"--set={setting}" for setting in self._settings]
        member = self.members[name] = Member(self._folder / name, flags)
        member.start()
        return member

    async def supervise(self):
        try:
            while True:
                await asyncio.sleep(RESTART_AFTER_S)
                for member in self.members.values():
                    if member.is_wanted and not member.server.alive:
                        member.start()
        finally:
            for member in self.members.values():
                member.kill()
