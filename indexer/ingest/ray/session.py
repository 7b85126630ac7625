"""Starting or joining Ray, such that it talks to nothing but the cluster."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ray
from ray.exceptions import AuthenticationError
from ray.job_config import JobConfig

import indexer
from indexer.ingest.ray.address import LOCAL, ClusterError, host_and_port
from indexer.ingest.ray.confinement import confined, environment
from model.runtime import cores

CONNECT_SECONDS = 10
LOCAL_OBJECT_STORE = 1 << 30  # Ray would take 30% of the memory; ours holds only results in transit

_one_session = threading.Lock()  # Ray's connection belongs to the whole process


@contextmanager
def connected(address: str) -> Iterator[None]:
    # A local instance listens on this address. In a cluster, a driver takes that of its node.
    with _one_session, confined("127.0.0.1"):
        if ray.is_initialized():
            raise ClusterError("This process is connected to Ray already. Call ray.shutdown().")
        try:
            if address == LOCAL:
                _start()
            else:
                _join(address)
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
    with environment({"RAY_gcs_server_port_wait_time_s": "1"}):  # one attempt, not twenty
        _init(address)


def _init(address: str, **options: object) -> None:
    # Ray puts the working directory first on each worker's path, unless the job is a client's.
    # A model.py there would then hide our package of that name.
    job = JobConfig(_client_job=True, _py_driver_sys_path=[str(Path(indexer.__file__).parents[1])])
    try:
        ray.init(
            address, job_config=job, logging_level=logging.ERROR, log_to_driver=False, **options
        )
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
