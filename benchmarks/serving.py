"""Many clients, and searches beside a job, over HTTP, on the snapshot test."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.common import arguments, distinct_copies, latencies, photos, row, timed
from benchmarks.harness.processes import serving, ticnn, wait_for
from benchmarks.snapshot_test import SETS, snapshots, sources
from indexer.execution.threads import thread_count

CLIENTS = 16


def many_clients(server, files, rerank):
    def ask(file):
        return timed(lambda: server.query(file, rerank=rerank).raise_for_status())[0]

    alone, _ = timed(latencies, ask, files[::3])
    process = psutil.Process(server.process.pid)
    process.cpu_percent()
    with ThreadPoolExecutor(CLIENTS) as pool:
        together, seconds = timed(lambda: list(pool.map(ask, files)))
    busy = process.cpu_percent() / 100 / thread_count()
    rate = len(files) / together
    median, slowest = 1000 * np.percentile(seconds, (50, 99))
    row(
        f"{CLIENTS} clients, rerank={rerank}",
        f"{rate:.1f}/s",
        f"{rate * alone / len(files[::3]):.2f} times one client",
        f"the server takes {busy:.0%} of the cores",
        f"median {median:.0f} ms",
        f"p99 {slowest / median:.2f} times that",
    )


def beside_a_job(server, files, folder):
    def p99():
        times = latencies(lambda file: server.query(file, rerank=False).raise_for_status(), files)
        return np.percentile(times, 99)

    quiet = p99()
    job = server.post("/v1/jobs", json={"path": str(folder)}).headers["location"]
    wait_for(lambda: (server.get(job).json()["progress"] or {}).get("stage") == "indexing")
    busy = p99()
    assert server.get(job).json()["status"] == "running"
    row("A plain search's p99 beside a job", f"{busy:.1f} ms", f"{busy / quiet:.2f} times")


def main():
    given = arguments(__doc__, collection={"help": "a copy of the snapshot test, which grows"})
    files = [path.read_bytes() for name in SETS for path in snapshots(given.data, name)[::4]]
    with TemporaryDirectory() as scratch:
        place = given.collection or Path(scratch, "collection")
        if not given.collection:
            ticnn("index", *sources(given.data), collection=place, light=False)
        more = distinct_copies(photos(given.data), Path(scratch, "more"), 2000)
        with serving(place, roots=more, light=False) as server:
            many_clients(server, files, rerank=True)
            many_clients(server, 3 * files, rerank=False)
            beside_a_job(server, files, more)


if __name__ == "__main__":
    main()
