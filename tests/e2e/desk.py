"""A cluster with the maintenance CRDs, and the command line as a user runs it there."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from podledger.requesting.resource import Request, requests_path
from podledger.testing.api import NODES
from podledger.testing.control_plane import ControlPlane
from podledger.testing.waits import until

ROOT = Path(__file__).parents[2]


def install_crds(plane):
    kubectl = [plane.bin / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.dir]
    for arguments in (
        ["create", "-f", ROOT / "infra/crds"],
        ["wait", "--for=condition=Established", "--timeout=90s", "crd", "--all"],
    ):
        subprocess.run([*kubectl, *arguments], check=True, capture_output=True)


@contextmanager
def plane_with_crds():
    with ControlPlane() as plane:
        install_crds(plane)
        yield plane


class Desk:
    """Runs shell commands, with podledger and kubectl aimed at the plane."""

    def __init__(self, plane, api, folder):
        self.plane, self.api, self.folder = plane, api, folder
        program = folder / "podledger"
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m podledger "$@"\n')
        program.chmod(0o700)
        self.env = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "HOME": str(folder)}
        self.env["PATH"] = f"{folder}:{plane.bin}:{os.environ['PATH']}"

    @asynccontextmanager
    async def running(self, script):
        process = await asyncio.create_subprocess_exec(
            *("sh", "-ec", script),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self.env,
            cwd=self.folder,
            start_new_session=True,
        )
        run = SimpleNamespace(out="", err="", status=None)

        async def copy(stream, field):
            async for line in stream:
                setattr(run, field, getattr(run, field) + line.decode())

        async def finish():
            await asyncio.gather(copy(process.stdout, "out"), copy(process.stderr, "err"))
            run.status = await process.wait()

        run.ended = asyncio.create_task(finish())
        try:
            yield run
        finally:
            if run.status is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            await run.ended
            print(script, run.out[-2000:], run.err[-3000:], sep="\n")
        assert "Traceback" not in run.err

    async def run(self, script, status=0):
        async with self.running(script) as run:
            await asyncio.shield(run.ended)
        assert run.status == status, run.err
        return run

    async def add_nodes(self, *names, **labels):
        made = [{"metadata": {"name": name, "labels": labels}} for name in names]
        await asyncio.gather(*(self.api.create(NODES, node) for node in made))

    async def cordoned(self):
        nodes = await self.api.list(NODES)
        return {node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")}

    async def requests(self, namespace):
        """By node."""
        listed = map(Request.of, await self.api.list(requests_path(namespace)))
        return {request.node: request for request in listed}

    async def set_phase(self, request, phase, message="", *, failed=False):
        """Writes what a controller would, and with `failed` what a requestor would."""
        common = {"message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"}
        conditions = [{"type": "Ready", "status": str(phase == "Ready"), "reason": phase}]
        if failed:
            conditions.append({"type": "RequestorFailed", "status": "True", "reason": "Broken"})
        status = {"conditions": [each | common for each in conditions]}
        await self.api.patch(f"{request.path}/status", {"status": status})


async def heard(run, text):
    await until(lambda: text in run.err or run.status is not None, what=repr(text))
    assert text in run.err
