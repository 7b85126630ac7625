"""SigLIP 2's descriptors, and a search that needs them, against transformers in float32."""

import io
from tempfile import TemporaryDirectory

import torch
import transformers
from PIL import Image

import ticnn
from benchmarks.accuracy import TESTS, fill, snapshots_of
from benchmarks.common import arguments, in_turns, photos, row
from benchmarks.plain_scores import embedder
from indexer.execution.threads import chunks
from model.catalogue import load_model
from model.external import siglip
from model.external.repository import Repository

ROUNDS = 5
COUNT = 32  # in each: a batch for each of two cores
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
    paths = sorted((data / "ukbench").glob("*.jpg"))[: ROUNDS * COUNT]
    embed = embedder(load_model(siglip.NAME))
    embed(paths[:1])

    def in_batches(paths):
        for batch in chunks(paths, BATCH):
            baseline.embed(*(path.read_bytes() for path in batch))

    ours, theirs, ratio = in_turns(embed, in_batches, chunks(paths, COUNT))
    row("Descriptors", f"{COUNT / ours:.1f}/s", f"{COUNT / theirs:.1f}/s", f"{ratio:.2f} times")

    some = paths[::4]
    expected = baseline.embed(*(path.read_bytes() for path in some))
    cosines = torch.cosine_similarity(torch.from_numpy(embed(some)), expected)
    row("Cosine of the two", f"mean {cosines.mean():.4f}", f"least {cosines.min():.4f}")


def searches(baseline, collection, data):
    """Buyers' photos of products, which the local features hardly ever settle."""
    files = [each.path.read_bytes() for each in snapshots_of(data, "shop")[::16]]
    collection.search(files[-1])
    ours, theirs, ratio = in_turns(collection.search, baseline.embed, files)
    times = f"{1000 * ours:.0f} ms", f"{1000 * theirs:.0f} ms"
    row("Median search", *times, f"{1 / ratio:.2f} times")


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
