"""The API server's warnings about ports and addresses."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from podledger.lint.fields import Field, Hit, quote
from podledger.lint.job import Job

_LEADING_ZEROS = re.compile(r"(?<![0-9A-Fa-f])0+(?=[0-9A-Fa-f])")


class _Port(NamedTuple):
    order: int
    field: Field
    number: int
    protocol: str
    host_port: int
    host_ip: str


class _SamePort:
    """Definitions of one container port, indexed so that harmless pairs are never visited."""

    def __init__(self) -> None:
        self._all: list[_Port] = []
        self._by_host_port: dict[tuple[int, bool], list[_Port]] = defaultdict(list)
        self._by_address: dict[tuple[int, str], list[_Port]] = defaultdict(list)

    def add(self, port: _Port) -> None:
        self._all.append(port)
        self._by_host_port[port.host_port, bool(port.host_ip)].append(port)
        self._by_address[port.host_port, port.host_ip].append(port)

    def clashing(self, port: _Port) -> list[_Port]:
        if not port.host_port:
            return self._all
        return sorted(
            self._by_host_port[0, False]
            + self._by_host_port[0, True]
            + self._by_host_port[port.host_port, not port.host_ip]
            + self._by_address[port.host_port, port.host_ip]
        )


def port_definitions(job: Job) -> Iterator[Hit]:
    earlier: dict[tuple[int, str], _SamePort] = defaultdict(_SamePort)
    for port in _ports(job):
        if port.host_ip and not port.host_port:
            yield _host_ip_alone(port)
        same = earlier[port.number, port.protocol]
        for other in same.clashing(port):
            message = f"{_clash(port, other)} port definition with {other.field}"
            yield port.field.hit("clashing-ports", message)
        same.add(port)


def port_names(job: Job) -> Iterator[Hit]:
    first_uses: dict[str, Field] = {}
    for container in job.containers:
        for port in container["ports"]:
            name = port["name"].text()
            if name and (first := first_uses.setdefault(name, port)) is not port:
                yield port.hit(
                    "duplicate-port-name",
                    f"duplicate port name {quote(name)} with {first}, "
                    f"services and probes that select ports by name will use {first}",
                )


def address_forms(job: Job) -> Iterator[Hit]:
    for nameserver in job.pod["dnsConfig"]["nameservers"]:
        yield from _address_form(nameserver)
    for alias in job.pod["hostAliases"]:
        yield from _address_form(alias["ip"])


def _ports(job: Job) -> Iterator[_Port]:
    fields = (port for container in job.containers for port in container["ports"])
    for order, field in enumerate(fields):
        yield _Port(
            order,
            field,
            number=field["containerPort"].integer(),
            protocol=field["protocol"].text() or "TCP",
            host_port=field["hostPort"].integer(),
            host_ip=field["hostIP"].text(),
        )


def _host_ip_alone(port: _Port) -> Hit:
    return port.field.hit(
        "host-ip-without-port",
        f"hostIP set without hostPort: {{Name:{port.field['name'].text()} HostPort:0 "
        f"ContainerPort:{port.number} Protocol:{port.protocol} HostIP:{port.host_ip}}}",
    )


def _clash(port: _Port, other: _Port) -> str:
    if (port.host_port, port.host_ip) == (other.host_port, other.host_ip):
        return "duplicate"
    return "dangerously ambiguous" if port.host_port and other.host_port else "overlapping"


def _address_form(field: Field) -> Iterator[Hit]:
    written = field.text()
    address = _parse_address(_LEADING_ZEROS.sub("", written))
    if address is None:
        return  # the server refuses it, which is not a warning
    mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
    if mapped or _parse_address(written) is None:
        yield field.hit(
            "non-standard-ip",
            f"non-standard IP address {quote(written)} will be considered invalid in a future "
            f'Kubernetes release: use "{mapped or address}"',
        )
    elif str(address) != written:
        yield field.hit(
            "non-canonical-ipv6",
            f'IPv6 address {quote(written)} should be in RFC 5952 canonical format ("{address}")',
        )


def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return None if "%" in text else ip_address(text)
    except ValueError:
        return None
