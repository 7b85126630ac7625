"""Recall, latency and size of pgvector beside FAISS, on one collection in both stores.

It holds the UK-Bench photos and the made vectors of `scale`. PostgreSQL runs on this machine,
with its default settings but for 1 GB of shared buffers.
"""

from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, latencies, photos, row, timed
from benchmarks.harness.postgres import running_postgres
from benchmarks.harness.processes import serving, ticnn, ticnn_json
from benchmarks.scale import EVALUATE, grow, made_descriptors, real_descriptors
from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.execution.threads import chunks
from indexer.records import Content
from model.catalogue import load_model
from ticnn.types.filters import Filter
from ticnn.types.search_options import SearchOptions

WRITES = 1000


def label(directory):
    """Give filters something to keep: a tenth of the images, and one in a thousand."""
    with closing(open_store(directory, load_model)) as store, store.transaction():
        for image_id in range(10, store.state().images + 1, 10):
            store.edits.set_metadata(image_id, {"tenth": True, "thousandth": image_id % 1000 == 0})


def exact_answers(directory, files, keep):
    options = SearchOptions(filter=Filter.parse(keep), exact=True, rerank=False)
    with Engine(directory) as collection:
        return [{hit.image.id for hit in collection.search(file, options)} for file in files]


def searches(place, files, filters, truth):
    figures = {}
    with serving(place, rerank=False) as server:
        facts = server.get("/v1/collection").json()
        figures["Index"] = "{type}, effort {effort}".format(**facts["index"])
        figures["Bytes on disk per image"] = round(facts["bytes_on_disk"] / facts["images"])
        for name, keep in filters.items():
            query = partial(server.query, filter=keep)
            found = [{r["id"] for r in query(file).json()["results"]} for file in files]
            hits = [
                len(ours & exact) / len(exact)
                for ours, exact in zip(found, truth[name], strict=True)
            ]
            halves = (f"{np.mean(half):.4f}" for half in chunks(hits, len(hits) // 2))
            figures[f"{name}: recall at 10, UK-Bench; Holidays"] = "; ".join(halves)
            took = np.percentile(latencies(query, files), [50, 95])
            figures[f"{name}: median query; p95"] = "{:.0f} ms; {:.0f} ms".format(*took)
    figures["NS-score"] = ticnn_json(*EVALUATE, collection=place)["ns_score"]
    return figures


def write_rate(place, descriptors):
    """Images a second that the store takes, in commits of a job's size."""

    def write():
        with closing(open_store(place, load_model)) as store:
            for batch in chunks(enumerate(descriptors), 50):
                with store.transaction():
                    for number, descriptor in batch:
                        content = Content(1, f"{number}", 640, 480, "image/jpeg", b"", descriptor)
                        store.edits.put(f"late/{number}", content, b"", 1)

    return f"{len(descriptors) / timed(write)[0]:.0f}/s"


def main():
    given = arguments(__doc__, images={"type": int, "default": 100_000})
    files = photos(given.data)[::10] + photos(given.data, "holidays")[:200:2]
    filters = {"All": [], "A tenth": ["tenth=true"], "A thousandth": ["thousandth=true"]}
    blocks = made_descriptors(real_descriptors(given.data))
    with TemporaryDirectory() as scratch, running_postgres(shared_buffers="1GB") as postgres:
        made, directory, url = Path(scratch, "made"), Path(scratch, "copy"), postgres.database()
        ticnn("index", given.data / "ukbench", "--no-local-features", collection=made)
        grow(made, blocks, given.images)
        label(made)
        truth = {name: exact_answers(made, files, keep) for name, keep in filters.items()}
        copies = ticnn_json("copy", made, url), ticnn_json("copy", url, directory)
        late, columns = next(blocks)[:WRITES], []
        for place, copy in zip((directory, url), reversed(copies), strict=True):
            columns.append(
                {
                    "Copying in from the other": f"{copy['seconds'] - copy['index_seconds']:.0f} s",
                    "Building and tuning the index": f"{copy['index_seconds']:.0f} s",
                    **searches(place, files, filters, truth),
                    "Storing more images, without embedding": write_rate(place, late),
                }
            )
    row(f"{given.images:,} images", "SQLite and FAISS", "PostgreSQL and pgvector")
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
