"""Runs the connectors of one process, so that no cluster's trouble is another's."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from typing import NoReturn

import structlog

from podledger.bus.tasks import Tasks
from podledger.connector.connector import Connector
from podledger.connector.epoch import Rejected
from podledger.connector.kube.client import Refused, Unreachable
from podledger.errors import Failure
from podledger.model.records import UnknownFormat

PATIENCE_S = 30  # for a first answer, when no cluster at all has given one
RETRY_UNREACHABLE_S, RETRY_REFUSED_S = 1, 30
log = structlog.get_logger()


class Supervisor:
    def __init__(self, connectors: Sequence[Connector]) -> None:
        self.connectors = connectors
        self._troubles: dict[Connector, Failure] = {}
        self._began_at_s = time.monotonic()

    async def run(self) -> NoReturn:
        """Raises a Failure only when not one cluster can be served."""
        async with Tasks() as tasks:
            for connector in self.connectors:
                tasks.start(self._keep_running(connector))
            await tasks.until_failure()

    async def _keep_running(self, connector: Connector) -> None:
        structlog.contextvars.bind_contextvars(cluster=connector.charge.cluster)
        while True:
            trouble = await _run_until_trouble(connector)
            connector.has_started = False
            is_news = str(trouble) != str(self._troubles.get(connector))
            self._troubles[connector] = trouble
            self._give_up_if_hopeless()
            if is_news:
                log.error("cannot serve this cluster yet; trying again", why=str(trouble))
            may_pass = isinstance(trouble, Unreachable)
            await asyncio.sleep(RETRY_UNREACHABLE_S if may_pass else RETRY_REFUSED_S)

    def _give_up_if_hopeless(self) -> None:
        is_patient = time.monotonic() - self._began_at_s < PATIENCE_S
        for connector in self.connectors:
            trouble = self._troubles.get(connector)
            if trouble is None or connector.is_serving:
                return
            if is_patient and isinstance(trouble, Unreachable):
                return
        raise Failure(
            "; ".join(
                f"cluster {connector.charge.cluster!r}: {trouble}"
                for connector, trouble in self._troubles.items()
            )
        )


async def _run_until_trouble(connector: Connector) -> Failure:
    """Raises only what concerns every cluster, such as a full disk."""
    try:
        await connector.run()
    except (Unreachable, Refused, Rejected, UnknownFormat) as trouble:
        return trouble
    except Failure:
        raise
    except Exception as error:
        log.exception("the connector met a fault in podledger")
        return Failure(f"a fault in podledger ({type(error).__name__}); the log has the details")
