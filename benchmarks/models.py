"""Every model's scores and speed: a table, and a plot in docs/models.svg."""

from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

from benchmarks.common import arguments, row
from indexer.collection import Collection
from indexer.evaluation.run import EvaluationOptions
from model.catalogue import NAMES
from model.errors import ModelError


def measure(model, data):
    with TemporaryDirectory() as objects, Collection(objects, model=model) as collection:
        collection.warm_up()
        job = collection.index([data / "ukbench"])
        collection.index([data / "mirflickr"])
        ns_score, facts = collection.evaluate().ns_score, collection.model
    with TemporaryDirectory() as scenes, Collection(scenes, model=model) as collection:
        collection.index([data / "holidays"])
        holidays = collection.evaluate(EvaluationOptions("holidays")).map
    return facts, ns_score, holidays, job.added / job.seconds


def plot(points, out):
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, (rate, score) in points.items():
        axes.plot(rate, score, "o", color="#0b6e75" if name == "default" else "#77828b")
        axes.annotate(name, (rate, score), (0, 7), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Images indexed a second", ylabel="NS-score, 250 groups")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.15)
    axes.grid(alpha=0.25, which="both")
    figure.savefig(out, metadata={"Date": None})


def main():
    given, points = arguments(__doc__, models={"nargs": "+", "default": NAMES}), {}
    for name in given.models:
        try:
            model = given.data / "alexnet-features.safetensors" if name == "alexnet" else name
            facts, ns_score, holidays, rate = measure(model, given.data)
        except ModelError as error:
            row(name, error)
            continue
        row(
            f"`{name}`",
            facts.input_size,
            facts.dimensions,
            f"{ns_score:.3f}",
            f"{holidays:.3f}",
            f"{rate:.0f}",
        )
        points[name] = rate, ns_score
    plot(points, Path(__file__).parent.parent / "docs" / "models.svg")


if __name__ == "__main__":
    main()
