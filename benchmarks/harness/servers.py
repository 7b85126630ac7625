"""A real S3 server and a real Ray cluster, on loopback."""

import json
import os
import random
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from benchmarks.harness.processes import wait_for

HOST = "127.0.0.1"
KEY = "test-key-id"
SECRET = "test-secret-never-shown"
HAS_S3 = bool(find_spec("s3fs") and shutil.which("weed"))


def free_ports(count):
    """Below those that the system hands out, which another process could get meanwhile."""
    ports = []
    for port in random.SystemRandom().sample(range(20_000, 32_000), 500):
        with suppress(OSError), socket.create_server((HOST, port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise AssertionError("No free ports")


def kill_tree(process):
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


@contextmanager
def running(command, log, **options):
    with log.open("w") as file:
        process = subprocess.Popen(
            list(map(str, command)), stdout=file, stderr=file, stdin=subprocess.DEVNULL, **options
        )
    try:
        yield process
    finally:
        kill_tree(process)


class Bucket:
    name = "media"
    url = "s3://media"

    def __init__(self, client):
        self.client = client
        self._keys = set()
        client.create_bucket(Bucket=self.name)

    def write(self, files):
        """Write {key: bytes}."""
        for key, body in files.items():
            self.client.put_object(Bucket=self.name, Key=key, Body=body)
            self._keys.add(key)

    def delete(self, *keys):
        for key in keys:
            self.client.delete_object(Bucket=self.name, Key=key)
            self._keys.discard(key)

    def emptied(self):
        self.delete(*self._keys)
        return self


class ObjectStore:
    def __init__(self, port):
        import botocore.session

        self.port = port
        self.settings = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_MAX_ATTEMPTS": "1",
        }
        client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.settings["AWS_ENDPOINT_URL"],
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
        )
        self.bucket = Bucket(client)

    def use(self, monkeypatch):
        """Be the only server that this process and its children know of."""
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            monkeypatch.delenv(name)
        for name, value in self.settings.items():
            monkeypatch.setenv(name, value)


@contextmanager
def object_store():
    parts = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(parts, free_ports(len(parts)), strict=True))
    with TemporaryDirectory() as scratch:
        config = Path(scratch, "s3.json")
        log = Path(scratch, "weed.log")
        user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        config.write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
        flags = ports | {
            "dir": scratch,
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",
            "volume.minFreeSpace": 0,
            "filer.localSocket": f"{scratch}/filer.sock",
            "s3": "true",
            "s3.config": config,
            "s3.localSocket": f"{scratch}/s3.sock",
            "s3.port.iceberg": 0,
        }
        command = ["weed", f"-logdir={scratch}", "server", *(f"-{k}={v}" for k, v in flags.items())]
        with running(command, log, cwd=scratch) as process:

            def listening():
                assert process.poll() is None, log.read_text()
                with socket.socket() as probe:
                    return probe.connect_ex((HOST, ports["s3.port"])) == 0

            wait_for(listening)
            yield ObjectStore(ports["s3.port"])
    for port in ports.values():  # these sockets have no flag
        for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            path.unlink()


class Relay(socketserver.ThreadingTCPServer):
    """Stands before a server, counts what that sends, and goes dead after `allowance` bytes."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__((HOST, 0), None)
        self.target = port
        self.url = f"http://{HOST}:{self.server_address[1]}"
        self.connections = 0
        self.sent = 0
        self.allowance = float("inf")
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        self.connections += 1
        with suppress(OSError), socket.create_connection((HOST, self.target)) as server:
            while True:
                ready = select.select([client, server], [], [])[0][0]
                data = ready.recv(1 << 16)
                self.sent += len(data) * (ready is server)
                if not data or self.sent > self.allowance:
                    return
                (client if ready is server else server).sendall(data)


class Cluster:
    """Nodes of one CPU each, started as the docs say."""

    def __init__(self, scratch, stack):
        self.address = f"{HOST}:{free_ports(1)[0]}"
        self._scratch = scratch
        self._stack = stack

    def add_node(self, *, head=False):
        log = Path(self._scratch, f"{uuid.uuid4().hex}.log")
        command = [sys.executable, "-m", "service.ray_node", "--node-ip-address", HOST, "--block"]
        command += ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000"]
        command += ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        command += ["--include-log-monitor=false"]
        port = self.address.partition(":")[2]
        command += ["--head", "--port", port] if head else ["--address", self.address]
        process = self._stack.enter_context(running(command, log))

        def started():
            assert process.poll() is None, log.read_text()
            return "Ray runtime started" in log.read_text()

        wait_for(started)
        return process


@contextmanager
def ray_settings():
    """Ray's files in a folder of its own, with a path short enough for a socket."""
    with (
        TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_TMPDIR", scratch)
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", "test-token")
        patch.setenv("PYTHONUNBUFFERED", "1")
        patch.setenv("RAY_health_check_initial_delay_ms", "0")  # a dead node is noticed sooner
        patch.setenv("RAY_health_check_period_ms", "200")
        patch.setenv("RAY_worker_niceness", "0")  # else other tests' processes starve the actors
        yield scratch


@contextmanager
def ray_cluster():
    with ray_settings() as scratch, ExitStack() as stack:
        cluster = Cluster(scratch, stack)
        cluster.nodes = [cluster.add_node(head=True), cluster.add_node()]
        yield cluster
