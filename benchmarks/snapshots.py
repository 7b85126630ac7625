"""Time and disk on the snapshot test, over HTTP. `accuracy` has its scores."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, row
from benchmarks.harness.processes import serving, ticnn
from benchmarks.snapshot_test import SETS, ask, snapshots, sources


def times(server, data, every):
    for name in SETS:
        paths = snapshots(data, name)[::every]
        reranked = ask(server, paths)[1]
        plain = np.median(ask(server, paths, rerank=False)[1])
        median, slow = np.percentile(reranked, (50, 90))
        ratio = f"{median / plain:.1f} times"
        row(name, f"median {median:.0f} ms", f"p90 {slow:.0f} ms", f"plain {plain:.0f} ms", ratio)


def disk(directory):
    with closing(sqlite3.connect(directory / "collection.sqlite3")) as db:
        (images,) = db.execute("SELECT count(*) FROM images").fetchone()
        query = "SELECT coalesce(sum(pgsize), 0) FROM dbstat WHERE name LIKE ?"
        sizes = {
            table: db.execute(query, [f"{table}%"]).fetchone()[0]
            for table in ("keypoint", "patches")
        }
    sizes["lists"] = sum(path.stat().st_size for path in directory.glob("cache/local/*"))
    row(
        f"{images} images",
        *(f"{name} {size / images / 1000:.1f} kB" for name, size in sizes.items()),
    )


def main():
    light = {"action": "store_true", "help": "without SigLIP 2"}
    given = arguments(__doc__, light=light, every={"type": int, "default": 1})
    with TemporaryDirectory() as scratch:
        ticnn("index", *sources(given.data), collection=scratch, light=given.light)
        disk(Path(scratch))
        with serving(scratch) as server:
            times(server, given.data, given.every)


if __name__ == "__main__":
    main()
