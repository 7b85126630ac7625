"""Starting or joining Ray, such that it talks to nothing but the cluster."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import ray
from ray._private import node, services
from ray.exceptions import AuthenticationError

from indexer.ingest.ray.address import LOCAL, ClusterError, host_and_port
from model.runtime import cores

CONNECT_SECONDS = 10
LOCAL_OBJECT_STORE = 1 << 30  # Ray would take 30% of the memory; ours holds only results in transit

# For this process, and every process that Ray starts from it.
SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",  # also Ray Data's reports, and its queries to Prometheus
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: no asking for the route to 8.8.8.8
    "TPU_VISIBLE_CHIPS": "",  # a node with TPUs would ask Google's metadata server about them
}

_one_session = threading.Lock()  # Ray's connection belongs to the whole process


@contextmanager
def confined(own_ip: str) -> Iterator[None]:
    """Two things have no switch, so they are replaced. A Ray that lacks either name fails here.

    The API server starts even without the dashboard, and asks three clouds' metadata addresses
    before it looks whether usage reports are on. And `ray start` looks for its own address by way
    of 8.8.8.8 even when it is given one.
    """
    with (
        patch.dict(os.environ, SWITCHES),
        patch.object(node.Node, "start_api_server", lambda *_, **__: None),
        patch.object(services, "node_ip_address_from_perspective", lambda *_: own_ip),
    ):
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    # A local instance listens on this address. In a cluster, a driver takes that of its node.
    with _one_session, confined("127.0.0.1"):
        if ray.is_initialized():
            raise ClusterError("This process is connected to Ray already. Call ray.shutdown().")
        try:
            _start() if address == LOCAL else _join(address)
            yield
        finally:
            ray.shutdown()


def _start() -> None:
    _init(LOCAL, num_cpus=cores(), object_store_memory=LOCAL_OBJECT_STORE, include_dashboard=False)


def _join(address: str) -> None:
    try:
        socket.create_connection(host_and_port(address), CONNECT_SECONDS).close()
    except OSError as error:  # Ray itself would keep trying for many minutes
        raise ClusterError(
            f"No Ray cluster answers at {address}: {error.strerror or error}. "
            f"Start its head node, or use --ray {LOCAL}."
        ) from error
    with patch.dict(os.environ, RAY_gcs_server_port_wait_time_s="1"):  # one attempt, not twenty
        _init(address)


def _init(address: str, **options: object) -> None:
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except AuthenticationError as error:  # its text has the remedy
        raise ClusterError(f"Ray refused the connection: {error}") from error
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = str(error.__cause__ or error).partition("Last connection error")[0].strip(". \n")
        if address == LOCAL:
            raise ClusterError(f"Ray did not start: {cause}.") from error
        raise ClusterError(
            f"Cannot join the Ray cluster at {address}: {cause}. Give the head node's port, and "
            "run this on one of the cluster's machines, with its versions of Python and Ray."
        ) from error
