"""How to finish, by hand, a node that `release` leaves because it is under repair."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence

from podledger.model.names import CORDONED_FOR, PENDING_TAINT
from podledger.release.nodes import GiveBack, freed


def repair_lines(marked: GiveBack, kubectl: Sequence[str]) -> list[str]:
    holders = []
    for request in marked.repairs:
        who = ", ".join([request.requestor, *request.sharers])
        holders.append(f"{request} of {who} is {request.phase}")
    commands = []
    if marked.has_cordon:
        commands.append(["uncordon", marked.name])
    if marked.node and marked.node.cordoned_for is not None:
        commands.append(["annotate", "node", marked.name, f"{CORDONED_FOR}-"])
    if marked.has_taint:
        commands.append(["taint", "node", marked.name, f"{PENDING_TAINT}-"])
    for request in marked.taken:
        patch = json.dumps({"metadata": freed(request)}, separators=(",", ":"))
        subject = ["-n", request.namespace, "nodemaintenance", request.name]
        commands.append(["patch", *subject, "--type=merge", "-p", patch])
        commands.append(["delete", *subject, "--ignore-not-found"])
    return [
        f"  {marked.name}: {'; '.join(holders)}. When the node is fit for work:",
        *(f"    {shlex.join([*kubectl, *command])}" for command in commands),
    ]
