"""Finding out whether Kafka can be reached, and if not, why."""

from __future__ import annotations

import asyncio
import re
import ssl
import time
from typing import NamedTuple

import structlog
from aiokafka import errors
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from podledger.bus.interface import BusUnavailable
from podledger.bus.kafka.security import Security, TokenRefused
from podledger.bus.tasks import cancel
from podledger.errors import BadInput, Failure

log = structlog.get_logger()

START_WAIT_S = 20.0
# A listener of another kind hangs up every time. So does a proxy whose broker is still starting.
HANG_UP_WAIT_S = 3.0
ATTEMPT_TIMEOUT_S = 5.0
RETRY_S = 0.25
DEFAULT_PORT = 9092
LABEL = r"[A-Za-z0-9_-]{1,63}"
ADDRESS = re.compile(rf"(?:\[([0-9A-Fa-f:.]+)\]|({LABEL}(?:\.{LABEL})*\.?))(?::([0-9]{{1,5}}))?")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class _Trouble(NamedTuple):
    cause: str
    hung_up: bool = False


HANGS_UP = _Trouble(
    "takes connections and then closes them: check that kafka.tls and kafka.sasl suit this "
    "listener, and that any token or client certificate is valid",
    hung_up=True,
)


def parse_hosts(hosts: str) -> list[Address]:
    addresses = []
    for number, entry in enumerate(hosts.strip(" ,").split(","), 1):
        found = ADDRESS.fullmatch(entry.strip())
        port = int(found[3] or DEFAULT_PORT) if found else 0
        if not found or not 0 < port < 2**16:
            # Not quoted, because people put passwords in URLs.
            raise BadInput(f"--kafka: address {number} is not HOST:PORT, such as kafka-1:9092")
        addresses.append(Address(found[1] or found[2], port))
    return addresses


async def wait_for_broker(addresses: list[Address], security: Security) -> None:
    """Return once any broker answers. aiokafka's own bootstrap would hide the cause."""
    hosts = ",".join(map(str, addresses))
    started_s = last_silent_s = time.monotonic()
    announced = False
    while trouble := await _try_all(addresses, security):
        now_s = time.monotonic()
        if not trouble.hung_up:
            last_silent_s = now_s
        elif now_s - last_silent_s >= HANG_UP_WAIT_S:
            raise Failure(f"Kafka at {hosts} {trouble.cause}")
        if now_s - started_s >= START_WAIT_S:
            raise BusUnavailable(
                f"cannot reach Kafka at {hosts} after {START_WAIT_S:.0f}s: {trouble.cause}"
            )
        if not announced and not trouble.hung_up:
            log.warning("waiting for Kafka", hosts=hosts, cause=trouble.cause)
            announced = True
        await asyncio.sleep(RETRY_S)


async def _try_all(addresses: list[Address], security: Security) -> _Trouble | None:
    attempts = [asyncio.create_task(_try(address, security)) for address in addresses]
    troubles = []
    try:
        for attempt in asyncio.as_completed(attempts):
            if (trouble := await attempt) is None:
                return None
            troubles.append(trouble)
    finally:
        await cancel(*attempts)
    return min(troubles, key=lambda trouble: trouble.hung_up)


async def _try(address: Address, security: Security) -> _Trouble | None:
    try:
        async with asyncio.timeout(ATTEMPT_TIMEOUT_S):
            connection = await create_conn(*address, **security.client_options())
            try:
                metadata = await connection.send(MetadataRequest([]))
            finally:
                connection.close()
    except TokenRefused as error:
        raise Failure(str(error)) from None
    except errors.SaslAuthenticationFailed:
        raise Failure(
            f"Kafka at {address} refused the {security.mechanism} credentials: check kafka.sasl"
        ) from None
    except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
        raise Failure(
            f"Kafka at {address} does not offer {security.mechanism}: check kafka.sasl.mechanism"
        ) from None
    except TimeoutError:
        return _Trouble("no answer")
    except (OSError, errors.KafkaError) as error:
        return _explain(address, error)
    # aiokafka takes a refused token for a good one, and the broker then answers with nothing.
    return None if metadata.brokers else HANGS_UP


def _explain(address: Address, error: Exception) -> _Trouble:
    for cause in (error, error.__cause__):
        if isinstance(cause, ssl.SSLError):
            reason = getattr(cause, "verify_message", None) or cause.reason
            raise Failure(f"TLS with Kafka at {address} failed ({reason}): check kafka.tls")
    if isinstance(error, ConnectionResetError | errors.KafkaError):
        return HANGS_UP
    if isinstance(error, ConnectionRefusedError):
        return _Trouble("connection refused")
    return _Trouble(str(error))
