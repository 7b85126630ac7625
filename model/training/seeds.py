"""Repeatable random numbers for one piece of work, which leave those of other work alone."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch


@contextmanager
def torch_seed(seed: int) -> Iterator[None]:
    """Seed torch, and restore its state on the CPU afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def seeded(*numbers: int) -> AbstractContextManager[None]:
    """The same, with a seed that is derived from several numbers, such as a run's and a step's."""
    return torch_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
