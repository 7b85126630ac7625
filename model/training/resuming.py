"""The file from which interrupted training carries on."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import torch

from model.files import replacing
from ticnn.types.errors import InvalidInput


class StateFile:
    """Holds tensors, numbers and text, in lists and dicts."""

    def __init__(self, path: Path, save_every: float = 0) -> None:
        self.path = path
        self._save_every = save_every
        self._saved_at = time.monotonic()

    def load(self) -> Any:
        """None if nothing has been saved."""
        if not self.path.exists():
            return None
        try:
            return torch.load(self.path, map_location="cpu", weights_only=True)
        except Exception as error:  # damaged bytes make the unpickler raise almost any type
            raise InvalidInput(
                f"{self.path} is damaged. Delete it, and that work is redone."
            ) from error

    def save(self, state: object) -> None:
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            torch.save(state, file)
        self._saved_at = time.monotonic()

    def save_if_due(self, state: Callable[[], object]) -> None:
        if time.monotonic() - self._saved_at >= self._save_every:
            self.save(state())

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)


class Resumable(Protocol):
    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


class RunState(StateFile):
    """`identity` holds all that decides a run's result. Only a run with the same may resume it."""

    def __init__(self, path: Path, identity: dict[str, Any], save_every: float) -> None:
        super().__init__(path, save_every)
        self._identity = identity

    def resume(self, trainer: Resumable) -> int:
        """Restore an interrupted run, and return how many steps it had done."""
        state = self.load()
        if state is None:
            return 0
        saved = state.get("run", {}) if isinstance(state, dict) else {}
        changed = [key for key, value in self._identity.items() if saved.get(key) != value]
        if changed:
            raise InvalidInput(
                f"The interrupted run differs in: {', '.join(changed)}. "
                f"Repeat its command, or delete {self.path} to start afresh."
            )
        trainer.restore(state)
        return int(state["steps"])

    def record(self, trainer: Resumable, steps_done: int) -> None:
        self.save_if_due(lambda: {"run": self._identity, "steps": steps_done, **trainer.state()})
