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
from podledger.connector.kube.client import Client, Refused
from podledger.connector.kube.credentials import Target
from podledger.errors import BadInput, Failure
from podledger.model.names import LEASE_NAME, PAUSED
from podledger.release.finalizers import RemoveFinalizer
from podledger.release.nodes import GiveBack, count_taken, marked_nodes
from podledger.release.progress import Progress
from podledger.release.repairs import repair_lines
from podledger.release.replacement import (
    command_on,
    full_name,
    replacement_text,
    why_not_replaced,
)
from podledger.release.survey import Survey, survey
from podledger.release.undo import Undo, live_claims, unbraked
from podledger.terminal import printable, say

DROP_MANAGED_BY = '[{"op":"remove","path":"/spec/jobTemplate/spec/managedBy"}]'


@dataclass(frozen=True)
class Leaving:
    target: Target
    namespace: str | None
    kubectl: Sequence[str]  # the command that reaches this cluster, for the advice that we print

    def run(self, *, dry_run: bool, confirmed: bool) -> None:
        node_gaps: list[str] = []
        found, nodes, claims = asyncio.run(self._look(node_gaps))
        self._tell(found)
        self._tell_nodes(nodes)
        undos: list[Undo] = [RemoveFinalizer(pod) for pod in found.held_pods]
        undos += [node for node in nodes if not node.repairs]
        if acting := unbraked(claims, _deciders([*undos, *nodes])):
            say(*self._about(acting))
        if not undos:
            say("There is nothing else to remove." if nodes else "There is nothing to remove.")
        elif dry_run:
            say(f"Would remove {_count(undos)}. This was a dry run: nothing was changed.")
        elif acting:
            raise Failure(f"did not remove {_count(undos)}, as podledger is running")
        else:
            if not confirmed:
                _ask(undos)
            asyncio.run(self._undo(undos))
        if gaps := found.gaps + node_gaps:
            raise Failure(printable("; ".join(gaps)))

    async def _look(self, node_gaps: list[str]) -> tuple[Survey, list[GiveBack], list[Claim]]:
        async with Client(self.target, read_only=True) as client:
            if self.namespace is not None:
                await check_namespace(client, self.namespace)
            # Before the survey, or a podledger that is just stopping could add pods after it.
            claims, is_complete = await live_claims(client, self.namespace)
            found = await survey(client, self.namespace)
            nodes = await self._look_at_nodes(client, node_gaps)
        if not is_complete:
            say("You may not read every podledger Lease: make sure yourself that it has stopped.")
        return found, nodes, claims

    async def _look_at_nodes(self, client: Client, gaps: list[str]) -> list[GiveBack]:
        """Nodes and their queue belong to no namespace, so -n changes neither."""
        if self.namespace is None:
            try:
                return await marked_nodes(client)
            except Refused as refused:
                gaps.append(f"node maintenance was left as it is: {refused}")
        elif count := await count_taken(client, self.namespace):
            say(
                f"Maintenance requests that podledger holds in this namespace: {count}. They and",
                "their nodes are left as they are; run this without -n to give the nodes back.",
            )
        return []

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

    def _tell_nodes(self, nodes: list[GiveBack]) -> None:
        if free := [node for node in nodes if not node.repairs]:
            say(f"Nodes to give back: {len(free)}")
            say(*(f"  {node.name}: {_count([node])}" for node in free))
        if repairs := [node for node in nodes if node.repairs]:
            say(f"Nodes under repair, which are left as they are: {len(repairs)}")
            say(*(line for node in repairs for line in repair_lines(node, self.kubectl)))

    def _about(self, acting: list[Claim]) -> list[str]:
        lines = []
        for claim in acting:
            brake = ["annotate", "--overwrite", "lease", LEASE_NAME, f"{PAUSED}={ALL}"]
            lines += [
                f"podledger is running: {claim.holder} holds {claim.namespace}/{LEASE_NAME}.",
                "It would put back what is removed, and start more. Stop it (the Lease of one that",
                f"was killed runs out in {claim.duration_ms // 1000} s), or set the brake:",
                f"    {shlex.join([*self.kubectl, '-n', claim.namespace, *brake])}",
            ]
        return lines

    async def _undo(self, undos: list[Undo]) -> None:
        async with Client(self.target) as client:
            # The question may have waited for hours.
            claims, _ = await live_claims(client, self.namespace)
            if acting := unbraked(claims, _deciders(undos)):
                say(*self._about(acting))
                raise Failure(f"did not remove {_count(undos)}, as podledger is running")
            failures = await apply_all(undos, lambda undo: undo.apply(client))
        say(*(f"  {undo}: {why}" for undo, why in failures))
        if failures:
            left = _count([undo for undo, _ in failures])
            total = sum(len(undo.marks) for undo in undos)
            raise Failure(f"could not remove {left} of {total}; it is safe to run this again")
        say(f"Removed {_count(undos)}.")


def _ask(undos: list[Undo]) -> None:
    if sys.stdin is None or not sys.stdin.isatty():
        raise BadInput(
            f"nothing was changed, as there is no terminal to ask on; "
            f"add --yes to remove {_count(undos)}, or --dry-run only to look"
        )
    if RemoveFinalizer.deciders <= _deciders(undos):
        say("If podledger takes these Jobs up again, it cannot count the pods that were released.")
    print(f"Remove {_count(undos)}? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Failure("nothing was changed")


def _deciders(undos: Sequence[Undo]) -> set[str]:
    """Those that must be stopped. With nothing to undo, Jobs may still be about to get pods."""
    return {each for undo in undos for each in undo.deciders} or set(RemoveFinalizer.deciders)


def _count(undos: Sequence[Undo]) -> str:
    marks = Counter(mark for undo in undos for mark in undo.marks)
    *most, last = [f"{count} {mark}{'s' * (count > 1)}" for mark, count in marks.items()]
    return f"{', '.join(most)} and {last}" if most else last
