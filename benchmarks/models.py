"""Every model's plain scores, and its indexing rate beside the default model's."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import arguments, distinct_copies, photos, row
from benchmarks.plain_scores import plain_scores
from indexer.engine import Engine
from model.catalogue import NAMES, load_model
from ticnn.types.job_options import JobOptions

ALEXNET = "alexnet-features.safetensors"
DESCRIPTORS_ONLY = JobOptions(local_features=False)
SECONDS = 6


def rate(model, data):
    """Images a second in a job of a few seconds, with the model loaded."""
    files = photos(data)
    count = 32  # a chunk for each of two cores
    with TemporaryDirectory() as scratch, Engine(f"{scratch}/c", model=model) as collection:
        collection.index([data / "mirflickr/im1.jpg"], DESCRIPTORS_ONLY)
        while True:
            fresh = [file + b"%d." % count for file in files]
            folder = distinct_copies(fresh, Path(scratch, str(count)), count)
            seconds = collection.index([folder]).seconds
            if seconds > SECONDS / 2:
                return count / seconds
            count = 32 * round(count * SECONDS / seconds / 32)


def main():
    given = arguments(
        __doc__, models={"nargs": "+", "default": NAMES}, only={"choices": ["scores", "rates"]}
    )
    default_rate = None if given.only == "scores" else rate(load_model(), given.data)
    for name in given.models:
        model = load_model(given.data / ALEXNET if name == "alexnet" else name)
        cells = [f"`{name}`", model.input_size, model.dimensions]
        if given.only != "rates":
            covers, groceries, ns_score, holidays = plain_scores(model, given.data)
            cells += [f"{covers:.1%}", f"{groceries:.1%}", f"{ns_score:.3f}", f"{holidays:.3f}"]
        if default_rate:
            speed = default_rate if name == "default" else rate(model, given.data)
            cells.append(f"{speed / default_rate:.2g}")
        row(*cells)


if __name__ == "__main__":
    main()
