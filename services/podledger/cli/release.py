"""`podledger release`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option


def release(
    kubeconfig: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            readable=False,
            help="Default: $KUBECONFIG, then ~/.kube/config, then the pod's service account.",
        ),
    ] = None,
    context: Annotated[
        str | None, Option(metavar="NAME", help="Default: the kubeconfig's current context.")
    ] = None,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="Default: all namespaces.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print, and change nothing.")] = False,
    yes: Annotated[bool, Option("--yes", help="Remove the finalizers without asking.")] = False,
) -> None:
    """Leave podledger: print stock Jobs and remove its finalizers.

    Lists the unfinished Jobs and the CronJobs that name podledger, and prints a replacement for
    each Job on standard output, with the progress that would be lost. It deletes and creates
    nothing. Stop podledger first.
    """
    from podledger.connector.kube.credentials import find_targets
    from podledger.logs import configure_logs
    from podledger.release.leave import Leaving
    from podledger.settings import LogSettings

    configure_logs(LogSettings(format="text"))  # or a warning would land among the manifests
    [target] = find_targets(kubeconfig, [] if context is None else [context])
    kubectl = ["kubectl"]
    if kubeconfig is not None:
        kubectl.append(f"--kubeconfig={kubeconfig}")
    if context is not None:
        kubectl.append(f"--context={context}")
    Leaving(target, namespace, kubectl).run(dry_run=dry_run, confirmed=yes)
