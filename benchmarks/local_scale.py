"""Rerank's time and memory at 100,000 and 1,000,000 images, against the snapshot test alone.

Beyond the real photos, each image is made: a blended descriptor, and points drawn from those of
real photos, with a quarter of their signatures' bits flipped. So the cells are as uneven as real
ones, but the figures say nothing about accuracy at these sizes.
"""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, row, timed
from benchmarks.harness.processes import serving, ticnn
from benchmarks.scale import grow, made_descriptors, real_descriptors
from benchmarks.snapshot_test import SETS, ask, first_places, snapshots, sources
from indexer.backends.connecting import open_store
from indexer.collection import Collection
from indexer.execution.threads import chunks, in_parallel
from model.catalogue import load_model
from model.features.stored import STORED_VIEW, Codes, points_of, stored_features
from model.imaging import Decoder


def real_codes(data):
    decoder = Decoder()
    paths = sorted(data.glob("caltech101/*/*.jpg"))
    rows = in_parallel(lambda path: stored_features(decoder, path.read_bytes()), paths)
    return Codes.from_points(b"".join(map(points_of, rows)))


def add_features(directory, real):
    rng = np.random.default_rng(0)
    with closing(open_store(directory, load_model)) as store:
        for ids in chunks(store.keypoints.missing().tolist(), 2000):
            shape = (len(ids), STORED_VIEW.points)
            picked = rng.integers(len(real.words), size=shape)
            flips = np.bitwise_and(*rng.integers(2**64, size=(2, *shape), dtype=np.uint64))
            made = map(Codes, real.words[picked], real.signatures[picked] ^ flips)
            images = store.images.many(ids).values()
            store.keypoints.add(list(zip(images, map(Codes.to_bytes, made), strict=True)))


def measure(directory, queries):
    """The median milliseconds, the share of first places, and megabytes of anonymous memory."""
    with serving(directory) as server:
        results, times = ask(server, queries, rerank=True)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    anonymous = int(status.partition("RssAnon:")[2].split()[0]) / 1000
    return np.median(times), first_places(queries, results).mean(), anonymous


def main():
    given = arguments(__doc__, sizes={"nargs": "+", "type": int, "default": [100_000, 1_000_000]})
    queries = [path for name in SETS for path in snapshots(given.data, name)][::3]
    blocks = made_descriptors(real_descriptors(given.data))
    codes = real_codes(given.data)
    with TemporaryDirectory() as scratch:
        ticnn("index", *sources(given.data), collection=scratch)
        alone, right, memory = measure(scratch, queries)
        row("The snapshot test", f"{alone:.0f} ms", f"first place {right:.1%}", f"{memory:.0f} MB")
        for size in given.sizes:
            grow(scratch, blocks, size)
            add_features(scratch, codes)
            with Collection(scratch) as collection:
                building, _ = timed(collection.maintain)
            median, right, memory = measure(scratch, queries)
            row(
                f"{size:,}",
                f"{median:.0f} ms, {median / alone:.1f} times",
                f"first place {right:.1%}",
                f"{memory:.0f} MB",
                f"both indexes built in {building:.0f} s",
            )


if __name__ == "__main__":
    main()
