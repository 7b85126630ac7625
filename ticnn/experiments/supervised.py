"""Training a classifier so that an interrupted run ends as an unbroken one would."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from model.training.seeds import seeded
from ticnn.experiments.study import Cell
from ticnn.types.errors import ModelError

Batch = tuple[Tensor, Tensor]  # inputs (N, ...) and their classes (N,)


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: Callable[[float], float]  # the factor on the learning rate, by the share of steps done
    seed: int
    max_gradient_norm: float = math.inf


def cut_tenfold(every: float) -> Callable[[float], float]:
    """A `Schedule.rate` that falls to a tenth after each share `every` of the steps."""
    return lambda done: float(0.1 ** math.floor(done / every + 1e-9))


def batch_indices(count: int, size: int, seed: int, step: int) -> Tensor:
    """The `size` of `count` samples that a step gets. Each epoch is shuffled anew."""
    size = min(size, count)
    epoch, batch = divmod(step, count // size)
    return _order(count, seed, epoch)[batch * size : (batch + 1) * size]


@lru_cache(2)
def _order(count: int, seed: int, epoch: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng([seed, epoch]).permutation(count))


def fit(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    batches: Callable[[range], Iterable[Batch]],
    schedule: Schedule,
    cell: Cell,
) -> None:
    """`batches` gives those of a range of steps. The network is left in evaluation mode."""
    device = cell.study.device
    first = 0
    rates = [group["lr"] for group in optimiser.param_groups]
    state = cell.interrupted()
    if state:
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        first = state["steps"]

    def current_state() -> dict[str, object]:
        parts = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
        return {"steps": step + 1, **parts}

    network.train()
    for step, (inputs, labels) in enumerate(batches(range(first, schedule.steps)), first):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * schedule.rate(step / schedule.steps)
        with seeded(schedule.seed, 1, step):
            loss = functional.cross_entropy(network(inputs.to(device)), labels.to(device))
        if not loss.isfinite():
            raise ModelError(f"{cell.label} diverged at step {step + 1}. Lower learning_rate.")
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        if math.isfinite(schedule.max_gradient_norm):
            nn.utils.clip_grad_norm_(network.parameters(), schedule.max_gradient_norm)
        optimiser.step()
        cell.advance(step + 1, schedule.steps, current_state)
    network.eval()


@torch.no_grad()
def accuracy(network: nn.Module, batches: Iterable[Batch]) -> tuple[float, float]:
    """Top-1 and top-5, in per cent."""
    device = next(network.parameters()).device
    ranks = []  # of each sample's true class, which loses ties
    for inputs, labels in batches:
        scores = network(inputs.to(device)).cpu()
        ranks.append((scores >= scores.gather(1, labels[:, None])).sum(dim=1))
    return _percent(torch.cat(ranks) <= 1), _percent(torch.cat(ranks) <= 5)


def _percent(right: Tensor) -> float:
    return 100 * float(right.double().mean())
