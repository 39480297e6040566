"""`podledger release`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from podledger.cli.cluster_options import Context, DryRun, Kubeconfig


def release(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    namespace: Annotated[
        str | None,
        Option(
            "--namespace", "-n", metavar="NAME", help="Only its Jobs, and no node. Default: all."
        ),
    ] = None,
    dry_run: DryRun = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Leave podledger: print stock Jobs, remove its finalizers and give nodes back.

    Lists the unfinished Jobs and the CronJobs that name podledger, and prints a replacement for
    each Job on standard output, with the progress that would be lost. Frees the nodes that it
    cordoned or tainted, except those under repair. It deletes no Job or pod. Stop podledger first.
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
