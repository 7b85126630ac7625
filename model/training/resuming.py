"""The file from which an interrupted training run carries on."""

import time
from pathlib import Path
from typing import Any, Protocol

import torch

from model.files import replacing
from ticnn.types.errors import InvalidInput


class Resumable(Protocol):
    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


class StateFile:
    """`identity` holds all that decides the run's result. Only an equal one may resume it."""

    def __init__(self, path: Path, identity: dict[str, Any], save_every: float) -> None:
        self._path = path
        self._identity = identity
        self._save_every = save_every
        self._saved_at = time.monotonic()

    def resume(self, trainer: Resumable) -> int:
        """Restore an interrupted run, and return how many steps it had done."""
        if not self._path.exists():
            return 0
        remedy = f"Delete {self._path} to start afresh."
        try:
            state = torch.load(self._path, map_location="cpu", weights_only=True)
            saved = state["run"]
            changed = [key for key, value in self._identity.items() if saved.get(key) != value]
        except Exception as error:  # the unpickler raises whatever the bytes lead it to
            raise InvalidInput(f"The interrupted run's state is damaged. {remedy}") from error
        if changed:
            raise InvalidInput(
                f"The interrupted run differs in: {', '.join(changed)}. "
                f"Repeat its command. {remedy}"
            )
        trainer.restore(state)
        return int(state["steps"])

    def save_if_due(self, trainer: Resumable, steps_done: int) -> None:
        if time.monotonic() - self._saved_at < self._save_every:
            return
        with replacing(self._path) as scratch:
            torch.save({"run": self._identity, "steps": steps_done, **trainer.state()}, scratch)
        self._saved_at = time.monotonic()

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)
