"""Which addresses a feed may have this machine connect to."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from ticnn.types.errors import SourceError

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# `is_global` counts these as public. The last is the host of an Azure machine.
_NOT_PUBLIC = tuple(map(ip_network, ["192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32"]))


class Refused(SourceError):
    """A host is neither public nor listed."""


def is_public(address: Address) -> bool:
    """An IPv6 address that wraps an IPv4 one is judged by that."""
    if isinstance(address, IPv4Address):
        is_special = address.is_multicast or any(address in block for block in _NOT_PUBLIC)
        return address.is_global and not is_special
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    wrapped = address.ipv4_mapped or address.sixtofour
    if wrapped:
        return is_public(wrapped)
    return address in _GLOBAL_UNICAST and address.is_global


class Guard:
    """It admits public addresses, those that the operator has `listed`, and the host `own`.

    That host loses its privilege once it is seen to be public. So a stranger's name gains nothing
    by pointing at a private address later.
    """

    def __init__(self, listed: Sequence[str], own: str | None = None) -> None:
        self.own = own
        self._names: set[str] = set()
        self._networks = []
        for entry in listed:
            try:
                self._networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                self._names.add(entry.lower().rstrip("."))

    def addresses(self, host: str, port: int) -> list[str]:
        """Connect to these and not to the name, which could resolve differently a second time."""
        try:
            answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except UnicodeError:
            raise SourceError(f"{host} is not a valid host name.") from None
        found = list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))
        if host == self.own and any(map(is_public, found)):
            self.own = None
        if host != self.own and not self._lists(host, port):
            found = list(filter(self._admits, found))
        if not found:
            raise Refused(
                f"{host} is not at a public address. If it is yours, add it to TICNN_FEED_HOSTS."
            )
        return list(map(str, found))

    def _lists(self, host: str, port: int) -> bool:
        host = host.rstrip(".")
        labels = host.split(".")
        wildcards = [".".join(["*", *labels[start:]]) for start in range(1, len(labels))]
        forms = [host, f"[{host}]", *wildcards]
        return not self._names.isdisjoint([*forms, *(f"{form}:{port}" for form in forms)])

    def _admits(self, address: Address) -> bool:
        return is_public(address) or any(address in network for network in self._networks)
