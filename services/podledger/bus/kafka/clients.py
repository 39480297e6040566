"""aiokafka's clients, with every option set whose default could hurt."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.producer import sender
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.structs import RecordMetadata

from podledger.bus.interface import BusUnavailable
from podledger.bus.kafka.reach import Address
from podledger.bus.kafka.security import Security
from podledger.bus.kafka.wire import MAX_MESSAGE_BYTES, Outgoing
from podledger.bus.limits import MAX_BATCH_BYTES
from podledger.errors import Failure

log = structlog.get_logger()

REQUEST_TIMEOUT_S = 10.0
# Also how long a transaction left open by a crash can hold readers up, if nobody takes over.
TRANSACTION_TIMEOUT_S = 60
CLOSE_WAIT_S = 1.0
LIBRARY_LOG_INTERVAL_S = 30.0

# A transaction that begins while the last one's markers are being written is told to retry. That
# takes the broker a millisecond or two, and aiokafka would wait 20 on most commits of a busy fold.
sender.BACKOFF_OVERRIDE = 0.002

LASTING_ERRORS = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.InvalidTransactionTimeout,
    errors.IncompatibleBrokerVersion,
)


class Clients:
    def __init__(self, addresses: list[Address], security: Security) -> None:
        self.addresses = addresses
        self.security = security
        self.hosts = ",".join(map(str, addresses))
        self._closing: set[asyncio.Future[None]] = set()
        self._options: dict[str, Any] = {
            "bootstrap_servers": [str(address) for address in addresses],
            "client_id": "podledger",
            "request_timeout_ms": int(REQUEST_TIMEOUT_S * 1000),
            **security.client_options(),
        }

    def admin(self) -> AIOKafkaAdminClient:
        return AIOKafkaAdminClient(**self._options)

    def producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        return AIOKafkaProducer(
            **self._options,
            acks="all",
            linger_ms=0,
            max_batch_size=MAX_BATCH_BYTES // 2,
            max_request_size=MAX_MESSAGE_BYTES,
            transactional_id=transactional_id,
            transaction_timeout_ms=TRANSACTION_TIMEOUT_S * 1000,
        )

    def consumer(self) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            **self._options,
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            max_partition_fetch_bytes=MAX_BATCH_BYTES,  # a larger record still comes, alone
            fetch_max_bytes=8 * MAX_BATCH_BYTES,
            fetch_max_wait_ms=2000,  # a fetch returns as soon as there is anything
        )

    async def close(self, closing: Awaitable[None]) -> None:
        """With the broker down a producer's `stop` waits for it, so let that go on unwatched."""
        task = asyncio.ensure_future(closing)
        self._closing.add(task)
        task.add_done_callback(self._closed)
        await asyncio.wait([task], timeout=CLOSE_WAIT_S)

    def _closed(self, task: asyncio.Future[None]) -> None:
        self._closing.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.debug("a Kafka client did not close cleanly", cause=describe(error))

    @contextmanager
    def explaining_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (errors.KafkaError, TimeoutError) as error:
            # A producer wraps what its sender met.
            for cause in (error, error.__cause__):
                if isinstance(cause, LASTING_ERRORS):
                    raise Failure(
                        f"Kafka at {self.hosts} refused to {action}: {describe(cause)}"
                    ) from error
            raise BusUnavailable(
                f"Kafka at {self.hosts} did not {action}: {describe(error)}"
            ) from error


def describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return str(error) or type(error).__name__


def batches(producer: AIOKafkaProducer, messages: Iterable[Outgoing]) -> Iterator[BatchBuilder]:
    """Sending whole batches spares a future and a size estimate for each record."""
    batch = producer.create_batch()
    for key, value, headers in messages:
        # An empty batch takes a record of any size.
        while batch.append(timestamp=None, key=key, value=value, headers=list(headers)) is None:
            yield batch
            batch = producer.create_batch()
    if batch.record_count():
        yield batch


async def send(
    producer: AIOKafkaProducer, batch: BatchBuilder, topic: str, partition: int
) -> asyncio.Future[RecordMetadata]:
    """Queue a batch. The future ends when it is stored, and may be given up on."""
    stored = await producer.send_batch(batch, topic, partition=partition)
    # Or asyncio prints a traceback when a batch fails after its sender has stopped waiting.
    stored.add_done_callback(lambda _: stored.cancelled() or stored.exception())
    return asyncio.shield(stored)


class _LibraryLog(logging.Handler):
    """In an outage each client logs ten errors a second. One now and then says as much."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until_s = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if errors.GroupCoordinatorNotAvailableError.__name__ in record.getMessage():
            return  # a new broker says so until it has made its offsets topic
        if time.monotonic() >= self._quiet_until_s:
            self._quiet_until_s = time.monotonic() + LIBRARY_LOG_INTERVAL_S
            log.warning("Kafka client error", source=record.name, cause=record.getMessage()[:300])


_LIBRARY_LOG = _LibraryLog()


def tame_library_logs() -> None:
    for name in ("aiokafka", "faust", "mode"):
        logger = logging.getLogger(name)
        logger.setLevel(logging.ERROR)  # below this they also print records and credentials
        logger.addHandler(_LIBRARY_LOG)
        logger.propagate = False
