"""32 clients read and write beside a batch job. Fails on a wrong answer, an error or growth."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.common import arguments, distinct_copies, photos, row
from benchmarks.harness.processes import serving

CLIENTS = 32
MOST_ROUNDS = 10_000


def client(server, number, own, deadline):
    """Each client has its own photos, so it knows the right answer to each of its queries."""
    rng, stored, done = random.Random(number), {}, Counter()
    for _ in range(MOST_ROUNDS):
        if time.monotonic() > deadline:
            break
        slot, action = rng.randrange(len(own)), rng.random()
        if slot not in stored:
            added = server.upload(own[slot], f"{number}/{slot}", metadata=f'{{"client": {number}}}')
            stored[slot] = added.raise_for_status().json()["id"]
            done["uploads"] += 1
        elif action < 0.25:
            server.delete(f"/v1/images/{stored.pop(slot)}").raise_for_status()
            done["deletes"] += 1
        elif action < 0.5:
            found = server.query(own[slot], k=50, filter=f"client={number}").raise_for_status()
            assert {result["id"] for result in found.json()["results"]} == set(stored.values())
            done["filtered queries"] += 1
        else:
            assert (
                server.query(own[slot]).raise_for_status().json()["results"][0]["id"]
                == stored[slot]
            )
            done["queries"] += 1
    return done


def main():
    given = arguments(__doc__, seconds={"type": int, "default": 120})
    files, memory = photos(given.data), []
    with TemporaryDirectory() as scratch:
        folder = distinct_copies(photos(given.data, "mirflickr"), Path(scratch, "job"), 5000)
        with serving(Path(scratch, "c"), folder) as server, ThreadPoolExecutor(CLIENTS) as pool:
            deadline = time.monotonic() + given.seconds
            clients = [
                pool.submit(client, server, n, files[n::CLIENTS][:8], deadline)
                for n in range(CLIENTS)
            ]
            while not all(running.done() for running in clients):
                memory.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
                time.sleep(0.5)
            done = sum((finished.result() for finished in clients), Counter())
            job = server.get("/v1/jobs/1").json()
    assert job["status"] in ("running", "done")
    quarters = [float(np.median(part)) for part in np.array_split(memory, 4)]
    row("Requests, all right", ", ".join(f"{count:,} {kind}" for kind, count in done.items()))
    row("The job", f"{job['status']}, {job['progress']['done']:,} images")
    row("Memory by quarter", ", ".join(f"{size:.0f} MB" for size in quarters))
    assert quarters[3] < 1.1 * quarters[1]


if __name__ == "__main__":
    main()
