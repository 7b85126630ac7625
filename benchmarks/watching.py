"""What watching idle files costs a server, how soon it finds a new one, and `contains` at scale."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.common import arguments, latencies, row, timed
from benchmarks.harness.processes import serving, wait_for
from indexer.backends.connecting import open_store
from indexer.execution.threads import chunks
from indexer.store.lookups import index_names
from model.catalogue import load_model
from ticnn.types.filters import Filter

IDLE_SECONDS = 30
FOLDER_FILES = 100
NAMES = 1_000_000


def share_of_a_core(server):
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    return (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS


def watching(data, count):
    """The idle files are not pictures, which saves indexing them. A watch is on a folder."""
    with TemporaryDirectory() as scratch:
        photos = Path(scratch, "photos")
        for numbers in chunks(range(count), FOLDER_FILES):
            (photos / str(numbers[0])).mkdir(parents=True)
            for number in numbers:
                (photos / str(numbers[0]) / f"{number}.txt").touch()
        for flag in ("--no-watch", "--watch"):
            with serving(Path(scratch, flag), photos, flag) as server:
                server.finished("/v1/jobs/1")
                row(flag, f"{count:,} files", f"{share_of_a_core(server):.2%} of a core")
                if flag == "--watch":
                    (photos / "0/new.jpg").write_bytes((data / "mirflickr/im1.jpg").read_bytes())
                    seconds, _ = timed(wait_for, lambda: server.get("/v1/images").json()["total"])
                    row("A new photo is found after", f"{seconds:.1f} s")


def contains():
    """Rows of names alone, a tenth of them with an accent, beside a scan of them in Python."""
    insert = (
        "INSERT INTO images (id, name, size, sha256, width, height, media_type, added_at, pending) "
        "VALUES (?, ?, 0, '', 1, 1, '', 0, NULL)"
    )
    places = ["Zürich", *(f"Town {letter}" for letter in "ABCDEFGHI")]
    names = {
        n: f"archive/{1990 + n % 35}/{places[n % 10]}/IMG_{n:07}.jpg" for n in range(1, NAMES + 1)
    }
    with TemporaryDirectory() as scratch, closing(open_store(scratch, load_model)) as store:
        with store.database.write() as db:
            db.executemany(insert, names.items())
            index_names(store.database, names)
        scan, _ = timed(
            lambda: [i for i, name in store.images.names() if "g_01234" in name.lower()]
        )
        for part in ("g_01234", "ÜRICH/img_01234"):
            median = np.median(latencies(store.images.ids, [Filter(contains=part)] * 5))
            row(part, f"{median:.0f} ms", f"a scan in Python {1000 * scan:.0f} ms")


def main():
    given = arguments(__doc__, files={"type": int, "default": 100_000})
    watching(given.data, given.files)
    contains()


if __name__ == "__main__":
    main()
