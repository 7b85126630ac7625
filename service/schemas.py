"""The JSON objects that the API and `--json` put around the results of `ticnn`."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from ticnn.types.detections import Detection, Detections
from ticnn.types.errors import BadImage, SourceError, TooLarge
from ticnn.types.images import IF_GIVEN
from ticnn.types.keyed import Keyed
from ticnn.types.results import Result, Results


@dataclass(frozen=True)
class Answer(Keyed):
    """The answer to a search."""

    results: list[Result]
    """Best first; empty when nothing matches."""
    took_ms: float
    warning: str | None = field(default=None, metadata=IF_GIVEN)
    """Such as a cut-off file, an unknown parameter, or a field that no image has."""
    search_id: str | None = field(default=None, metadata=IF_GIVEN)
    """What feedback refers to. It is given if the search was logged."""

    @classmethod
    def timed(cls, search: Callable[[], Results]) -> Self:
        started = time.perf_counter()
        results = search()
        return cls(results, _milliseconds_since(started), results.warning, results.search_id)


@dataclass(frozen=True, kw_only=True)
class NamedAnswer(Answer):
    """The answer for one file of several."""

    query: str
    """The file's name."""
    error: str | None = field(default=None, metadata=IF_GIVEN)
    """Why this file could not be searched for."""

    @classmethod
    def of(cls, name: str, search: Callable[[], Results]) -> Self:
        """A bad file must not fail the others."""
        started = time.perf_counter()
        try:
            return cls(**Answer.timed(search), query=name)
        except (BadImage, TooLarge, SourceError) as error:
            return cls([], _milliseconds_since(started), query=name, error=str(error))


@dataclass(frozen=True)
class DetectionAnswer(Keyed):
    """The objects that a photo shows."""

    objects: list[Detection]
    """The surest first."""
    took_ms: float
    warning: str | None = field(default=None, metadata=IF_GIVEN)

    @classmethod
    def timed(cls, detect: Callable[[], Detections]) -> Self:
        started = time.perf_counter()
        objects = detect()
        return cls(objects, _milliseconds_since(started), objects.warning)


@dataclass(frozen=True)
class RemovedSource(Keyed):
    """A source that has been forgotten."""

    name: str
    removed: int
    """Images that were removed with it."""


def _milliseconds_since(started: float) -> float:
    return round(1000 * (time.perf_counter() - started), 2)
