"""Fitting the score, so that it both orders a query's results and is their probability."""

from collections import Counter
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
FIRST_PLACE_WEIGHT = 2.0

# The evidence that the expert on looks starts from. Of a match it sees only a weak one's points,
# and all that speaks against it.
LOOKS = {*NAMES[: NAMES.index("inliers")], *NAMES[len(LIGHT_NAMES) :]}
WEAK_MATCH = {"inliers", "support"}

# Each kind of search counts by the root of its number, and real photos count for more.
MADE_KINDS = {kind.__name__ for kind in KINDS}
REAL_WEIGHT = 6.0
# Made pictures all look alike to the large model, so their looks hardly count in the calibration.
MADE_LOOKS_WEIGHT = 0.02
# A catalogue lacks a product less often where it has that product's near twins.
TWINS = ("packs", "colourways", "documents", "labels")
ABSENT_BESIDE_TWINS = 1 / 3

HARDEST = 10  # wrong candidates of a search. Of the others, a sample stands for all
SAMPLED = 0.2


@dataclass(frozen=True)
class _Search:
    """A sample of one example's candidates."""

    weight: float
    evidence: Values  # (N, len(NAMES))
    grades: NDArray[np.int64]
    stands_for: Values  # so many candidates
    trust: Values  # in its grade, for the calibration


def fit_score(examples: list[Example], seed: int, *, light: bool) -> ScoreModel:
    names = LIGHT_NAMES if light else NAMES
    examples = [example for example in examples if example.is_light == light]
    counts = Counter(each.kind for each in examples if not (each.is_absent or each.is_small))
    rng = default_rng(seed)
    searches = [_sampled(example, counts[example.kind], rng) for example in examples]
    loss = _Loss(searches)
    evidence = _joined([search.evidence[:, : len(names)] for search in searches])

    # Weights stay positive, and `scale` carries the signs.
    mean = evidence[loss.is_right].mean(dim=0)
    signs = torch.tensor([-1.0 if name in AGAINST else 1.0 for name in names])
    is_informative = loss.is_right | (evidence[:, NAMES.index("inliers")] > 0)
    scale = signs / (evidence[is_informative].std(dim=0) + 1e-3)
    standard = (evidence - mean) * scale

    torch.manual_seed(seed)
    shares = torch.tensor([_starting_shares(name) for name in names])[..., None]
    weights = (0.2 * shares * torch.rand(*shares.shape[:2], TERMS)).requires_grad_()
    biases = torch.zeros(weights.shape[1:], requires_grad=True)
    optimiser = torch.optim.Adam([weights, biases], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        terms = torch.tensordot(standard, weights, 1) + biases
        experts = terms[..., 0] - functional.softplus(-terms[..., 1:]).sum(dim=2)
        total = loss(experts.logsumexp(dim=1)) + DECAY * weights.square().sum()
        optimiser.zero_grad()
        total.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
        weights.data.clamp_(min=0).mul_(shares > 0)

    plain = (weights.detach() * scale[:, None, None]).double().numpy()
    return ScoreModel(plain, biases.detach().numpy() - np.tensordot(mean.numpy(), plain, 1))


def _starting_shares(name: str) -> tuple[float, float, float]:
    """Of one field, for the two experts on matches and the one on looks. A zero stays zero."""
    if name in LOOKS:
        return 0.1, 0.1, 1
    of_matches = float(name != "checked")
    return of_matches, of_matches, 0.1 * (name in AGAINST or name in WEAK_MATCH)


def _sampled(example: Example, of_its_kind: int, rng: Generator) -> _Search:
    is_real = example.kind not in MADE_KINDS
    weight = (REAL_WEIGHT if is_real else 1) / max(of_its_kind, 1) ** 0.5
    if example.is_absent and example.kind in TWINS:
        weight *= ABSENT_BESIDE_TWINS
    columns = dict(zip(NAMES, example.evidence.T, strict=True))
    nearness = columns["central_closeness" if example.is_light else "likeness"]
    is_aligned = columns["inliers"] > 0
    is_near = nearness >= np.sort(nearness)[-HARDEST:][0]
    is_hard = is_aligned | is_near | (example.grades >= SAME_THING)
    is_telling = is_aligned | (columns["on_backdrop"] > 0) | example.is_light | is_real
    kept = is_hard | (rng.random(len(nearness)) < SAMPLED)
    return _Search(
        weight,
        example.evidence[kept],
        example.grades[kept],
        stands_for=np.where(is_hard, 1, 1 / SAMPLED)[kept],
        trust=np.where(is_telling, 1, MADE_LOOKS_WEIGHT)[kept],
    )


class _Loss:
    """Of the scores of all the searches' candidates, end to end."""

    def __init__(self, searches: list[_Search]) -> None:
        sizes = torch.tensor([len(search.grades) for search in searches])
        self.is_right = _joined([search.grades for search in searches]) >= SAME_THING
        self._stands_for = _joined([search.stands_for for search in searches])
        self._trust = _joined([search.trust for search in searches])
        self._better, self._worse = _ordered_pairs([search.grades for search in searches])
        self._search_of = torch.repeat_interleave(sizes)
        self._has_answer = torch.tensor([bool(s.grades.max() >= SAME_THING) for s in searches])
        weights = torch.tensor([search.weight for search in searches])
        self._weights = weights / (weights[self._search_of][self.is_right].mean() * len(searches))

    def __call__(self, scores: Tensor) -> Tensor:
        calibration = functional.binary_cross_entropy_with_logits(
            scores, self.is_right.float(), self._stands_for * self._trust, reduction="none"
        )
        by_search = self._sums(calibration + self._ranking(scores))
        return (by_search + FIRST_PLACE_WEIGHT * self._first_place(scores)) @ self._weights

    def _ranking(self, scores: Tensor) -> Tensor:
        """For each right result, the cross-entropy of choosing it over those it must precede."""
        odds = (scores[self._worse] - scores[self._better]).clamp(max=30).exp()
        odds = odds * self._stands_for[self._worse]
        return torch.zeros_like(scores).index_add(0, self._better, odds).log1p()

    def _first_place(self, scores: Tensor) -> Tensor:
        """For each search, the cross-entropy of putting any of its right results first."""
        odds = scores.clamp(-30, 30).exp() * self._stands_for
        of_right = self._sums(odds * self.is_right) + 1e-20
        return (self._sums(odds).log() - of_right.log()) * self._has_answer

    def _sums(self, values: Tensor) -> Tensor:
        return torch.zeros_like(self._weights).index_add(0, self._search_of, values)


def _joined(arrays: list[NDArray[np.number]]) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays)).float()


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
