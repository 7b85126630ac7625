"""The process that `separate.py` starts. It holds at most one runtime."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from model.processes import answer_calls
from ticnn.types.errors import TicnnError

OPTIONAL_METHODS = ("prepare", "embed_patches", "embed_text")  # of a runtime


class Host:
    def __init__(self) -> None:
        self._runtime: Any = None

    def answer(self, verb: str, name: str, arguments: Sequence[object]) -> object:
        """`verb` is "call" for a function, "open" for a runtime's factory, "run" for a method."""
        try:
            if verb == "run":
                return getattr(self._runtime, name)(*arguments)
            made = resolve_name(name)(*arguments)
        except TicnnError as error:
            return error
        if verb == "call":
            return made
        self._runtime = made
        return made.label, [method for method in OPTIONAL_METHODS if hasattr(made, method)]


if __name__ == "__main__":
    answer_calls(Host().answer)
