"""A real Apache Kafka broker (KRaft, one node) on loopback.

`python -m podledger.testing.broker` runs one on 127.0.0.1:9092 until Ctrl-C.
"""

import argparse
import base64
import secrets
import shutil
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from podledger.errors import Failure
from podledger.testing import tools
from podledger.testing.processes import LOOPBACK, Server, free_port, is_free, run_to_end

DEVELOPMENT_PORT = 9092
START_TIMEOUT_S = 180
JVM_FLAGS = (
    "-Xms256m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # The optimising compiler would take a core for the first minute.
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
)
ONE_SMALL_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    # After a kill, the node may not register again until its last session has run out.
    "broker.session.timeout.ms": "4000",
    "broker.heartbeat.interval.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
}


class Broker:
    """A context manager: `address` answers, in plain text, once it is entered.

    `settings` override server.properties, except that `listeners` and `advertised.listeners`
    add to the broker's own: {"listeners": "SASL_SSL://127.0.0.1:9094"} opens and advertises one
    more. `storage_flags` go to `kafka-storage format`, as in
    ["--add-scram", "SCRAM-SHA-256=[name=alice,password=secret]"].
    """

    def __init__(
        self,
        settings: Mapping[str, str] | None = None,
        port: int | None = None,
        storage_flags: Sequence[str] = (),
    ) -> None:
        self._java = [str(tools.java()), *JVM_FLAGS, "-cp", f"{tools.kafka_libs()}/*"]
        self._port = port or free_port()
        self.address = f"{LOOPBACK}:{self._port}"
        self.dir = Path(tempfile.mkdtemp(prefix="podledger-broker-"))
        self.log = self.dir / "kafka.log"
        self._config = self.dir / "server.properties"
        self._settings = dict(settings or {})
        self._storage_flags = tuple(storage_flags)
        self._server: Server | None = None

    def __enter__(self) -> Self:
        try:
            lines = (f"{key}={value}\n" for key, value in self._properties().items())
            self._config.write_text("".join(lines))
            self._format_storage()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.dir, ignore_errors=True)

    def start(self) -> None:
        """Start the broker unless it runs, and block until it is ready."""
        if self._server is None or not self._server.alive:
            if not is_free(self._port):
                raise Failure(f"Kafka cannot listen on {self.address}: the port is in use")
            self._server = Server([*self._java, "kafka.Kafka", self._config], self.log)
        server = self._server
        server.wait_until(lambda: b"Kafka Server started" in server.output(), START_TIMEOUT_S)

    def kill(self) -> None:
        """Crash the broker. Its data and address stay for `start`."""
        if self._server is not None:
            self._server.kill()

    def _properties(self) -> dict[str, str]:
        controller = f"{LOOPBACK}:{free_port()}"
        plain = f"PLAINTEXT://{self.address}"
        added = self._settings.get("listeners", "")
        advertised = self._settings.get("advertised.listeners", added)
        return {
            **ONE_SMALL_NODE,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": str(self.dir / "data"),
            **self._settings,
            "listeners": f"{plain},CONTROLLER://{controller},{added}".rstrip(","),
            "advertised.listeners": f"{plain},{advertised}".rstrip(","),
            **self._protocols(),
        }

    def _protocols(self) -> dict[str, str]:
        key = "listener.security.protocol.map"
        names = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
        protocols = {"CONTROLLER": "PLAINTEXT"} | {name: name for name in names}
        for entry in filter(None, self._settings.get(key, "").split(",")):
            listener, _, protocol = entry.strip().partition(":")
            protocols[listener] = protocol
        return {key: ",".join(f"{name}:{protocol}" for name, protocol in protocols.items())}

    def _format_storage(self) -> None:
        # A leading zero byte keeps the ID from starting with "-", which would read as a flag.
        cluster_id = base64.urlsafe_b64encode(b"\0" + secrets.token_bytes(15)).decode().rstrip("=")
        command = ["kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", str(self._config)]
        log = self.dir / "kafka-storage.log"
        run_to_end([*self._java, *command, *self._storage_flags], log, START_TIMEOUT_S)


def _serve(port: int) -> None:
    with Broker(port=port) as broker:
        print(
            f"Kafka {tools.KAFKA_VERSION} is listening on {broker.address}. In another terminal:\n"
            f"\n    podledger run --kafka {broker.address}\n\n"
            f"Its log is {broker.log}. Ctrl-C stops it and deletes its data.",
            flush=True,
        )
        assert broker._server is not None
        status = broker._server.process.wait()
        raise broker._server.failure(f"exited with status {status}")


def _main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m podledger.testing.broker", description="Run a throwaway Kafka broker."
    )
    parser.add_argument("--port", type=int, default=DEVELOPMENT_PORT, help="default: %(default)s")
    port = parser.parse_args().port
    if not 0 <= port < 2**16:
        parser.error(f"--port {port} is not from 0 to 65535")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        _serve(port)
    except KeyboardInterrupt:
        pass
    except Failure as failure:
        print(failure, file=sys.stderr)
        return failure.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(_main())
