"""How to finish, by hand, a node that `release` leaves because it is under repair."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence

from podledger.release.nodes import GiveBack, freed


def repair_lines(marked: GiveBack, kubectl: Sequence[str]) -> list[str]:
    holders = []
    for request in marked.repairs:
        who = ", ".join([request.requestor, *request.sharers])
        holders.append(f"{request} of {who} is {request.phase}")
    commands = []
    if marked.has_cordon:
        commands.append(["uncordon", marked.name])
    if marked.node and marked.node.notes:
        commands.append(
            ["annotate", "node", marked.name, *(f"{key}-" for key in marked.node.notes)]
        )
    if marked.taints:
        commands.append(["taint", "node", marked.name, *(f"{key}-" for key in marked.taints)])
    for request in marked.taken:
        patch = json.dumps({"metadata": freed(request)}, separators=(",", ":"))
        subject = ["-n", request.namespace, "nodemaintenance", request.name]
        commands.append(["patch", *subject, "--type=merge", "-p", patch])
        commands.append(["delete", *subject, "--ignore-not-found"])
    for request in marked.filed:
        if request not in marked.taken:
            commands.append(["delete", "-n", request.namespace, "nodemaintenance", request.name])
    return [
        f"  {marked.name}: {'; '.join(holders)}. When the node is fit for work:",
        *(f"    {shlex.join([*kubectl, *command])}" for command in commands),
    ]
