"""TLS contexts from PEM text, with no private key left on a disk."""

from __future__ import annotations

import base64
import os
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from podledger.connector.kube.kubeconfig import read_named_file
from podledger.errors import BadInput


def read_pem(key: str, data: str, file: Path | None) -> str:
    """The text that a kubeconfig gives under `key`-data, or in the file named by `key`."""
    if data:
        try:
            text = base64.b64decode("".join(data.split()), validate=True).decode("latin-1")
        except ValueError:
            raise BadInput(f"{key}-data is not base64") from None
    elif file:
        text = read_named_file(key, file)
    else:
        return ""
    if "-----BEGIN " not in text:
        raise BadInput(f"{key}-data is not PEM" if data else f"{key} {file} is not PEM")
    return text.encode("ascii", errors="ignore").decode()


# Connections are pooled by context, so an unchanged certificate must give the same one.
@lru_cache(maxsize=256)
def tls_context(
    authority: str, certificate: str = "", key: str = "", *, verify: bool = True
) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As for kubectl, a trusted certificate need not be a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority:
        try:
            context.load_verify_locations(cadata=authority)
        except ssl.SSLError:
            raise BadInput("the certificate authority holds no valid certificate") from None
    else:
        context.load_default_certs()
    if certificate or key:
        _load_client_certificate(context, certificate, key)
    return context


def _load_client_certificate(context: ssl.SSLContext, certificate: str, key: str) -> None:
    if not (certificate and key):
        raise BadInput("a client certificate and its key must be given together")
    try:
        with _fleeting_file(f"{certificate}\n{key}\n".encode()) as path:
            context.load_cert_chain(path, password=_refuse_password)
    except ssl.SSLError:
        raise BadInput("the client certificate and key are damaged, or not a pair") from None
    except OSError as error:
        raise BadInput(f"cannot load the client certificate: {error.strerror}") from None


def _refuse_password() -> str:
    raise BadInput("the client key is encrypted, and podledger cannot ask for its password")


@contextmanager
def _fleeting_file(content: bytes) -> Iterator[str]:
    """OpenSSL takes a key only from a path. On Linux that path can lead to memory."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("key"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            yield file.name
