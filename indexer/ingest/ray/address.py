"""Which cluster a job runs on."""

import re

from indexer.sources.locations import Location
from model.optional import ensure_installed, remedy
from ticnn.types.errors import InvalidInput, TicnnError

LOCAL = "local"


class ClusterError(TicnnError):
    """The cluster cannot be joined, or cannot do the work. What was committed stays."""


def check_address(address: str) -> None:
    if address != LOCAL:
        host_and_port(address)
    check_installed()


def check_installed() -> None:
    if not (ensure_installed("ray") and ensure_installed("pyarrow")):
        raise ClusterError(f"This needs Ray Data. {remedy('ray')}")


def host_and_port(address: str) -> tuple[str, int]:
    parts = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
    if not parts or int(parts[2]) > 65535:
        raise InvalidInput(
            f"{address!r} is not a Ray address. Give the head node's HOST:PORT, or {LOCAL}."
        )
    return parts[1].strip("[]"), int(parts[2])


def out_of_sight(location: Location, node: str) -> ClusterError:
    return ClusterError(
        f"The worker {node} cannot see {location}. Mount it at that path on every node of the "
        "cluster, or put the source in object storage."
    )
