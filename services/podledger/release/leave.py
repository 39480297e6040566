"""The course of `podledger release`: look, tell, ask, undo."""

from __future__ import annotations

import asyncio
import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from podledger.connector.kube.bulk import apply_all, check_namespace
from podledger.connector.kube.claims import ALL, Claim
from podledger.connector.kube.client import Client
from podledger.connector.kube.credentials import Target
from podledger.errors import BadInput, Failure
from podledger.model.names import LEASE_NAME, PAUSED
from podledger.release.finalizers import RemoveFinalizer
from podledger.release.progress import Progress
from podledger.release.replacement import (
    command_on,
    full_name,
    replacement_text,
    why_not_replaced,
)
from podledger.release.survey import Survey, survey
from podledger.release.undo import Undo, acting_claims
from podledger.terminal import printable, say

DECIDERS = (RemoveFinalizer.decider,)
DROP_MANAGED_BY = '[{"op":"remove","path":"/spec/jobTemplate/spec/managedBy"}]'


@dataclass(frozen=True)
class Leaving:
    target: Target
    namespace: str | None
    kubectl: Sequence[str]  # the command that reaches this cluster, for the advice that we print

    def run(self, *, dry_run: bool, confirmed: bool) -> None:
        found, acting = asyncio.run(self._look())
        self._tell(found)
        undos: list[Undo] = [RemoveFinalizer(pod) for pod in found.held_pods]
        if acting:
            say(*self._about(acting))
        if not undos:
            say("No pod has a finalizer of podledger's.")
        elif dry_run:
            say(f"Would remove {_count(undos)}. This was a dry run: nothing was changed.")
        elif acting:
            raise Failure(f"did not remove {_count(undos)}, as podledger is running")
        else:
            if not confirmed:
                _ask(undos)
            asyncio.run(self._undo(undos))
        if found.gaps:
            raise Failure(printable("; ".join(found.gaps)))

    async def _look(self) -> tuple[Survey, list[Claim]]:
        async with Client(self.target, read_only=True) as client:
            if self.namespace is not None:
                await check_namespace(client, self.namespace)
            # Before the survey, or a podledger that is just stopping could add pods after it.
            acting, is_complete = await acting_claims(client, self.namespace, DECIDERS)
            found = await survey(client, self.namespace)
        if not is_complete:
            say("You may not read every podledger Lease: make sure yourself that it has stopped.")
        return found, acting

    def _tell(self, found: Survey) -> None:
        where = f"namespace {self.namespace}" if self.namespace else "all namespaces"
        say(f"Context {self.target.name} ({self.target.server}), {where}.")
        say(f"Unfinished Jobs that podledger manages: {len(found.unfinished) or 'none'}")
        replacements = []
        for job, pods in found.unfinished:
            progress = Progress.of(job, pods)
            if reason := why_not_replaced(job):
                say(f"  {full_name(job)}: {progress}; no replacement, as {reason}")
            else:
                say(f"  {full_name(job)}: {progress}")
                replacements.append(replacement_text(job, progress, self.kubectl))
        count = len(found.cron_jobs) or ("unknown" if found.gaps else "none")
        say(f"CronJobs that name podledger: {count}")
        for cron_job in found.cron_jobs:
            flags = ("--type=json", "-p", DROP_MANAGED_BY)
            fix = command_on(self.kubectl, "patch", "cronjob", cron_job, *flags)
            say(f"  {full_name(cron_job)}; fix it with:", f"    {fix}")
        try:
            print(*replacements, sep="", end="", flush=True)
        except OSError as error:
            message = f"cannot write the replacements: {error.strerror}; nothing was changed"
            raise Failure(message) from None

    def _about(self, acting: list[Claim]) -> list[str]:
        lines = []
        for claim in acting:
            brake = ["annotate", "--overwrite", "lease", LEASE_NAME, f"{PAUSED}={ALL}"]
            lines += [
                f"podledger is running: {claim.holder} holds {claim.namespace}/{LEASE_NAME}.",
                "It would put finalizers back and create more pods. Stop it (the Lease of one that",
                f"was killed runs out in {claim.duration_ms // 1000} s), or set the brake:",
                f"    {shlex.join([*self.kubectl, '-n', claim.namespace, *brake])}",
            ]
        return lines

    async def _undo(self, undos: list[Undo]) -> None:
        async with Client(self.target) as client:
            # The question may have waited for hours.
            acting, _ = await acting_claims(client, self.namespace, DECIDERS)
            if acting:
                say(*self._about(acting))
                raise Failure(f"did not remove {_count(undos)}, as podledger is running")
            failures = await apply_all(undos, lambda undo: undo.apply(client))
        say(*(f"  {undo}: {why}" for undo, why in failures))
        if failures:
            left = _count([undo for undo, _ in failures])
            raise Failure(f"could not remove {left} of {len(undos)}; it is safe to run this again")
        say(f"Removed {_count(undos)}.")


def _ask(undos: list[Undo]) -> None:
    if sys.stdin is None or not sys.stdin.isatty():
        raise BadInput(
            f"nothing was changed, as there is no terminal to ask on; "
            f"add --yes to remove {_count(undos)}, or --dry-run only to look"
        )
    say("If podledger takes these Jobs up again, it cannot count the pods that were released.")
    print(f"Remove {_count(undos)}? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Failure("nothing was changed")


def _count(undos: list[Undo]) -> str:
    kinds = Counter(undo.kind for undo in undos)
    return " and ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in kinds.items())
