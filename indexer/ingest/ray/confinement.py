"""Keeping Ray from contacting anything outside its cluster.

Most of that is done by settings. Two contacts have none, so two private functions of Ray are
replaced. For that reason pyproject.toml admits only the series of Ray that this was checked with.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ray._private import node, services

# For this process, and every process that Ray starts from it.
SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",  # also Ray Data's reports, and its queries to Prometheus
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: no asking for the route to 8.8.8.8
    "TPU_VISIBLE_CHIPS": "",  # a node with TPUs would ask Google's metadata server about them
}


@contextmanager
def confined(own_ip: str) -> Iterator[None]:
    with (
        environment(SWITCHES),
        # The API server starts even without the dashboard, and asks three clouds' metadata
        # addresses before it looks whether usage reports are on.
        _replaced(node.Node, "start_api_server", lambda *_, **__: None),
        # `ray start` looks for its own address by way of 8.8.8.8 even when it is given one.
        _replaced(services, "node_ip_address_from_perspective", lambda *_: own_ip),
    ):
        yield


@contextmanager
def environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Set variables for the block. Whatever Ray itself sets meanwhile is undone too."""
    before = dict(os.environ)
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _replaced(owner: object, name: str, replacement: object) -> Iterator[None]:
    """A Ray that lacks the name fails here, before it has started anything."""
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)
