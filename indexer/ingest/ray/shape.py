"""How a cluster's CPUs and GPUs are divided among actors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from indexer.ingest.ray.address import ClusterError
from model.runtime import Compute

MOST_CPUS = 8
MOST_CPUS_FOR_A_GPU = 16  # decoding, not the model, is what holds a GPU's actor back


@dataclass(frozen=True)
class Shape:
    actors: int
    cpus: int  # of each actor
    gpus: int  # of each actor
    compute: Compute


def shape_for(nodes: Sequence[Mapping[str, float]], compute: Compute) -> Shape:
    """`nodes` holds each node's resources, under Ray's names."""
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    sizes = [(cpus, min(gpus, cpus)) for cpus, gpus in sizes if cpus]
    if not sizes:
        raise ClusterError("The Ray cluster has no CPUs. Start a worker node.")
    with_gpus = [(cpus, gpus) for cpus, gpus in sizes if gpus]
    if with_gpus and compute.actor_device != "cpu" and compute.runtime != "onnx":
        each = min(MOST_CPUS_FOR_A_GPU, *(cpus // gpus for cpus, gpus in with_gpus))
        return Shape(sum(gpus for _, gpus in with_gpus), each, 1, compute)
    if compute.actor_device == "cuda":
        raise ClusterError("The Ray cluster has no GPUs. Leave out --device cuda.")
    # Actors are all alike, so only a size that divides every node leaves no CPU idle.
    common = math.gcd(*(cpus for cpus, _ in sizes))
    each = max(size for size in range(1, MOST_CPUS + 1) if common % size == 0)
    on_cpus = Compute(compute.runtime, "cpu")
    return Shape(sum(cpus for cpus, _ in sizes) // each, each, 0, on_cpus)
