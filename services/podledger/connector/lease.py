"""The right to write to a cluster, and the brake that people set on it.

A holder stops 10 s after it sent its last successful renewal, and nobody else starts until 15 s
after it. The 5 s between them are for requests under way, and for error in the server's time.
"""

from __future__ import annotations

import asyncio
import math
import random
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import structlog

from podledger.connector.kube.claims import (
    ALL,
    BY_NAME,
    EVERY_NAMESPACE,
    SCOPE,
    Claim,
    leases_path,
    overlapping_claims,
)
from podledger.connector.kube.client import (
    JSON_PATCH,
    MERGE_PATCH,
    Client,
    Refused,
    Response,
    Unreachable,
)
from podledger.connector.kube.clock import steady_ms
from podledger.connector.kube.watch import Expired, Watch
from podledger.model.names import LEASE_NAME

log = structlog.get_logger()

DURATION_S = 15
HOLD_S = 10.0
RENEW_EVERY_S = 2.0
RETRY_S = 0.5
REQUEST_TIMEOUT_S = 5.0


class _Look(NamedTuple):
    at_ms: float
    ends_at_ms: float  # by the server's clock; the others are by our steady one
    live_until_ms: float


class Lease:
    """`identity` must belong to one process at a time; `scope` is the namespace it acts on."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        identity: str,
        *,
        scope: str | None = None,
        deciders: Collection[str] = (),
    ) -> None:
        self.holder = f"{identity}_{secrets.token_hex(4)}"
        # The deciders that the brake stops. When it stops all, it holds their names and "all".
        self.paused: frozenset[str] = frozenset()
        self.on_brake_change: Callable[[], None] | None = None
        self.is_standing_by = False  # the cluster answers, and another has the Lease
        self._client = client
        self._namespace = namespace
        self._identity = identity
        self._scope = scope
        self._deciders = frozenset(deciders)
        self._path = f"{leases_path(namespace)}/{LEASE_NAME}"
        self._log = log.bind(context=client.target.name, lease=f"{namespace}/{LEASE_NAME}")
        self._held_until_ms = -math.inf
        self._claim: Claim | None = None
        self._looks: dict[str, _Look] = {}  # the last at each Lease, by its namespace
        self._has_taken = self._may_be_ours = False
        self._last_said: object = None
        # Reads and writes take turns, so each answer is newer than the one before.
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()

    @property
    def held(self) -> bool:
        # Read from a clock and not set by a task, which would run too late after a long sleep.
        return steady_ms() < self._held_until_ms

    async def acquire(self) -> None:
        """Waits for as long as it takes, and logs why."""
        self._held_until_ms = -math.inf
        while True:
            try:
                async with self._turn:
                    self.is_standing_by = not await self._try_to_acquire()
                    if not self.is_standing_by:
                        break
            except (Refused, Unreachable) as failure:
                self.is_standing_by = False
                self._say_once("cannot take the Lease yet", why=str(failure))
            # Uneven, so that two who stood back for each other do not meet again.
            await asyncio.sleep(RETRY_S * random.uniform(1, 3))
        self._last_said = None
        self._log.info("holding the Lease", holder=self.holder)

    async def keep(self) -> None:
        """Renews the Lease, and returns when it is lost."""
        watching = asyncio.create_task(self._watch())
        try:
            wait_s = RENEW_EVERY_S
            while self.held:
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(wait_s, self._left_s())):
                        await self._changed.wait()
                self._changed.clear()
                began_at_ms = steady_ms()
                is_renewed = await self.renew()
                took_s = (steady_ms() - began_at_ms) / 1000
                wait_s = RENEW_EVERY_S - took_s if is_renewed else RETRY_S
            self._lose(f"it was not renewed for {HOLD_S:g} s")
        finally:
            watching.cancel()
            await asyncio.wait([watching])

    async def renew(self) -> bool:
        """Whether the server has just confirmed us as holder. A lapsed Lease needs `acquire`."""
        if not self.held:
            return False
        try:
            async with asyncio.timeout(self._left_s()), self._turn:
                # A first try fails if an earlier renewal was applied and its answer lost.
                return await self._try_to_renew() or await self._try_to_renew()
        except (Refused, Unreachable) as failure:
            self._say_once("cannot renew the Lease", why=str(failure))
        except TimeoutError:
            pass
        return False

    async def release(self) -> None:
        """Lets the next holder start at once. If that fails, the Lease runs out by itself."""
        self._held_until_ms = -math.inf
        self._changed.set()
        if self._may_be_ours:
            with suppress(Unreachable):
                await self._vacate()

    async def _try_to_acquire(self) -> bool:
        claim = await self._read()
        if claim and not self._may_take(claim):
            self._say_once("waiting for the Lease", holder=claim.holder)
            return False
        if await self._has_rival():
            return False
        sent_at_ms = steady_ms()
        if not await self._take(claim):
            return False
        # Each of two that start together writes before it looks again, so one sees the other.
        if await self._has_rival():
            await self._vacate()
            return False
        self._held_until_ms = sent_at_ms + HOLD_S * 1000
        return self.held

    def _may_take(self, claim: Claim) -> bool:
        is_restart = not self._has_taken and claim.holder.rpartition("_")[0] == self._identity
        return claim.holder == self.holder or is_restart or not self._is_live(claim)

    def _is_live(self, claim: Claim) -> bool:
        """Its end is fixed on our own clock at first sight, since the server's may leap."""
        now_ms, last = steady_ms(), self._looks.get(claim.namespace)
        if last and last.ends_at_ms == claim.ends_at_ms:
            live_until_ms = last.live_until_ms
        else:
            clock = self._client.clock
            left_ms = claim.ends_at_ms - (clock.earliest_ms() if clock.known else 0)
            # A renewal dated in the future, as after the server's clock is set back, runs out too.
            live_until_ms = now_ms + min(left_ms, claim.duration_ms + REQUEST_TIMEOUT_S * 1000)
            if last and claim.ends_at_ms > last.ends_at_ms:
                # It was renewed since we last looked, however long ago its date says.
                live_until_ms = max(live_until_ms, last.at_ms + claim.duration_ms)
        self._looks[claim.namespace] = _Look(now_ms, claim.ends_at_ms, live_until_ms)
        return now_ms < live_until_ms

    async def _has_rival(self) -> bool:
        claims, _ = await overlapping_claims(self._client, self._scope)
        for claim in claims:
            if claim.namespace != self._namespace and self._is_live(claim):
                self._say_once(
                    "waiting for a podledger that acts on the same Jobs",
                    holder=claim.holder,
                    its_lease=f"{claim.namespace}/{LEASE_NAME}",
                )
                return True
        return False

    async def _take(self, claim: Claim | None) -> bool:
        now = self._now()
        metadata: dict[str, Any] = {
            "name": LEASE_NAME,
            "annotations": {SCOPE: self._scope or EVERY_NAMESPACE},
        }
        spec = {
            "holderIdentity": self.holder,
            "leaseDurationSeconds": DURATION_S,
            "acquireTime": now,
            "renewTime": now,
            "leaseTransitions": claim.transitions + (claim.holder != self.holder) if claim else 0,
        }
        lease = {"metadata": metadata, "spec": spec}
        self._may_be_ours = True
        if claim is None:
            response = await self._client.request(
                "POST", leases_path(self._namespace), lease, urgent=True
            )
        else:
            metadata["resourceVersion"] = claim.version
            response = await self._patch(lease, MERGE_PATCH)
        if response.status == 409:
            return False
        if not response.ok:
            raise response.failure("write the Lease")
        self._has_taken = True
        self._note(Claim.of(response.body))
        return True

    async def _try_to_renew(self) -> bool:
        if not self.held or self._claim is None:
            return False
        sent_at_ms = steady_ms()
        # Tests on our own fields, not on the version, so that an annotation cannot get in the way.
        response = await self._patch(
            [
                {"op": "test", "path": "/spec/holderIdentity", "value": self.holder},
                {"op": "test", "path": "/spec/renewTime", "value": self._claim.renew_time or None},
                {"op": "add", "path": "/spec/renewTime", "value": self._now()},
            ]
        )
        if response.status in (404, 409, 422):
            self._check_holder(await self._read())
            return False
        if not response.ok:
            raise response.failure("write the Lease")
        self._note(Claim.of(response.body))
        # Once it has lapsed, a rival with another Lease may have started.
        if self.held:
            self._held_until_ms = sent_at_ms + HOLD_S * 1000
            self._last_said = None
        return self.held

    async def _vacate(self) -> None:
        await self._patch(
            [
                {"op": "test", "path": "/spec/holderIdentity", "value": self.holder},
                {"op": "remove", "path": "/spec/holderIdentity"},
            ]
        )
        self._may_be_ours = False

    async def _watch(self) -> None:
        """An event may be older than our last renewal, so a new brake is read afresh."""
        while self._claim is not None:
            watch = Watch(self._client, leases_path(self._namespace), self._claim.version, BY_NAME)
            with suppress(Expired):
                async for changes in watch:
                    for kind, lease in changes:
                        claim = None if kind == "DELETED" else Claim.of(lease)
                        self._check_holder(claim)
                        if claim and claim.brake != self._claim.brake:
                            self._changed.set()
            await asyncio.sleep(RENEW_EVERY_S)

    async def _read(self) -> Claim | None:
        response = await self._client.request(
            "GET", self._path, timeout_s=REQUEST_TIMEOUT_S, urgent=True
        )
        if response.status == 404:
            return None
        if not response.ok:
            raise response.failure("read the Lease")
        return self._note(Claim.of(response.body))

    async def _patch(self, patch: object, content_type: str = JSON_PATCH) -> Response:
        return await self._client.request(
            "PATCH",
            self._path,
            patch,
            content_type=content_type,
            timeout_s=REQUEST_TIMEOUT_S,
            urgent=True,
        )

    def _note(self, claim: Claim) -> Claim:
        unknown = claim.brake - self._deciders - {ALL}
        if unknown and (self._claim is None or claim.brake != self._claim.brake):
            self._log.warning(
                "the brake names no known decider, so it stops all of them",
                unknown=sorted(unknown)[:10],
                known=sorted(self._deciders),
            )
        self._claim = claim
        if (paused := claim.paused(self._deciders)) != self.paused:
            self.paused = paused
            self._log.warning("brake set" if paused else "brake lifted", paused=sorted(paused))
            if self.on_brake_change is not None:
                self.on_brake_change()
        return claim

    def _check_holder(self, claim: Claim | None) -> None:
        if claim is None:
            self._lose("it was deleted")
        elif claim.holder != self.holder:
            self._lose(f"it is held by {claim.holder or 'nobody'}")

    def _lose(self, why: str) -> None:
        if self._held_until_ms != -math.inf:
            self._held_until_ms = -math.inf
            self._log.warning("lost the Lease", why=why)
            self._changed.set()

    def _left_s(self) -> float:
        return max(0.0, (self._held_until_ms - steady_ms()) / 1000)

    def _now(self) -> str:
        now = datetime.fromtimestamp(self._client.clock.now_ms() / 1000, UTC)
        return now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")

    def _say_once(self, event: str, **facts: str) -> None:
        if self._last_said != (event, facts):
            self._last_said = event, facts
            self._log.warning(event, **facts)
