"""Table 4 of Shen et al. (2016): NS-scores of networks fine-tuned with each kind of warp."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from indexer.evaluation.metrics import interval
from indexer.execution.threads import in_parallel
from model.checkpoint import Checkpoint
from model.descriptor import Descriptors, describe
from model.imaging import Picture
from model.network import Network
from ticnn.experiments.bag_of_words import DECODE_SIDE, Vocabulary, root_sift
from ticnn.experiments.classifiers import KINDS, Classifiers, TrainingPlan
from ticnn.experiments.exact_scores import Benchmark, find_set
from ticnn.experiments.photo_sets import split
from ticnn.experiments.plans import check_plan
from ticnn.experiments.results import Chart, Results, Row, over_seeds
from ticnn.experiments.study import Cell, Study
from ticnn.types.errors import InvalidInput

# NS-scores without and with a million distractors. Our `plain` is the network as published, and
# `control` has the same fine-tuning as the others, without the layer.
PAPER = {
    "plain": (3.518, 3.350),
    "control": (None, None),
    "R": (3.572, 3.483),
    "T": (3.536, 3.452),
    "S": (3.551, 3.461),
    "RTS": (3.561, 3.479),
    "sift": (3.350, 3.295),
}
TRAINING_FOLDERS = ("imagenet", "caltech101")
Scores = dict[str, list[int]]  # each query's, "alone" and among "distractors"


@dataclass(frozen=True)
class RetrievalPlan(TrainingPlan):
    model: str = "alexnet"
    methods: tuple[str, ...] = tuple(PAPER)
    warp_after: tuple[int, ...] = (1, 2, 5)
    seeds: int = 3
    train: str | None = None  # class folders; default: imagenet or caltech101 in the data
    words: int = 20_000
    vocabulary_photos: int = 2000
    groups: int | None = None
    distractors: int | None = None

    def __post_init__(self) -> None:
        check_plan(self, may_be_zero=("distractors", "warp_after"), methods=tuple(PAPER))


FULL = RetrievalPlan()
QUICK = RetrievalPlan(
    steps=30,
    batch_size=32,
    learning_rate=0.0002,
    cut_every=0.8,
    size=128,
    seeds=1,
    words=2048,
    vocabulary_photos=100,
    groups=50,
    distractors=100,
)


def run(data: Path, study: Study, plan: RetrievalPlan) -> Results:
    ukbench = find_set(data, "ukbench")
    distractors = find_set(data, "mirflickr1m", "mirflickr25k", "mirflickr")
    benchmark = Benchmark(ukbench, distractors, plan.groups, plan.distractors)
    training, _ = split(_training_folder(data, plan))
    classifiers = Classifiers(study, training, plan)
    if set(plan.methods) & set(KINDS):
        classifiers.check(plan.warp_after)
    scores = {
        method: [
            _scores(method, seed, benchmark, classifiers, plan)
            for seed in range(1 if method in ("plain", "sift") else plan.seeds)
        ]
        for method in plan.methods
    }
    cases = {"alone": 0}
    if benchmark.distractors:
        cases["distractors"] = benchmark.distractors
    rows = [
        {"method": method, "distractors": count} | _row(method, case, scores, benchmark.groups)
        for case, count in cases.items()
        for method in scores
    ]
    chart = Chart("scores", rows, "method", "ns_score", "distractors", lines=True)
    facts = {
        "queries": len(benchmark.groups),
        "distractors": benchmark.distractors,
        "train_images": len(classifiers.photos),
    }
    return Results({"rows": rows}, [chart], facts)


def _training_folder(data: Path, plan: RetrievalPlan) -> Path:
    named = [Path(plan.train)] if plan.train else [data / name for name in TRAINING_FOLDERS]
    found = [folder for folder in named if folder.is_dir()]
    if not found:
        raise InvalidInput(
            f"There are no class folders to train on in {' or '.join(map(str, named))}. "
            "Name them with --set train=DIR."
        )
    return found[0]


def _row(method: str, case: str, scores: dict[str, list[Scores]], groups: list[str]) -> Row:
    """Intervals are over groups, of scores averaged over seeds; those of gains are paired."""
    queries = {name: np.array([one[case] for one in seeds]) for name, seeds in scores.items()}
    own = queries[method].mean(axis=0)
    row = over_seeds("ns_score", queries[method].mean(axis=1).tolist(), 3)
    row["interval"] = interval(own, groups)
    paper_alone, paper_among_distractors = PAPER[method]
    row["paper"] = paper_alone if case == "alone" else paper_among_distractors
    for other in "plain", "control":
        if other not in scores:
            continue
        gains = own - queries[other].mean(axis=0)
        itself = other == method
        row[f"over_{other}"] = None if itself else round(float(gains.mean()), 3)
        row[f"over_{other}_interval"] = None if itself else interval(gains, groups)
    return row


def _scores(
    method: str, seed: int, benchmark: Benchmark, classifiers: Classifiers, plan: RetrievalPlan
) -> Scores:
    study = classifiers.study
    label = f"searching with {method}, seed {seed}"
    if method == "sift":
        key = [classifiers.photos.digest(), plan.words, plan.vocabulary_photos]
        words, rarity = study.cell("learning visual words", key, partial(_words, classifiers, plan))
        vocabulary = Vocabulary(words.numpy(), rarity.numpy())
        work = partial(benchmark.scores, vocabulary.describe, DECODE_SIDE)
        return study.cell(label, [key, benchmark.digest], work)
    if method in KINDS:
        model = classifiers.checkpoint(plan.warp_after, method, seed)
    elif method == "control" or classifiers.scratch:
        model = classifiers.checkpoint((), "", seed)
    else:
        model = classifiers.start
    network = Network(model).eval().to(study.device)
    work = partial(benchmark.scores, partial(_describe, model, network), model.input_size)
    return study.cell(label, [model.fingerprint, benchmark.digest], work)


@torch.no_grad()
def _describe(model: Checkpoint, network: Network, pictures: Sequence[Picture]) -> Descriptors:
    pixels = torch.from_numpy(np.stack([picture.pixels(model.input_size) for picture in pictures]))
    pooled = network(pixels.to(network.mean.device).permute(0, 3, 1, 2) / 255)
    return describe(pooled.cpu().numpy(), root=model.encoder.pooling.square_root)


def _words(classifiers: Classifiers, plan: RetrievalPlan, cell: Cell) -> list[torch.Tensor]:
    sample = classifiers.photos.sample(plan.vocabulary_photos)
    pictures = (sample.photos.read(index, DECODE_SIDE)[1] for index in sample.chosen)
    points = []
    for found in in_parallel(root_sift, pictures):
        points.append(found)
        cell.advance(len(points), len(sample))
    vocabulary = Vocabulary.learn(points, plan.words, seed=0)
    return [torch.from_numpy(vocabulary.words), torch.from_numpy(vocabulary.rarity)]
