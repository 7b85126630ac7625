"""The time and memory of plain search at 10,000, 100,000 and 1,000,000 images.

The UK-Bench photos are real. The rest are made vectors: blends of the real descriptors of
cropped and warped photos, each with near ones and a little of far ones, so that they cluster.
"""

import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np
import psutil

from benchmarks.common import PlainLoop, arguments, latencies, photos, row, timed
from benchmarks.harness.processes import COMMAND, environment, serving, ticnn, ticnn_json
from indexer.backends.connecting import open_store
from indexer.execution.threads import chunks, in_parallel
from indexer.records import Content, Origin
from model.catalogue import load_model
from model.descriptor import describe
from model.imaging import Decoder
from model.runtime import Compute
from model.training.augmentation import views

BLOCK = 5000
EVALUATE = ("evaluate", "--no-rerank")


def real_descriptors(data):
    model, decoder = load_model(), Decoder()
    runtime = Compute().open(model)
    paths = [*sorted(data.glob("mirflickr/*.jpg")), *sorted(data.glob("caltech101/*/*.jpg"))[::3]]

    def embed(item):
        image, rng = decoder.decode(item[1].read_bytes()).image, np.random.default_rng(item[0])
        pixels = (views(image, 2, model.input_size, rng) * 255).byte().permute(0, 2, 3, 1)
        return runtime.embed(pixels.contiguous().numpy(), bulk=True)

    return np.concatenate(list(in_parallel(embed, enumerate(paths))))


def made_descriptors(real):
    """Blocks without end. Blending the averages is what tiling those crops into one would do."""
    rng, averages = np.random.default_rng(0), real**2
    near = np.argsort(-real @ real.T, axis=1)[:, :100]
    while True:
        first = rng.integers(len(real), size=BLOCK)
        parts = [
            first,
            *near[first, rng.integers(100, size=(2, BLOCK))],
            rng.integers(len(real), size=BLOCK),
        ]
        shares = rng.dirichlet([2, 1, 1, 0.5], BLOCK).astype(np.float32)
        yield describe(sum(shares[:, [n]] * averages[part] for n, part in enumerate(parts)))


def grow(directory, blocks, size):
    store = open_store(directory, load_model)
    source = store.sources.register(b"/made", "made", "made").id
    while (have := store.state().images) < size:
        with store.transaction():
            for number, descriptor in enumerate(next(blocks)[: size - have], start=have):
                content = Content(1, f"{number:064}", 640, 480, "image/jpeg", b"none", descriptor)
                image_id = store.edits.put(f"made/{number}.jpg", content, Origin(source, b"", 0), 1)
                if number % 100_000 == 5000:
                    store.edits.set_metadata(image_id, {"rare": "yes"})
    store.close()


def measured(*command, collection):
    """Seconds and peak megabytes of a command."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [*COMMAND, *command], env=environment(collection=collection), stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / 1e6


def serve(directory, files, size):
    started = time.perf_counter()
    with serving(directory, rerank=False) as server:
        row(size, "Start until ready", f"{time.perf_counter() - started:.1f} s")
        answers, index = [], server.get("/v1/collection").json()["index"]
        query = np.median(latencies(lambda file: answers.append(server.query(file)), files))
        rare = server.query(files[0], filter="rare=yes", k=100).json()
        assert len(rare["results"]) == -(-(size - 5000) // 100_000)
        pages = [{"after": size // 2}, {"offset": size // 2}]
        listing = latencies(
            lambda page: server.get("/v1/images", params=page).raise_for_status(), pages
        )
        memory = psutil.Process(server.process.pid).memory_info().rss / 1e6
    row(size, "Index", index)
    row(
        size,
        "Query, median",
        f"{query:.1f} ms; with a filter for 1 in 100,000, {rare['took_ms']:.0f} ms",
    )
    row(size, "A page by cursor, by offset", f"{listing[0]:.0f} ms, {listing[1]:.0f} ms")
    row(size, "Memory serving", f"{memory:.0f} MB")
    return query, [{result["id"] for result in answer.json()["results"]} for answer in answers]


def against_flat(directory, files, size, query, found):
    store = open_store(directory, load_model)
    flat = faiss.IndexFlatL2(512)
    ids = []
    model = load_model()
    for page, descriptors in store.descriptors(store.models.active()).pages():
        flat.add(descriptors)
        ids.append(page)
    store.close()
    loop, side = PlainLoop(), model.input_size
    plain = np.median(latencies(lambda file: flat.search(loop.embed([file]), 10), files[:30]))
    pixels = np.stack([Decoder().decode(file, side).pixels(side) for file in files])
    truth = np.concatenate(ids)[flat.search(Compute().open(model).embed(pixels), 10)[1]]
    hits = [len(ours & set(exact)) / 10 for ours, exact in zip(found, truth, strict=True)]
    row(size, "Plain loop and flat search", f"{plain:.0f} ms, {plain / query:.1f} times ours")
    row(
        size,
        "Recall at 10, UK-Bench and Holidays",
        *(f"{np.mean(half):.4f}" for half in chunks(hits, len(hits) // 2)),
    )


def main():
    given = arguments(__doc__, sizes={"type": int, "nargs": "+", "default": [10**4, 10**5, 10**6]})
    files = photos(given.data)[::10] + photos(given.data, "holidays")[:200:2]
    blocks = made_descriptors(real_descriptors(given.data))
    with TemporaryDirectory() as scratch:
        directory = Path(scratch, "c")
        ticnn("index", given.data / "ukbench", "--no-local-features", collection=directory)
        for size in given.sizes:
            row(size, "Storing the new vectors", f"{timed(grow, directory, blocks, size)[0]:.1f} s")
            shutil.rmtree(directory / "cache")
            row(
                size,
                "Building the index",
                "{:.1f} s, {:.0f} MB".format(*measured("info", collection=directory)),
            )
            against_flat(directory, files, size, *serve(directory, files, size))
            row(
                size,
                "Evaluation",
                "{:.1f} s, {:.0f} MB".format(*measured(*EVALUATE, collection=directory)),
            )
            scores = [
                ticnn_json(*EVALUATE, *flag, collection=directory) for flag in ([], ["--exact"])
            ]
            row(size, "NS-score, and by exact search", *(score["ns_score"] for score in scores))


if __name__ == "__main__":
    main()
