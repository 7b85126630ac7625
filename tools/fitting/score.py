"""Fitting the score, so that it both orders a query's results and is their probability."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from indexer.search.score.confidence import NAMES, ScoreModel, standings
from indexer.search.score.evidence import AGAINST, Values
from tools.fitting.cases import IN_BACKGROUND, SAME_THING
from tools.fitting.examples import Example

# Half of the hidden units bend upwards and half downwards. Each is monotonic either way.
BENDS = (1.0, 1.0, 1.0, -1.0, -1.0, -1.0)
STEPS = 700
LEARNING_RATE = 0.06
RANKING_WEIGHT = 1.0
DECAY = 7e-4


def fit_score(examples: list[Example], seed: int) -> ScoreModel:
    torch.manual_seed(seed)
    evidence = torch.from_numpy(np.concatenate([example.evidence for example in examples])).float()
    grades = torch.from_numpy(np.concatenate([example.grades for example in examples]))
    better, worse = _ordered_pairs(examples)
    # A product on the shelf behind may or may not be visible, so only its rank is known.
    is_known = grades != IN_BACKGROUND
    is_right = (grades >= SAME_THING).float()[is_known]

    is_informative = evidence[:, NAMES.index("inliers")] > 0
    mean = evidence[is_informative].mean(dim=0)
    signs = torch.tensor([-1.0 if name in AGAINST else 1.0 for name in NAMES])
    scale = signs / (evidence[is_informative].std(dim=0) + 1e-3)
    standard = (evidence - mean) * scale
    bends = torch.tensor(BENDS)

    # Column 0 is the direct path. Weights stay positive, and `scale` carries the signs.
    weights = (0.2 * torch.rand(len(NAMES), 1 + len(BENDS))).requires_grad_()
    biases = torch.zeros(1 + len(BENDS), requires_grad=True)
    optimiser = torch.optim.Adam([weights, biases], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        sums = standard @ weights + biases
        scores = sums[:, 0] + functional.softplus(sums[:, 1:] * bends) @ bends
        calibration = functional.binary_cross_entropy_with_logits(
            scores[is_known], is_right, reduction="sum"
        )
        ranking = _ranking_loss(scores, better, worse)
        loss = (calibration + RANKING_WEIGHT * ranking) / len(examples)
        optimiser.zero_grad()
        (loss + DECAY * weights.square().sum()).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
        weights.data.clamp_(min=0)

    plain = (weights.detach() * scale[:, None]).double().numpy()
    offsets = biases.detach().double().numpy() - mean.numpy() @ plain
    turned = np.array(BENDS)
    model = ScoreModel(
        direct=plain[:, 0],
        hidden=plain[:, 1:] * turned,
        hidden_bias=offsets[1:] * turned,
        output=turned,
        bias=offsets[0],
        calibration=np.zeros(4),
    )
    rows = np.concatenate([standings(model.scores(example.evidence)) for example in examples])
    return replace(model, calibration=_calibrate(torch.from_numpy(rows)[is_known], is_right))


def _calibrate(rows: Tensor, is_right: Tensor) -> Values:
    """Logistic regression, with no negative weight but the last, which is the constant."""
    weights = torch.tensor([1.0, 0, 0, 0], dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([weights], LEARNING_RATE / 3)
    for _ in range(STEPS // 2):
        loss = functional.binary_cross_entropy_with_logits(rows @ weights, is_right.double())
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        weights.data[:-1].clamp_(min=0)
    return weights.detach().numpy()


def _ordered_pairs(examples: list[Example]) -> tuple[Tensor, Tensor]:
    """Rows of all the examples' results: each right one, with every one that it must precede."""
    pairs = []
    start = 0
    for example in examples:
        grades = example.grades
        must_precede = (grades[:, None] > grades) & (grades[:, None] >= SAME_THING)
        pairs.append(start + np.argwhere(must_precede))
        start += len(grades)
    better, worse = torch.from_numpy(np.concatenate(pairs)).T
    return better, worse


def _ranking_loss(scores: Tensor, better: Tensor, worse: Tensor) -> Tensor:
    """For each right result, the cross-entropy of choosing it among those that it must precede."""
    odds = (scores[worse] - scores[better]).clamp(max=30).exp()
    return torch.zeros_like(scores).index_add(0, better, odds).log1p().sum()
