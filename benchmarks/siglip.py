"""SigLIP 2's descriptors, and a search that needs them, against transformers in float32."""

import io
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers
from PIL import Image

import ticnn
from benchmarks.accuracy import TESTS, fill, snapshots_of
from benchmarks.common import arguments, latencies, photos, row, timed
from benchmarks.plain_scores import embedder
from model.catalogue import load_model
from model.external import siglip
from model.external.repository import Repository

COUNT = 64
BATCH = 16


class Baseline:
    """As the model's own card has it: Pillow, its processor, and float32 on all cores."""

    def __init__(self):
        folder = Repository(siglip.REPOSITORY, siglip.REVISION, siglip.SHA256).folder()
        self.processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
        self.network = transformers.SiglipVisionModel.from_pretrained(folder).eval()

    @torch.inference_mode()
    def embed(self, *files):
        images = [Image.open(io.BytesIO(data)).convert("RGB") for data in files]
        return self.network(**self.processor(images=images, return_tensors="pt")).pooler_output


def descriptors(baseline, data):
    files = photos(data)[:COUNT]
    paths = sorted((data / "ukbench").glob("*.jpg"))[:COUNT]
    embed = embedder(load_model(siglip.NAME))
    embed(paths[:1])
    ours, _ = timed(embed, paths)
    batches = [files[start : start + BATCH] for start in range(0, COUNT, BATCH)]
    theirs = latencies(lambda batch: baseline.embed(*batch), batches).sum() / 1000
    rates = f"{COUNT / ours:.1f}/s", f"{COUNT / theirs:.1f}/s"
    row("Descriptors", *rates, f"{theirs / ours:.2f} times")


def searches(baseline, collection, data):
    """Buyers' photos of products, which the local features hardly ever settle."""
    files = [each.path.read_bytes() for each in snapshots_of(data, "shop")[::16]]
    collection.search(files[-1])
    ours = np.median(latencies(collection.search, files))
    theirs = np.median(latencies(baseline.embed, files))
    row("Median search", f"{ours:.0f} ms", f"{theirs:.0f} ms", f"{ours / theirs:.2f} times")


def main():
    given = arguments(__doc__, collection={"help": "keep the object test's collection here"})
    baseline = Baseline()
    baseline.embed(photos(given.data)[0])
    row("Work", "ticnn", "transformers", "Ratio")
    descriptors(baseline, given.data)
    with TemporaryDirectory() as scratch, ticnn.Collection(given.collection or scratch) as opened:
        fill(opened, given.data, *TESTS["objects"], light=False)
        searches(baseline, opened, given.data)


if __name__ == "__main__":
    main()
