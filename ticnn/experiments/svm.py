"""A linear SVM for more features than fit in memory twice: they are read in minibatches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from model.training.seeds import torch_seed

BATCH_VALUES = 4_000_000
AXES = 200  # principal axes that the preconditioner corrects
AXES_SAMPLE = 3000  # samples from which they are estimated
COSTS = (0.01, 0.03, 0.1, 0.3, 1.0, 10.0)  # C, times the number of features
TOLERANCE = 2e-4  # the share of its loss that a step must save for the next to be taken


@dataclass(frozen=True)
class Svm:
    weight: Tensor  # (D, classes)
    bias: Tensor
    cost: float  # C, for standardised features
    validation: float  # the share of held-out samples that were right

    def predict(self, features: Tensor) -> Tensor:
        scores = [part.to(self.weight) @ self.weight + self.bias for part in _batches(features)]
        return torch.cat(scores).argmax(dim=1)


@torch.no_grad()
def fit_svm(
    features: Tensor,
    labels: Tensor,
    *,
    costs: Sequence[float] = COSTS,
    folds: int = 10,
    steps: int = 200,
    on_step: Callable[[int], None] = lambda _: None,
) -> Svm:
    """One class against the rest, with the squared hinge loss, on features (N, D) in any order.

    C is chosen by cross-validation, in which the first `folds` of ten parts are each held out.
    The features may be in half precision and on any device. The work is done on the labels'.
    """
    problem = _Problem(features, labels.device)
    signs = functional.one_hot(labels) * 2.0 - 1
    parts = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0)) % 10
    held = (parts[:, None] == torch.arange(folds)).to(labels.device)
    scaled_costs = torch.tensor(costs).to(signs) / features.shape[1]
    # Every fold, cost and class is a column of one problem, so that they share the reading.
    shape = len(labels), folds, len(costs), signs.shape[1]
    targets = (signs[:, None, None] * ~held[:, :, None, None]).expand(shape).flatten(1)
    column_costs = scaled_costs[:, None].expand(shape[1:]).flatten()
    trials = problem.solve(targets, column_costs, None, steps, on_step)
    right = problem.scores(trials).view(shape).argmax(dim=3) == labels[:, None, None]
    accuracies = right[held].float().mean(dim=0)
    best = int(accuracies.argmax())
    # The final fit, on all samples, starts from the mean of the folds' solutions.
    start = trials.view(-1, *shape[1:])[:, :, best].mean(dim=1)
    solved = problem.solve(signs, scaled_costs[best].expand(shape[3]), start, steps, on_step)
    weight, bias = problem.for_raw_features(solved)
    return Svm(weight, bias, float(scaled_costs[best]), float(accuracies[best]))


def _batches(features: Tensor) -> Sequence[Tensor]:
    return torch.split(features, max(1, BATCH_VALUES // features.shape[1]))


class _Problem:
    """Weights are (D + 1, columns), for standardised features; the last row is the bias."""

    def __init__(self, features: Tensor, device: torch.device) -> None:
        self.features = features
        self.device = device
        count = len(features)
        self.mean = sum((self._read(part).sum(0) for part in _batches(features)), self._zero())
        self.mean /= count
        squares = ((self._read(part) - self.mean).square().sum(0) for part in _batches(features))
        variance = sum(squares, self._zero()) / count
        self.gain = (variance + 0.01 * variance.mean() + 1e-12).rsqrt()
        stride = math.ceil(count / AXES_SAMPLE)
        sample = (self._read(features[::stride]) - self.mean) * self.gain
        with torch_seed(0):
            _, spread, self.axes = torch.svd_lowrank(sample, min(AXES, *sample.shape), niter=1)
        self.curvature = spread.square()[:, None] * count / len(sample)

    def _read(self, part: Tensor) -> Tensor:
        return part.to(self.device, torch.float32)

    def _zero(self) -> Tensor:
        return torch.zeros(self.features.shape[1], device=self.device)

    def for_raw_features(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        weight = weights[:-1] * self.gain[:, None]
        return weight, weights[-1] - self.mean @ weight

    def scores(self, weights: Tensor) -> Tensor:
        weight, bias = self.for_raw_features(weights)
        rows = weight.T.contiguous()  # this way round, few columns multiply twice as fast
        scores = [rows @ self._read(part).T for part in _batches(self.features)]
        return torch.cat(scores, dim=1).T + bias

    def _weight_gradient(self, slopes: Tensor) -> Tensor:
        """Back-propagate the loss's gradient from the scores (N, columns) to the weights."""
        parts = _batches(self.features)
        total = slopes.sum(0)
        summed = -total[:, None] * self.mean
        for part, rows in zip(parts, torch.split(slopes, len(parts[0])), strict=True):
            summed.addmm_(rows.T, self._read(part))
        return torch.cat([(summed * self.gain).T, total[None]])

    def _precondition(self, gradient: Tensor, costs: Tensor) -> Tensor:
        """Damp the axes of high curvature, which correlated features have and which slow CG."""
        steepness = 1 + costs * self.curvature
        along = self.axes.T @ gradient[:-1] * (steepness[-1] / steepness - 1)
        bias = gradient[-1:] * steepness[-1] / (costs * len(self.features))
        return torch.cat([gradient[:-1] + self.axes @ along, bias])

    def solve(
        self,
        targets: Tensor,
        costs: Tensor,
        start: Tensor | None,
        steps: int,
        on_step: Callable[[int], None],
    ) -> Tensor:
        """Minimise |w|^2 / 2 + C sum(hinge^2) by conjugate gradients (Polak-Ribière).

        `targets` (N, columns) are 1 or -1, or 0 to leave a sample out. `costs` has each column's C.
        """
        weights = targets.new_zeros(len(self.mean) + 1, len(costs)) if start is None else start
        # How far each sample falls short of its margin; the hinge is the positive part.
        gaps = targets.abs() - (0 if start is None else targets * self.scores(start))
        direction = torch.zeros_like(weights)
        previous_gradient = torch.zeros_like(weights)
        previous_norm = torch.ones_like(costs)
        loss = torch.full_like(costs, torch.inf)
        for step in range(steps):
            gradient = self._weight_gradient(-2 * costs * targets * gaps.relu())
            gradient[:-1] += weights[:-1]
            scaled = self._precondition(gradient, costs)
            beta = (((gradient - previous_gradient) * scaled).sum(0) / previous_norm).relu()
            direction = beta * direction - scaled
            previous_gradient = gradient
            previous_norm = (gradient * scaled).sum(0).clamp(min=1e-30)
            closing = targets * self.scores(direction)  # how fast each gap closes along it
            length = _line_search(weights[:-1], direction[:-1], gaps, closing, costs)
            weights = weights + length * direction
            gaps = gaps - length * closing
            on_step(step + 1)
            before = loss
            loss = weights[:-1].square().sum(0) / 2 + costs * gaps.relu().square().sum(0)
            if (before - loss < TOLERANCE * loss).all():
                break
        return weights


def _line_search(
    weights: Tensor, direction: Tensor, gaps: Tensor, closing: Tensor, costs: Tensor
) -> Tensor:
    """Newton's method: along a line, the loss is made of quadratic pieces."""
    length = torch.zeros_like(costs)
    offset = (weights * direction).sum(0)
    squared = direction.square().sum(0)
    for _ in range(6):
        hinge = (gaps - length * closing).relu()
        slope = offset + length * squared - 2 * costs * (hinge * closing).sum(0)
        curvature = squared + 2 * costs * (closing.square() * (hinge > 0)).sum(0)
        length = length - slope / curvature.clamp(min=1e-30)
    return length
