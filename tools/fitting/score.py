"""Fitting the score, so that it both orders a query's results and is their probability."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from indexer.search.score.closeness import Values
from indexer.search.score.confidence import ScoreModel
from indexer.search.score.evidence import AGAINST, LIGHT_NAMES, NAMES
from tools.fitting.cases import KINDS, SAME_THING
from tools.fitting.examples import Example

TERMS = 3  # of an expert: its sum and two conditions
STEPS = 500
LEARNING_RATE = 0.08
DECAY = 5e-5

# The evidence that the expert on looks starts from. Of a match it sees only a weak one's points,
# and all that speaks against it.
LOOKS = {*NAMES[:3], *NAMES[len(LIGHT_NAMES) :]}
WEAK_MATCH = {"inliers", "support"}

MADE_KINDS = {kind.__name__ for kind in KINDS}
REAL_WEIGHT = 72.0  # over the root of a real set's searches: a small set counts for more each
# Made pictures all look alike to the large model, for the way that they are made.
MADE_LOOKS_WEIGHT = 0.02
HARDEST = 10  # wrong candidates of a search. Of the others, a sample stands for all
SAMPLED = 0.2


@dataclass(frozen=True)
class _Rows:
    """Candidates of one search."""

    evidence: Values  # (N, F)
    grades: NDArray[np.int64]
    stands_for: Values  # so many candidates
    weights: Values


def fit_score(examples: list[Example], seed: int, *, light: bool) -> ScoreModel:
    names = LIGHT_NAMES if light else NAMES
    examples = [example for example in examples if example.is_light == light]
    kinds = [example.kind for example in examples if not (example.is_absent or example.is_small)]
    weight_of = {kind: REAL_WEIGHT / kinds.count(kind) ** 0.5 for kind in {*kinds} - MADE_KINDS}
    rng = default_rng(seed)
    searches = [_rows(example, weight_of.get(example.kind), rng) for example in examples]
    evidence, grades, stands_for, importance = (
        torch.from_numpy(np.concatenate(column)).float()
        for column in zip(*(vars(rows).values() for rows in searches), strict=True)
    )
    evidence = evidence[:, : len(names)]
    is_right = grades >= SAME_THING
    importance /= importance[is_right].mean() * len(searches)
    better, worse = _ordered_pairs([rows.grades for rows in searches])

    # Weights stay positive, and `scale` carries the signs.
    mean = evidence[is_right].mean(dim=0)
    signs = torch.tensor([-1.0 if name in AGAINST else 1.0 for name in names])
    is_informative = is_right | (evidence[:, NAMES.index("inliers")] > 0)
    scale = signs / (evidence[is_informative].std(dim=0) + 1e-3)
    standard = (evidence - mean) * scale

    torch.manual_seed(seed)
    shares = torch.tensor([_starting_shares(name) for name in names])[..., None]
    weights = (0.2 * shares * torch.rand(len(names), 2, TERMS)).requires_grad_()
    biases = torch.zeros(2, TERMS, requires_grad=True)
    optimiser = torch.optim.Adam([weights, biases], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        terms = torch.tensordot(standard, weights, 1) + biases
        scores = (terms[..., 0] - functional.softplus(-terms[..., 1:]).sum(dim=2)).logsumexp(dim=1)
        calibration = functional.binary_cross_entropy_with_logits(
            scores, is_right.float(), stands_for, reduction="none"
        )
        losses = calibration + _ranking_losses(scores, better, worse, stands_for)
        optimiser.zero_grad()
        (losses @ importance + DECAY * weights.square().sum()).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
        weights.data.clamp_(min=0).mul_(shares > 0)

    plain = (weights.detach() * scale[:, None, None]).double().numpy()
    return ScoreModel(plain, biases.detach().numpy() - np.tensordot(mean.numpy(), plain, 1))


def _starting_shares(name: str) -> tuple[float, float]:
    """Of one field, for the expert on matches and the one on looks. A zero stays zero."""
    if name in LOOKS:
        return 0.1, 1
    return float(name != "checked"), 0.1 * (name in AGAINST or name in WEAK_MATCH)


def _rows(example: Example, real_weight: float | None, rng: Generator) -> _Rows:
    columns = dict(zip(NAMES, example.evidence.T, strict=True))
    nearness = columns["central_closeness" if example.is_light else "likeness"]
    is_aligned = columns["inliers"] > 0
    is_hard = (
        is_aligned | (example.grades >= SAME_THING) | (nearness >= np.sort(nearness)[-HARDEST:][0])
    )
    kept = is_hard | (rng.random(len(nearness)) < SAMPLED)
    is_telling = is_aligned | (columns["on_backdrop"] > 0) | example.is_light
    weights = np.where(is_telling, real_weight or 1, real_weight or MADE_LOOKS_WEIGHT)
    stands_for = np.where(is_hard, 1, 1 / SAMPLED)
    return _Rows(example.evidence[kept], example.grades[kept], stands_for[kept], weights[kept])


def _ordered_pairs(searches: list[NDArray[np.int64]]) -> tuple[Tensor, Tensor]:
    """Rows of all the searches' grades: each right one, with every one that it must precede."""
    pairs = []
    start = 0
    for grades in searches:
        must_precede = (grades[:, None] > grades) & (grades[:, None] >= SAME_THING)
        pairs.append(start + np.argwhere(must_precede))
        start += len(grades)
    better, worse = torch.from_numpy(np.concatenate(pairs)).T
    return better, worse


def _ranking_losses(scores: Tensor, better: Tensor, worse: Tensor, stands_for: Tensor) -> Tensor:
    """For each right result, the cross-entropy of choosing it among those that it must precede."""
    odds = (scores[worse] - scores[better]).clamp(max=30).exp() * stands_for[worse]
    return torch.zeros_like(scores).index_add(0, better, odds).log1p()
