"""What the scenes of the demo share: the control plane, the controller and the narrator."""

from __future__ import annotations

import subprocess
import sys
import time
from pathlib import Path

from podledger.errors import Failure
from podledger.testing.api import Api
from podledger.testing.control_plane import ControlPlane
from podledger.testing.processes import Server

PODLEDGER = (sys.executable, "-m", "podledger")


class Stage:
    def __init__(self, plane: ControlPlane, api: Api) -> None:
        self.plane, self.api = plane, api
        self._state = plane.dir / "state"
        self._began_at_s = time.monotonic()

    def start_controller(self, *settings: str) -> Server:
        flags: list[str | Path] = ["--kubeconfig", self.plane.kubeconfig, "--state", self._state]
        flags += [f"--set={setting}" for setting in settings]
        return Server([*PODLEDGER, "run", *flags], self.plane.dir / "podledger.log")

    def say(self, who: str, what: str) -> None:
        print(f"{time.monotonic() - self._began_at_s:5.1f}s  {who:<7} {what}", flush=True)

    def kubectl(self, *words: str) -> None:
        program: list[str | Path] = [self.plane.bin / "kubectl", "--kubeconfig"]
        _show(f"kubectl {' '.join(words)}", [*program, self.plane.kubeconfig, *words])

    def podledger(self, *words: str) -> None:
        _show(f"podledger {' '.join(words)}", [*PODLEDGER, *words, "--state", self._state])


def _show(title: str, command: list[str | Path]) -> None:
    print(f"\n$ {title}", flush=True)
    if subprocess.run(command, check=False).returncode:
        raise Failure(f"`{title}` failed")
