"""Drawing batches in worker processes, ahead of the steps that take them."""

import os
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DataLoader

from model.runtime import cores
from model.training.batches import Batch, Steps

MOST_WORKERS = 16


def loaded(steps: Steps, numbers: range, device: str) -> Iterator[Batch]:
    """For a GPU, the views and masks come in half precision, to halve the shared memory."""
    own_cores = cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    if device != "cuda":  # the network needs the cores
        return iter(DataLoader(steps, None, sampler=numbers, num_workers=own_cores // 8))
    workers = min(own_cores, MOST_WORKERS)
    loader = DataLoader(
        steps, None, sampler=numbers, num_workers=workers, collate_fn=_halved, pin_memory=True
    )
    return iter(loader)


def _halved(batch: Any) -> Batch:
    """The loader passes one `Batch`, although torch's annotations promise a list."""
    return Batch(batch.views.half(), batch.targets, batch.masks.half())
