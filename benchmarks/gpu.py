"""Indexing with both models, and a search, on a GPU and on the same machine's CPU."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ticnn
from benchmarks.common import arguments, distinct_copies, latencies, photos, row, timed
from indexer.execution.threads import in_parallel
from model.catalogue import load_model
from model.runtime import Compute

BATCH = 16


def network_rate(name, device, count):
    """Pictures a second through the network alone, in a job's threads."""
    model = load_model(name)
    runtime = Compute(device=device).open(model)
    shape = (BATCH, model.input_size, model.input_size, 3)
    batch = np.random.default_rng(0).integers(0, 256, shape, np.uint8)

    def run(pictures):
        list(in_parallel(lambda _: runtime.embed(batch, bulk=True), range(pictures // BATCH)))

    run(count // 4)
    return count / timed(run, count)[0]


def job_rates(place, device, folder, count, queries):
    """Each stage by itself, and then the median search."""
    with ticnn.Collection(place, device=device, warn=False) as collection:
        collection.add(queries[0], "first.jpg")  # both models are then loaded
        collection.search(queries[1])
        for options in (
            {"local_features": False},
            {"local_features": True, "light": True},
            {"light": False},
        ):
            seconds, result = timed(collection.index, folder, **options)
            assert not result.failed
            yield f"{count / seconds:.0f}/s"
        assert [model.images for model in collection.models()] == [count + 1] * 2
        yield f"{np.median(latencies(collection.search, queries)):.0f} ms"


def main():
    given = arguments(__doc__, images={"type": int, "default": 2000})
    files = photos(given.data)
    row("Device", "TICNN", "SigLIP 2", "Descriptors", "Local features", "SigLIP 2 job", "Search")
    with TemporaryDirectory() as scratch:
        folder = distinct_copies(files[20:], Path(scratch, "photos"), given.images)
        for device in "cuda", "cpu":
            alone = network_rate("default", device, 4096), network_rate("siglip2", device, 1024)
            jobs = job_rates(Path(scratch, device), device, folder, given.images, files[:20])
            row(device, *(f"{rate:.0f}/s" for rate in alone), *jobs)


if __name__ == "__main__":
    main()
