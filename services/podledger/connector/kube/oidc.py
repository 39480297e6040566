"""The `oidc` auth-provider. Refreshed tokens are kept in memory, never in the kubeconfig."""

from __future__ import annotations

import asyncio
import base64
import importlib
import math
import time

import aiohttp
import orjson

from podledger.connector.kube.kubeconfig import OidcConfig
from podledger.connector.kube.tls import read_pem, tls_context
from podledger.errors import Failure

TIMEOUT_S = 30.0
REFRESH_AHEAD_S = 60.0


def expiry_s(token: str) -> float:
    """When a JWT says that it ends, in Unix time. Checking it is the server's business."""
    try:
        return float(orjson.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return math.inf


class OidcTokens:
    def __init__(self, config: OidcConfig) -> None:
        self.config = config
        self._id_token = config.id_token
        self._refresh_token = config.refresh_token

    async def id_token(self, rejected: bool) -> str:
        left_s = expiry_s(self._id_token) - time.time() if self._id_token else 0
        if self._refresh_token and (rejected or left_s < REFRESH_AHEAD_S):
            try:
                await self._refresh()
            except Failure:
                if rejected or left_s <= 0:
                    raise
        elif left_s <= 0:
            raise Failure("the OIDC id-token has expired, and there is no refresh-token")
        return self._id_token

    async def _refresh(self) -> None:
        config = self.config
        file, data = config.idp_certificate_authority, config.idp_certificate_authority_data
        tls = tls_context(read_pem("idp-certificate-authority", data, file))
        # Any import of this package loads its whole generated client, which takes seconds.
        library = await asyncio.to_thread(
            importlib.import_module, "kubernetes_asyncio.config.openid"
        )
        requestor = library.OpenIDRequestor(
            config.client_id, config.client_secret, config.idp_issuer_url
        )
        # The library's own connector does not check the issuer's certificate.
        requestor._get_connector = lambda: aiohttp.TCPConnector(ssl=tls)
        try:
            async with asyncio.timeout(TIMEOUT_S):
                answer = await requestor.refresh_token(self._refresh_token)
            self._id_token = str(answer["id_token"])
        except library.ConfigException as error:
            cause = f"it answered {getattr(error.__cause__, 'status', 'with an error')}"
        except (aiohttp.ClientError, OSError) as error:
            cause = f"it cannot be reached ({type(error).__name__})"
        except (ValueError, LookupError, TypeError):
            cause = "its answer holds no id_token"
        else:
            self._refresh_token = answer.get("refresh_token") or self._refresh_token
            return
        raise Failure(f"cannot refresh the OIDC token at {config.idp_issuer_url}: {cause}")
