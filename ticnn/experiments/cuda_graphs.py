"""Training small networks on a GPU, where launching a step's kernels takes longer than they run.

So a block of steps is recorded once as a CUDA graph and replayed, and several networks train side
by side, each in a thread with a stream of its own.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.layers.random_transform import RandomTransform
from model.training.seeds import derived_seed
from ticnn.experiments.study import Cell
from ticnn.experiments.supervised import Batch, Schedule, diverged
from ticnn.types.errors import Cancelled

Outcome = TypeVar("Outcome")

NETWORKS_AT_ONCE = 6
LONGEST_BLOCK = 50  # steps


class Turns:
    """One thread uses torch at a time, since its seed is shared and a recording must be alone."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_stopped = False

    def side_by_side(self, works: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        def in_turn(work: Callable[[], Outcome]) -> Outcome:
            with self._lock, torch.cuda.stream(torch.cuda.Stream()):
                return work()

        threads = ThreadPoolExecutor(NETWORKS_AT_ONCE)
        try:
            return list(threads.map(in_turn, works))
        finally:
            self._is_stopped = True
            threads.shutdown(cancel_futures=True)

    def wait_for_gpu(self) -> None:
        """The other threads take their turns meanwhile."""
        done = torch.cuda.current_stream().record_event()
        self._lock.release()
        try:
            done.synchronize()
        finally:
            self._lock.acquire()
        if self._is_stopped:
            raise Cancelled("Another network's training has stopped.")


def fit_in_blocks(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    samples: Callable[[range], Batch],
    schedule: Schedule,
    cell: Cell,
    turns: Turns,
) -> None:
    """As `supervised.fit`, with SGD that is fused. `samples` joins the batches of some steps."""
    length = max(n for n in range(1, LONGEST_BLOCK + 1) if schedule.steps % n == 0)
    rate = optimiser.param_groups[0]["lr"]
    block = _Block(network, optimiser, samples(range(length)), length)
    state = cell.interrupted()
    if state:
        block.load(state)

    def current_state() -> dict[str, object]:
        return {"steps": steps.stop, **block.state()}

    for first in range(state["steps"] if state else 0, schedule.steps, length):
        steps = range(first, first + length)
        rates = [rate * schedule.rate(step / schedule.steps) for step in steps]
        block.run(samples(steps), rates, derived_seed(schedule.seed, 1, first))
        turns.wait_for_gpu()
        if not block.loss.isfinite():
            raise diverged(cell, steps.stop)
        cell.advance(steps.stop, schedule.steps, current_state)
    network.eval()


class _Block:
    """A recording of some steps. It reads its inputs from tensors that stay in place."""

    def __init__(
        self, network: nn.Module, optimiser: torch.optim.Optimizer, first: Batch, length: int
    ) -> None:
        self._network = network.train()
        self._optimiser = optimiser
        self._inputs, self._labels = first
        self._rates = torch.zeros(length, device="cuda")
        self._graph = torch.cuda.CUDAGraph()
        self._generator = torch.Generator("cuda")
        self._graph.register_generator_state(self._generator)
        for layer in network.modules():
            if isinstance(layer, RandomTransform):
                layer.generator = self._generator
        stream = torch.cuda.current_stream()
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True):
            self._step(0)  # at a rate of 0. cuDNN chooses its kernels, and SGD makes its buffers
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                for number in range(length):
                    self._step(number)
        for momentum in self._momenta():
            momentum.zero_()

    def run(self, batch: Batch, rates: list[float], seed: int) -> None:
        self._inputs.copy_(batch[0])
        self._labels.copy_(batch[1])
        self._rates.copy_(torch.tensor(rates))
        self._generator.manual_seed(seed)
        self._graph.replay()

    def state(self) -> dict[str, object]:
        return {"network": self._network.state_dict(), "momenta": self._momenta()}

    def load(self, state: dict[str, Any]) -> None:
        """In place, since the recording holds the tensors' addresses."""
        self._network.load_state_dict(state["network"])
        for momentum, saved in zip(self._momenta(), state["momenta"], strict=True):
            momentum.copy_(saved)

    def _momenta(self) -> list[Tensor]:
        return [state["momentum_buffer"] for state in self._optimiser.state.values()]

    def _step(self, number: int) -> None:
        inputs = self._inputs.chunk(len(self._rates))[number]
        labels = self._labels.chunk(len(self._rates))[number]
        self._optimiser.param_groups[0]["lr"] = self._rates[number]
        self._optimiser.zero_grad()
        loss = functional.cross_entropy(self._network(inputs), labels)
        torch.autograd.backward(loss)
        self._optimiser.step()
        self.loss = loss.detach()
