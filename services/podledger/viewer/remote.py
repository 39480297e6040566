"""Asks a viewer's API. Credentials go in one header, to that server alone, and in no message."""

from __future__ import annotations

import base64
import ipaddress
import json
import re
import urllib.error
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from podledger.errors import BadInput, Failure
from podledger.viewer.past import Json
from podledger.viewer.questions import NotFound, Scope, check_name

API_ROOT = "/api/v1"
LARGEST_PAGE = 1000
LARGEST_ANSWER_BYTES = 64 * 1024 * 1024
LARGEST_TOKEN_FILE_BYTES = 64 * 1024
TIMEOUT_S = 60


class Remote:
    def __init__(self, url: str, token_file: str | None) -> None:
        parts = _split(url)
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        authorization = _authorization(parts, token_file)
        self._headers = {"Authorization": authorization} if authorization else {}
        is_local = _is_loopback(parts.hostname or "")
        self.sends_secret_in_clear = bool(authorization) and parts.scheme == "http" and not is_local
        proxies = urllib.request.ProxyHandler({} if is_local else None)
        self._opener = urllib.request.build_opener(_NoRedirects, proxies)

    def story(self, kind: str, scope: Scope, at: str | None) -> Json:
        check_name("kind", kind)
        query = scope.checked().arguments()
        path = f"/explain/{quote(kind, safe='')}/{quote(query.pop('name'), safe='')}"
        return self._get(path, {**query, "at": at} if at else query, "namesakes")

    def listing(self, resource: str, scope: Scope) -> Json:
        """Every page, as one."""
        query = {**scope.checked().arguments(), "limit": LARGEST_PAGE}
        whole = page = self._get(f"/{resource}", query, "items")
        while page.get("continue"):
            page = self._get(f"/{resource}", {**query, "continue": page["continue"]}, "items")
            whole["items"] += page["items"]
        return whole

    def _get(self, path: str, query: Json, expected_key: str) -> Json:
        url = f"{self.address}{API_ROOT}{path}?{urlencode(query)}"
        request = urllib.request.Request(url, headers=self._headers)
        try:
            try:
                response = self._opener.open(request, timeout=TIMEOUT_S)
            except urllib.error.HTTPError as refusal:
                response = refusal
            with response:
                status, body = response.status, _parse(response.read(LARGEST_ANSWER_BYTES))
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", None) or type(error).__name__
            raise Failure(f"cannot reach the viewer at {self.address}: {cause}") from None
        if status == 200 and expected_key in body:
            return body
        raise self._refusal(status, body.get("error"))

    def _refusal(self, status: int, message: object) -> Failure:
        if status in (401, 403) or 300 <= status < 400:
            what = "a redirect, which is not followed" if status < 400 else "a refusal"
            advice = "check the credentials" if self._headers else "give a token with --token-file"
            answer = f"{self.address} answered with {what} ({status})"
            return Failure(f"{answer}: {advice}, or correct the URL")
        if isinstance(message, str):
            secret = self._headers.get("Authorization", "").partition(" ")[2]
            told = message.replace(secret, "...") if secret else message
            told = "".join(each if each.isprintable() else " " for each in told[:1000])
            return {400: BadInput, 404: NotFound}.get(status, Failure)(told)
        return Failure(f"{self.address} did not answer as a podledger viewer does (HTTP {status})")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """urllib would take the Authorization header along to any host."""


def _parse(data: bytes) -> Json:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        # An @ further on means that a token's own / ? or # has cut the address short.
        is_whole = not (parts.query or parts.fragment or "@" in parts.path)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_whole:
            return parts
    except ValueError:
        pass
    raise BadInput(
        "--server takes a URL such as https://podledger.example.com; "
        "a token in it must be percent-encoded"
    )


def _authorization(parts: SplitResult, token_file: str | None) -> str | None:
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if token_file and (user or password):
        raise BadInput("give credentials in --server or by --token-file, not both")
    if user and password:
        return f"Basic {base64.b64encode(f'{user}:{password}'.encode(errors='replace')).decode()}"
    if not (token_file or user or password):
        return None
    token = _read_token(token_file) if token_file else user or password
    if not re.fullmatch(r"[!-~]+", token):
        raise BadInput(f"{token_file or '--server'}: a token is one word of visible ASCII")
    return f"Bearer {token}"


def _read_token(path: str) -> str:
    from podledger.files.text import read_text

    return read_text(path, limit_bytes=LARGEST_TOKEN_FILE_BYTES).strip()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
