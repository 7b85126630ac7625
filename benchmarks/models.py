"""Every model's scores and speed: a table, and a plot in docs/models.svg."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import arguments, distinct_copies, photos, row
from indexer.collection import Collection
from indexer.evaluation.run import EvaluationOptions
from indexer.ingest.options import JobOptions
from model.catalogue import NAMES, load_model
from model.errors import ModelError

ALEXNET = "alexnet-features.safetensors"
DESCRIPTORS_ONLY = JobOptions(local_features=False)


def scores(model, data):
    with TemporaryDirectory() as objects, Collection(objects, model=model) as collection:
        collection.index([data / "ukbench", data / "mirflickr"], DESCRIPTORS_ONLY)
        ns_score = collection.evaluate().ns_score
    with TemporaryDirectory() as scenes, Collection(scenes, model=model) as collection:
        collection.index([data / "holidays"], DESCRIPTORS_ONLY)
        return ns_score, collection.evaluate(EvaluationOptions("holidays")).map


def rate(model, data):
    """Images a second in a job of about ten seconds, with the model loaded."""
    files = photos(data)
    count = 16
    while True:
        with TemporaryDirectory() as scratch, Collection(f"{scratch}/c", model=model) as collection:
            collection.warm_up()
            job = collection.index(
                [distinct_copies(files, Path(scratch, "photos"), count)], DESCRIPTORS_ONLY
            )
        if job.seconds > 6:
            return count / job.seconds
        count = round(count * 10 / job.seconds)


def plot(points, out):
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, (speed, score) in points.items():
        axes.plot(speed, score, "o", color="#0b6e75" if name == "default" else "#77828b")
        axes.annotate(name, (speed, score), (6, -3), textcoords="offset points", size=9)
    axes.set(
        xscale="log", xlabel="Indexing rate, relative to default", ylabel="NS-score, 250 groups"
    )
    axes.xaxis.set_major_formatter("{x:g}")
    # Scores crowd just below 4, so the axis is logarithmic in what is missed.
    axes.set_yscale("function", functions=(lambda y: -np.log(4 - y), lambda y: 4 - np.exp(-y)))
    axes.set(ylim=(2, 3.985), yticks=(2.5, 3.5, 3.8, 3.9, 3.95, 3.98))
    axes.margins(x=0.15)
    axes.grid(alpha=0.25, which="both")
    figure.savefig(out, metadata={"Date": None})


def main():
    given = arguments(__doc__, models={"nargs": "+", "default": NAMES})
    default_rate = rate(load_model(), given.data)
    points = {}
    for name in given.models:
        try:
            model = load_model(given.data / ALEXNET if name == "alexnet" else name)
        except ModelError as error:
            row(name, error)
            continue
        speed = 1 if name == "default" else rate(model, given.data) / default_rate
        name = Path(name).stem
        ns_score, holidays = scores(model, given.data)
        figures = f"{ns_score:.3f}", f"{holidays:.3f}", f"{speed:.2g}"
        row(f"`{name}`", model.input_size, model.dimensions, *figures)
        points[name] = speed, ns_score
    plot(points, Path(__file__).parent.parent / "docs" / "models.svg")


if __name__ == "__main__":
    main()
