"""Training in several processes, as torchrun starts them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from model.runtime.torch_runtime import torch_device


@dataclass(frozen=True)
class Process:
    device: torch.device
    rank: int = 0
    count: int = 1


@contextmanager
def join(device_name: str) -> Iterator[Process]:
    """Join torchrun's group of processes, if there is one."""
    device = torch_device(device_name)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Process(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Process(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def gather(part: Tensor) -> Tensor:
    """Join every process's rows. Gradients reach only this process's own.

    Those gradients are scaled up by the number of processes, which the averaging in
    DistributedDataParallel undoes: a step equals that of one process on the whole batch.
    """
    if not distributed.is_initialized():
        return part
    count = distributed.get_world_size()
    parts = [torch.empty_like(part) for _ in range(count)]
    distributed.all_gather(parts, part.detach().contiguous())
    parts[distributed.get_rank()] = part.detach() + count * (part - part.detach())
    return torch.cat(parts)
