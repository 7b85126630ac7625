"""An experiment's folder: finished work is kept there, and unfinished work carries on from it."""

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

from model.errors import InvalidInput
from model.files import replacing
from model.network import torch_device

Kept = TypeVar("Kept")  # tensors, numbers and text, in lists and dicts
Report = Callable[[str, int, int], None]  # what is being done, how far it is, and out of how many


@contextmanager
def seeded(*numbers: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
        yield


@dataclass
class Cell:
    """One piece of work, such as training one network."""

    study: "Study"
    label: str
    _file: Path
    _saved: float

    def interrupted(self) -> dict[str, Any] | None:
        """What `advance` last saved."""
        return _load(self._file) if self._file.exists() else None

    def advance(self, done: int, total: int, state: Callable[[], object] | None = None) -> None:
        if state and time.monotonic() - self._saved >= self.study.save_every:
            _save(self._file, state())
            self._saved = time.monotonic()
        self.study.report(self.label, done, total)


class Study:
    def __init__(
        self,
        out: Path | str,
        device: str = "auto",
        report: Report = lambda *_: None,
        save_every: float = 30.0,
    ) -> None:
        self.out, self.device = Path(out), torch_device(device)
        self.report, self.save_every = report, save_every
        if self.out.exists() and not self.out.is_dir():
            raise InvalidInput(f"{self.out} is a file. Name a folder for the results.")
        if self.device.type == "cuda":  # cuDNN's default rounds float32 to ten bits
            torch.backends.cudnn.allow_tf32 = False

    def cell(self, label: str, key: object, work: Callable[[Cell], Kept]) -> Kept:
        """Do `work`, or return what it gave before. `key` must hold all that decides that."""
        name = hashlib.sha256(json.dumps([label, key], sort_keys=True).encode()).hexdigest()[:24]
        finished, unfinished = (self.out / "work" / f"{name}.{end}" for end in ("done", "state"))
        if not finished.exists():
            _save(finished, work(Cell(self, label, unfinished, time.monotonic())))
            unfinished.unlink(missing_ok=True)
        return cast(Kept, _load(finished))


def _save(path: Path, value: object) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        torch.save(value, file)


def _load(path: Path) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise InvalidInput(f"{path} is damaged. Delete it, and that part is redone.") from error
