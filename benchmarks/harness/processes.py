"""The real command, and a real server on loopback."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

COMMAND = [sys.executable, "-m", "service"]


def environment(**settings):
    """Collections are light unless the caller says light=False."""
    settings = {"light": True} | settings
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("TICNN_")}
    return inherited | {f"TICNN_{key.upper()}": str(value) for key, value in settings.items()}


def ticnn(*arguments, status=0, typed=None, **settings):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=typed,
        capture_output=True,
        text=True,
        env=environment(**settings),
        timeout=600,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def ticnn_json(*arguments, **settings):
    return json.loads(ticnn(*arguments, "--json", **settings).stdout)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value:
            return value
        assert time.monotonic() < deadline, "Gave up waiting"
        time.sleep(0.02)


class Server(httpx.Client):
    def upload(self, data, filename, **fields):
        return self.post("/v1/images", files={"image": (filename, data)}, data=fields)

    def query(self, data, **params):
        return self.post("/v1/query", files={"image": ("query.jpg", data)}, params=params)

    def finished(self, url):
        def state():
            task = self.get(url).json()
            return task if task["status"] not in ("queued", "running") else None

        return wait_for(state, 600)

    def run(self, route, **body):
        started = self.post(route, json=body)
        assert started.status_code == 202, started.text
        return self.finished(started.headers["location"])


@contextmanager
def serving(collection, *arguments, **settings):
    logs = tempfile.TemporaryDirectory()
    log = Path(logs.name, "server.log")
    command = [*COMMAND, "serve", *map(str, arguments), "--port", "0", "--collection", collection]
    with log.open("w") as file:
        process = subprocess.Popen(command, stderr=file, env=environment(**settings))

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+", log.read_text())

    try:
        with Server(base_url=wait_for(address)[0], timeout=120, trust_env=False) as client:
            client.process = process
            client.log = log
            wait_for(lambda: client.get("/readyz").status_code == 200)
            yield client
    finally:
        process.terminate()
        process.wait(60)
        logs.cleanup()
