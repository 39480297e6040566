"""`podledger request`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated

from typer import Argument, Exit, Option

from podledger.cli.cluster_options import Context, DryRun, Kubeconfig
from podledger.errors import BadInput
from podledger.terminal import say

MOST_URGENT = 1000
INTERRUPTED = 130


def _selector(*flags: str, help: str) -> object:
    return Option(*flags, metavar="SELECTOR", help=help)


def request(
    nodes: Annotated[list[str] | None, Argument(metavar="NODE", help="Nodes, by name.")] = None,
    selector: Annotated[
        str | None, _selector("--selector", "-l", help="Also the nodes with these labels.")
    ] = None,
    dry_run: DryRun = False,
    wait: Annotated[
        bool, Option("--wait", help="Show progress, and print each node's name when it is Ready.")
    ] = False,
    withdraw: Annotated[
        bool, Option("--withdraw", help="Delete these nodes' requests, to give the nodes back.")
    ] = False,
    requestor: Annotated[
        str, Option(metavar="ID", help="Who asks. Each requestor has requests of its own.")
    ] = "podledger",
    urgency: Annotated[
        int | None, Option(metavar="N", min=0, max=MOST_URGENT, help="Higher goes first.")
    ] = None,
    wait_for: Annotated[
        str | None, _selector("--wait-for", help="Let these pods finish before the drain.")
    ] = None,
    wait_for_timeout: Annotated[
        str | None, Option(metavar="DURATION", help="But no longer than this, such as 2h.")
    ] = None,
    no_drain: Annotated[bool, Option("--no-drain", help="Only cordon; evict nothing.")] = False,
    pod_selector: Annotated[
        str | None, _selector("--pod-selector", help="Evict only the pods with these labels.")
    ] = None,
    resource: Annotated[
        list[str] | None,
        Option(metavar="REGEX", help="Evict only pods that request it, such as nvidia.com/gpu."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Also evict pods with no controller.")] = False,
    delete_emptydir_data: Annotated[
        bool, Option("--delete-emptydir-data", help="Also evict pods with an emptyDir volume.")
    ] = False,
    namespace: Annotated[
        str | None,
        Option("--namespace", "-n", metavar="NAME", help="Default: the context's."),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Ask for nodes to be cordoned and drained, each in its turn.

    Files one NodeMaintenance request a node; running it again files no more. A Ready node stays
    cordoned, and keeps its slot in the queue, until you give it back with --withdraw.
    """
    import asyncio

    from podledger.connector.kube.credentials import find_targets
    from podledger.logs import configure_logs
    from podledger.requesting import course
    from podledger.requesting.nodes import Choice
    from podledger.requesting.order import Order
    from podledger.settings import LogSettings

    draining = {
        "--pod-selector": pod_selector,
        "--resource": resource,
        "--force": force,
        "--delete-emptydir-data": delete_emptydir_data,
    }
    filing = {"--urgency": urgency, "--wait-for": wait_for, "--no-drain": no_drain, **draining}
    _refuse_beside("--no-drain", no_drain, draining)
    _refuse_beside("--withdraw", withdraw, filing)
    _refuse_beside("--dry-run", dry_run, {"--wait": wait})
    names = [name.removeprefix("node/") for name in nodes or ()]  # as kubectl -o name prints them
    choice = Choice(names, selector)
    configure_logs(LogSettings(format="text"))
    [target] = find_targets(kubeconfig, [] if context is None else [context])
    order = Order(
        namespace=target.namespace if namespace is None else namespace,
        requestor=requestor,
        drain=not no_drain,
        force=force,
        delete_empty_dir=delete_emptydir_data,
        pod_selector=pod_selector,
        resources=tuple(resource or ()),
        wait_for=wait_for,
        wait_for_s=_wait_for_s(wait_for, wait_for_timeout),
        urgency=urgency,
    )
    act = course.withdraw if withdraw else course.file
    try:
        asyncio.run(act(target, order, choice, dry_run=dry_run, wait=wait))
    except KeyboardInterrupt:
        say("Interrupted. What was filed or withdrawn stays so; run this again to go on.")
        raise Exit(INTERRUPTED) from None


def _refuse_beside(flag: str, is_given: bool, others: Mapping[str, object]) -> None:
    for other, value in others.items():
        if is_given and value is not None and value is not False:
            raise BadInput(f"{other} makes no sense with {flag}")


def _wait_for_s(wait_for: str | None, timeout: str | None) -> int:
    from podledger.model.durations import parse_duration_ms

    if timeout is None:
        return 0
    if wait_for is None:
        raise BadInput("--wait-for-timeout needs --wait-for")
    try:
        return math.ceil(parse_duration_ms(timeout) / 1000)
    except ValueError as error:
        raise BadInput(f"--wait-for-timeout: {error}") from None
