"""Concurrent clients, and queries beside a batch job, over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, distinct_copies, latencies, photos, row, timed
from benchmarks.harness.processes import serving, wait_for


def main():
    data = arguments(__doc__).data
    files = photos(data)
    with TemporaryDirectory() as scratch:
        more = distinct_copies(files, Path(scratch, "more"), 4000)
        with serving(Path(scratch, "c"), data / "ukbench", roots=more) as server:
            server.finished("/v1/jobs/1")

            def ask(file):
                server.query(file).raise_for_status()

            alone, idle = timed(latencies, ask, files[:500])
            with ThreadPoolExecutor(16) as pool:
                together, _ = timed(lambda: list(pool.map(ask, files[:500])))
            row(
                "16 clients",
                f"{500 / together:.0f}/s",
                f"{500 / alone:.0f}/s",
                f"{alone / together:.2f} times",
            )

            job = server.post("/v1/jobs", json={"path": str(more)}).headers["location"]
            wait_for(lambda: (server.get(job).json()["progress"] or {}).get("stage") == "indexing")
            busy, quiet = (
                np.percentile(times, 99) for times in (latencies(ask, files[:500]), idle)
            )
            state = server.get(job).json()
            assert state["status"] == "running"
            row(
                "p99 beside a job", f"{busy:.1f} ms", f"{quiet:.1f} ms", f"{busy / quiet:.2f} times"
            )
            row("That job", f"{state['progress']['per_second']:.0f} images/s")


if __name__ == "__main__":
    main()
