"""Which proxy leads to a server, by kubectl's rules. The standard library's know no CIDRs."""

from __future__ import annotations

import ipaddress
import os
from contextlib import suppress

from yarl import URL

from podledger.errors import BadInput


def find_proxy(server: URL, proxy_url: str | None) -> URL | None:
    source, text = "proxy-url", proxy_url
    if not text:
        source = f"{server.scheme.upper()}_PROXY"
        text = _variable(source)
        if not text or _is_exempt(server):
            return None
    # The URL may hold a password, so it is never shown.
    try:
        proxy = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        raise BadInput(f"{source} is not a URL") from None
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise BadInput(f"{source} must be an http:// or https:// URL; SOCKS is not supported")
    return proxy


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.lower(), "")).strip()


def _is_exempt(server: URL) -> bool:
    rules = ["localhost", "127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
    return any(_matches(rule.strip(), server.host or "", server.port) for rule in rules)


def _matches(rule: str, host: str, port: int | None) -> bool:
    if rule == "*":
        return True
    if rule.count(":") == 1 or "]:" in rule:
        rule, _, rule_port = rule.rpartition(":")
        if rule_port != str(port):
            return False
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(rule.strip("[]"), strict=False)
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return bool(rule) and (host == rule or host.endswith(f".{rule}"))
