"""An experiment's folder, which caches finished work and lets interrupted work resume."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch

from model.files import replacing
from model.network import torch_device
from ticnn.types.errors import InvalidInput

Cached = TypeVar("Cached")  # tensors, numbers and text, in lists and dicts
Report = Callable[[str, int, int], None]  # what is being done, how far it is, and out of how many


@contextmanager
def seeded(*numbers: int) -> Iterator[None]:
    """Seed torch from these numbers, and restore its state afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
        yield


@dataclass
class Cell:
    """One cached computation, like a notebook's cell: training one network, for example."""

    study: "Study"
    label: str
    _file: Path
    _saved: float

    def interrupted(self) -> dict[str, Any] | None:
        """The state that `advance` last saved, if an earlier run was interrupted."""
        return _load(self._file) if self._file.exists() else None

    def advance(self, done: int, total: int, state: Callable[[], object] | None = None) -> None:
        """Report progress, and now and then save what `state` returns."""
        if state and time.monotonic() - self._saved >= self.study.save_every:
            _save(self._file, state())
            self._saved = time.monotonic()
        self.study.report(self.label, done, total)


class Study:
    """Where an experiment runs: its folder of results, its device, and whom it tells progress."""

    def __init__(
        self,
        out: Path | str,
        device: str = "auto",
        report: Report = lambda *_: None,
        save_every: float = 30.0,
    ) -> None:
        self.out = Path(out)
        self.device = torch_device(device)
        self.report = report
        self.save_every = save_every
        if self.out.exists() and not self.out.is_dir():
            raise InvalidInput(f"{self.out} is a file. Name a folder for the results.")
        if self.device.type == "cuda":  # cuDNN's default rounds float32 to ten bits
            torch.backends.cudnn.allow_tf32 = False

    def cell(self, label: str, key: object, work: Callable[[Cell], Cached]) -> Cached:
        """Run `work`, or return its cached result. `label` and `key` must hold all its inputs."""
        name = hashlib.sha256(json.dumps([label, key], sort_keys=True).encode()).hexdigest()[:24]
        finished = self.out / "work" / f"{name}.done"
        unfinished = finished.with_suffix(".state")
        if not finished.exists():
            _save(finished, work(Cell(self, label, unfinished, time.monotonic())))
            unfinished.unlink(missing_ok=True)
        return cast(Cached, _load(finished))


def _save(path: Path, value: object) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        torch.save(value, file)


def _load(path: Path) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise InvalidInput(f"{path} is damaged. Delete it, and that part is redone.") from error
