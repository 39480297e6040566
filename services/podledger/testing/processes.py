"""Server processes that cannot outlive the process that started them."""

import re
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from podledger.errors import Failure

LOOPBACK = "127.0.0.1"
# Below the range that systems use for outgoing connections, so that none of those takes a
# server's port before it starts or while it is stopped.
PORTS = range(20_000, 32_000)
LOG_TAIL_BYTES = 2_000

# A watchdog blocks on a pipe that only we hold. However we end, the pipe closes and it kills
# the server's process group. Unlike PR_SET_PDEATHSIG, this works on macOS and does not fire
# when the thread that started the server ends.
_WATCHDOG = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@" 3<&- </dev/null'

_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")

_ports_given: set[int] = set()


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
        return True


def free_port() -> int:
    """A loopback port that nothing listens on, and that no earlier call returned."""
    for _ in PORTS:
        port = secrets.choice(PORTS)  # Not `random`: two seeded processes would collide.
        if port not in _ports_given and is_free(port):
            _ports_given.add(port)
            return port
    raise Failure(f"no free port on {LOOPBACK} from {PORTS[0]} to {PORTS[-1]}")


class Server:
    """A running program, with its output appended to `log`."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            self._log_start = output.tell()
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def output(self) -> bytes:
        """What this run of the program has written so far."""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read()

    def failure(self, what: str) -> Failure:
        text = _COLOUR.sub(b"", self.output())
        tail = text[-LOG_TAIL_BYTES:].decode(errors="replace").strip()
        return Failure(f"{self.log.stem} {what}. Its log ends:\n{tail}")

    def wait_until(self, ready: Callable[[], bool], timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while not ready():
            if not self.alive:
                raise self.failure(f"exited with status {self.process.returncode} at start-up")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {timeout_s:g} s")
            time.sleep(0.1)

    def kill(self) -> None:
        """End it as a crash would. Harmless if it has ended already."""
        self.process.kill()
        self.process.wait()
        if self.process.stdin is not None:
            self.process.stdin.close()


def run_to_end(
    command: Sequence[str | Path], log: Path, timeout_s: float, env: Mapping[str, str] | None = None
) -> None:
    """Run a one-off tool, and raise a Failure with the end of its log unless it succeeds."""
    tool = Server(command, log, env)
    try:
        if status := tool.process.wait(timeout_s):
            raise tool.failure(f"exited with status {status}")
    except subprocess.TimeoutExpired:
        raise tool.failure(f"had not finished after {timeout_s:g} s") from None
    finally:
        tool.kill()
