"""`podledger run` as a user runs it: a process of its own."""

import os
import shutil
import sys

from podledger.testing.processes import Server
from podledger.testing.waits import until

PODLEDGER = [sys.executable, "-m", "podledger"]


class Controller:
    """Keeps its state and log in `folder`. It does not start until told to."""

    def __init__(self, folder, *flags, env=None, program=PODLEDGER):
        folder.mkdir(parents=True, exist_ok=True)
        self.state, self._log = folder / "state", folder / "podledger.log"
        self._command = [*program, "run", "--state", str(self.state), *map(str, flags)]
        self._env = os.environ | (env or {})
        self.server = None

    @property
    def log(self):
        """What the latest run has logged."""
        return self.server.output().decode()

    def start(self):
        self.server = Server(self._command, self._log, self._env)
        return self

    async def logged(self, text, count=1):
        def has_logged():
            ended = not self.server.alive
            found = self.log.count(text) >= count
            assert found or not ended, f"it exited without logging {text!r}:\n{self.log}"
            return found

        await until(has_logged, 90, what=f"{text!r} in the log")
        return self

    async def watching(self, clusters=1):
        return await self.logged('"watching"', clusters)

    async def exited(self):
        await until(lambda: not self.server.alive, 90, what="podledger to exit")
        return self.server.process.returncode

    async def stop(self):
        self.server.process.terminate()
        return await self.exited()

    def kill(self, *, wipe=False):
        if self.server:
            self.server.kill()
        if wipe:
            shutil.rmtree(self.state)
