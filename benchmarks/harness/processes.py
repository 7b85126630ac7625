"""The real command, and a real server on loopback."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

COMMAND = [sys.executable, "-m", "service"]
POLL_SECONDS = 0.1  # more frequent requests would slow the server that is waited for


def environment(**settings):
    """Collections are light unless the caller says light=False."""
    settings = {"light": True} | settings
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("TICNN_")}
    return inherited | {f"TICNN_{key.upper()}": str(value) for key, value in settings.items()}


def start(arguments, variables, streams):
    """`streams` are the paths of stdin, stdout and stderr. The tests put a quicker start here."""
    with ExitStack() as stack:
        stdin, stdout, stderr = (stack.enter_context(path.open("r+b")) for path in streams)
        command = [*COMMAND, *arguments]
        return subprocess.Popen(command, env=variables, stdin=stdin, stdout=stdout, stderr=stderr)


@contextmanager
def started(*arguments, typed="", **settings):
    """A command that runs until the block ends. `out` and `log` are the paths of its output."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for path, text in zip(streams, (typed, "", ""), strict=True):
            path.write_text(text, "utf-8")
        process = start(list(map(str, arguments)), environment(**settings), streams)
        process.out, process.log = streams[1:]
        try:
            yield process
        finally:
            process.terminate()
            process.wait(60)


def ticnn(*arguments, status=0, **settings):
    with started(*arguments, **settings) as process:
        process.wait(600)
        printed = (path.read_text("utf-8") for path in (process.out, process.log))
        done = subprocess.CompletedProcess(arguments, process.returncode, *printed)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def ticnn_json(*arguments, **settings):
    return json.loads(ticnn(*arguments, "--json", **settings).stdout)


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value:
            return value
        assert time.monotonic() < deadline, "Gave up waiting"
        time.sleep(pause)


class Server(httpx.Client):
    def upload(self, data, filename, **fields):
        return self.post("/v1/images", files={"image": (filename, data)}, data=fields)

    def query(self, data, **params):
        return self.post("/v1/query", files={"image": ("query.jpg", data)}, params=params)

    def finished(self, url):
        def state():
            task = self.get(url).json()
            return task if task["status"] not in ("queued", "running") else None

        return wait_for(state, 600, POLL_SECONDS)

    def run(self, route, **body):
        accepted = self.post(route, json=body)
        assert accepted.status_code == 202, accepted.text
        return self.finished(accepted.headers["location"])


@contextmanager
def serving(collection, *arguments, **settings):
    command = "serve", *arguments, "--port", 0, "--collection", collection

    def address():
        assert process.poll() is None, process.log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+", process.log.read_text())

    with (
        started(*command, **settings) as process,
        Server(base_url=wait_for(address)[0], timeout=120, trust_env=False) as client,
    ):
        client.process = process
        client.log = process.log
        wait_for(lambda: client.get("/readyz").status_code == 200, pause=POLL_SECONDS)
        yield client
