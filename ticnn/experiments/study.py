"""An experiment's folder, which caches finished work and lets interrupted work resume."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import torch

from model.runtime.torch_runtime import torch_device
from model.training.resuming import StateFile
from ticnn.types.errors import InvalidInput

Cached = TypeVar("Cached")  # tensors, numbers and text, in lists and dicts
Report = Callable[[str, int, int], None]  # what is being done, how far it is, and out of how many


@dataclass
class Cell:
    """One cached computation, like a notebook's cell: training one network, for example."""

    study: "Study"
    label: str
    _file: StateFile

    def interrupted(self) -> dict[str, Any] | None:
        """The state that `advance` last saved, if an earlier run was interrupted."""
        return cast(dict[str, Any] | None, self._file.load())

    def advance(self, done: int, total: int, state: Callable[[], object] | None = None) -> None:
        """Report progress, and now and then save what `state` returns."""
        if state:
            self._file.save_if_due(state)
        self.study.report(self.label, done, total)


class Study:
    """Where an experiment runs: its folder of results, its device, and a progress callback."""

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
        finished = StateFile(self.out / "work" / f"{name}.done")
        unfinished = StateFile(finished.path.with_suffix(".state"), self.save_every)
        if not finished.path.exists():
            finished.save(work(Cell(self, label, unfinished)))
            unfinished.delete()
        return cast(Cached, finished.load())
