"""Which scheduler is under test, and the process that runs it."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from podledger.testing.control_plane import ALONE, ControlPlane
from podledger.testing.processes import Server

STOP_TIMEOUT_S = 30
# With these, a scheduler could take its cluster, bus or settings from outside the test.
WITHHELD_VARIABLES = ("PODLEDGER_", "KUBERNETES_SERVICE_")


@dataclass(frozen=True, init=False)
class Scheduler:
    """A command that schedules the pods whose `spec.schedulerName` is `name`.

    In it, {kubeconfig}, {state} (a folder), {config} (a KubeSchedulerConfiguration) and {name}
    are filled in. A string is split as a shell would split it, but no shell runs it.
    """

    command: tuple[str, ...]
    name: str

    def __init__(
        self, command: str | Sequence[str | Path], name: str = "default-scheduler"
    ) -> None:
        words = shlex.split(command) if isinstance(command, str) else map(str, command)
        object.__setattr__(self, "command", tuple(words))
        object.__setattr__(self, "name", name)
        if not self.command:
            raise ValueError("the scheduler's command is empty")

    @classmethod
    def podledger(cls, *flags: str, name: str = "podledger") -> Self:
        """`podledger run` with placement on, and any further flags."""
        run = (sys.executable, "-m", "podledger", "run", "--kubeconfig={kubeconfig}")
        placing = ("--set=placement.enabled=true", "--set=placement.scheduler_name={name}")
        return cls([*run, "--state={state}", *placing, *flags], name)

    @classmethod
    def kube_scheduler(cls, *flags: str, name: str = "default-scheduler") -> Self:
        """The control plane's own kube-scheduler, unthrottled."""
        return cls(["kube-scheduler", "--config={config}", *ALONE, *flags], name)


class SchedulerProcess:
    """Its state folder lasts from one `start` to the next."""

    def __init__(self, plane: ControlPlane, scheduler: Scheduler) -> None:
        self.scheduler, self._plane = scheduler, plane
        self._folder = Path(tempfile.mkdtemp(prefix="scheduler-", dir=plane.dir))
        self.state = self._folder / "state"
        self.log = self._folder / "scheduler.log"
        self._server: Server | None = None

    def start(self) -> None:
        """Does nothing while it runs."""
        if self._server and self._server.alive:
            return
        self.kill()
        self.state.mkdir(mode=0o700, exist_ok=True)
        blanks = {
            "{kubeconfig}": self._plane.kubeconfig,
            "{state}": self.state,
            "{config}": self._plane.scheduler_config(self.scheduler.name),
            "{name}": self.scheduler.name,
        }
        command = list(self.scheduler.command)
        for blank, value in blanks.items():
            command = [word.replace(blank, str(value)) for word in command]
        env = {k: v for k, v in os.environ.items() if not k.startswith(WITHHELD_VARIABLES)}
        env["KUBECONFIG"] = str(self._plane.kubeconfig)
        env["PATH"] = os.pathsep.join([str(self._plane.bin), *os.get_exec_path()])
        self._server = Server(command, self.log, env)

    def check(self) -> None:
        """Raises if it has ended without being told to."""
        if self._server and not self._server.alive:
            raise self._server.failure(f"exited with status {self._server.process.returncode}")

    def stop(self) -> None:
        """In good order, so that it can give up its Lease to the next."""
        if self._server:
            self._server.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._server.process.wait(STOP_TIMEOUT_S)
        self.kill()

    def kill(self, *, wipe: bool = False) -> None:
        if self._server:
            self._server.kill()
        self._server = None
        if wipe and self.state.exists():
            shutil.rmtree(self.state)
