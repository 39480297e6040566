"""Runs a kubeconfig's exec plugin, as EKS, GKE and AKS need."""

from __future__ import annotations

import asyncio
import base64
import os
import re
import shutil
import signal
from asyncio.subprocess import Process
from contextlib import suppress

import orjson
from pydantic import AwareDatetime, Field, ValidationError

from podledger.connector.kube.kubeconfig import Cluster, Plugin, Section
from podledger.errors import BadInput, Failure

TIMEOUT_S = 30.0
MOST_OUTPUT_BYTES = 2**20


class Issued(Section):
    token: str = ""
    certificate: str = Field("", alias="clientCertificateData")
    key: str = Field("", alias="clientKeyData")
    expires_at: AwareDatetime | None = Field(None, alias="expirationTimestamp")


class _ExecCredential(Section):
    status: Issued


def check_plugin(plugin: Plugin) -> None:
    if plugin.interactive_mode == "Always":
        raise BadInput(f"exec plugin {plugin.command} needs a terminal, and podledger gives none")
    if shutil.which(plugin.command) is None:
        hint = " ".join(plugin.install_hint.split())
        raise BadInput(f"exec plugin {plugin.command} is not installed. {hint}".strip())


async def run_plugin(plugin: Plugin, cluster: Cluster, authority: str) -> Issued:
    name = f"exec plugin {plugin.command}"
    environment = os.environ | {variable.name: variable.value for variable in plugin.env}
    environment["KUBERNETES_EXEC_INFO"] = _exec_info(plugin, cluster, authority)
    try:
        status, output, complaint = await _run([plugin.command, *plugin.args], environment)
    except TimeoutError:
        raise Failure(f"{name} gave no answer in {TIMEOUT_S:g} s") from None
    except (OSError, ValueError) as error:
        raise Failure(f"{name} failed: {error}") from None
    if status != 0:
        raise Failure(f"{name} exited with status {status}: {_without_secrets(complaint)}")
    try:
        issued = _ExecCredential.model_validate_json(output).status
    except ValidationError:
        raise Failure(f"{name} did not print an ExecCredential") from None
    if not (issued.token or issued.certificate):
        raise Failure(f"{name} gave neither a token nor a certificate")
    return issued


def _exec_info(plugin: Plugin, cluster: Cluster, authority: str) -> str:
    spec: dict[str, object] = {"interactive": False}
    if plugin.provide_cluster_info:
        extensions = {each.name: each.extension for each in cluster.extensions}
        about = {
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": base64.b64encode(authority.encode()).decode(),
            "proxy-url": cluster.proxy_url,
            "config": extensions.get("client.authentication.k8s.io/exec"),
        }
        spec["cluster"] = {key: value for key, value in about.items() if value}
    info = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    return orjson.dumps(info).decode()


async def _start(command: list[str], environment: dict[str, str]) -> Process:
    spawn = asyncio.create_subprocess_exec(
        *command,
        env=environment,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,  # so that a script that hangs can be ended with its children
    )
    # Cancelled halfway, asyncio would end the script alone and then wait for its children.
    starting = asyncio.create_task(spawn)
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(OSError, ValueError):
            await _end(await starting)
        raise


def _kill(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


async def _end(process: Process) -> None:
    _kill(process)
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), 1)


async def _run(command: list[str], environment: dict[str, str]) -> tuple[int, bytes, bytes]:
    process = await _start(command, environment)
    assert process.stdout and process.stderr

    async def read(stream: asyncio.StreamReader) -> bytes:
        data = bytearray()
        while chunk := await stream.read(2**16):
            if len(data) <= MOST_OUTPUT_BYTES:
                data += chunk
            else:
                _kill(process)
        if len(data) > MOST_OUTPUT_BYTES:
            raise ValueError(f"it printed more than {MOST_OUTPUT_BYTES >> 20} MiB")
        return bytes(data)

    try:
        async with asyncio.timeout(TIMEOUT_S):
            output, complaint = await asyncio.gather(read(process.stdout), read(process.stderr))
            return await process.wait(), output, complaint
    except BaseException:
        await _end(process)
        raise


def _without_secrets(complaint: bytes) -> str:
    """A plugin's last words say what to do, but one in debug mode prints its tokens too."""
    words = re.sub(r"[\w+/=.~-]{32,}", "[hidden]", complaint.decode(errors="replace")).split()
    return "".join(filter(str.isprintable, " ".join(words)))[-300:] or "it said nothing"
