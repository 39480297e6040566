"""`podledger run`: the controller, in the foreground."""

from __future__ import annotations

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from podledger.cli.options import Config, Kafka, Overrides, State, state_folder
from podledger.errors import BadInput

if TYPE_CHECKING:
    from podledger.connector.kube.credentials import Target

NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
LONGEST_CLUSTER_NAME = 253


class Role(StrEnum):
    CONNECTOR = "connector"
    PROCESSOR = "processor"
    VIEWER = "viewer"


def run(
    kubeconfig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default, found as kubectl finds it."),
    ] = None,
    contexts: Annotated[
        list[str] | None,
        typer.Option("--context", metavar="NAME", help="A cluster to serve; may be repeated."),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The cluster's name, instead of its context's."),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NS", help="Serve only this namespace."),
    ] = None,
    state: State = None,
    kafka: Kafka = None,
    roles: Annotated[
        list[Role] | None,
        typer.Option(
            "--role",
            metavar="ROLE",
            help=f"With --kafka, run only this role ({', '.join(Role)}); may be repeated.",
        ),
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="ADDR",
            help="Serve health, metrics and the dashboard here. A port alone means loopback.",
        ),
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Watch and record, but write to no cluster.")
    ] = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Run the controller until SIGTERM or Ctrl-C."""
    from podledger.listener import Address
    from podledger.logs import configure_logs
    from podledger.runner import Plan, run_until_signal
    from podledger.settings import load_settings
    from podledger.state_folder import StateFolder
    from podledger.telemetry.lifetime import telemetry

    settings = load_settings(config, overrides or ())
    address = None if listen is None else Address.parse(listen)
    chosen = set(roles or Role)
    if kafka is None and not chosen >= {Role.CONNECTOR, Role.PROCESSOR}:
        raise BadInput("--role: roles can run apart only with --kafka")
    if namespace is not None and not NAMESPACE.fullmatch(namespace):
        raise BadInput(f"--namespace: {namespace[:80]!r} is not the name of a namespace")
    if namespace is not None and settings.maintenance.enabled:
        raise BadInput("--namespace: maintenance must see the pods of every namespace on a node")
    if namespace is not None and settings.placement.enabled:
        raise BadInput("--namespace: placement must see the pods of every namespace on a node")
    if namespace is not None and settings.health.mode == "act":
        raise BadInput("--namespace: health.mode=act taints nodes, which belong to no namespace")
    if read_only and Role.CONNECTOR not in chosen:
        raise BadInput("--read-only belongs on the connector: no other role writes to a cluster")
    clusters = _clusters(kubeconfig, contexts or [], cluster) if Role.CONNECTOR in chosen else {}
    configure_logs(settings.log)
    plan = Plan(settings, chosen, clusters, kafka, namespace, read_only, address)
    with telemetry(is_scraped=address is not None), StateFolder(state_folder(state)) as folder:
        run_until_signal(plan, folder)


def _clusters(kubeconfig: Path | None, contexts: list[str], name: str | None) -> dict[str, Target]:
    from podledger.connector.kube.credentials import find_targets

    targets = find_targets(kubeconfig, contexts)
    if name is None:
        return {target.name: target for target in targets}
    if len(targets) > 1:
        raise BadInput("--cluster names one cluster; with several, each takes its context's name")
    if not (0 < len(name) <= LONGEST_CLUSTER_NAME and name.isprintable()):
        raise BadInput(f"--cluster takes 1 to {LONGEST_CLUSTER_NAME} printable characters")
    return {name: targets[0]}
