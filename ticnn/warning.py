"""Warnings that point at the caller's own line."""

import inspect
import warnings
from collections.abc import Iterable

from ticnn.types.errors import Problem, TicnnWarning


def joined(notes: Iterable[str | None]) -> str | None:
    return " ".join(filter(None, notes)) or None


def warn_caller(text: str | None) -> None:
    if not text:
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("ticnn."):
        frame = frame.f_back
        level += 1
    warnings.warn(text, TicnnWarning, stacklevel=level)


def unused_names(unmatched: list[Problem]) -> str | None:
    """Of an import of descriptors."""
    if not unmatched:
        return None
    return f"{len(unmatched)} of the names fit no image, or several, such as {unmatched[0].name!r}."
