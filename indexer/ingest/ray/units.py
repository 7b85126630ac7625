"""What travels to the actors and back."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from indexer.limits import Limits
from indexer.records import Content
from indexer.sources.locations import Location
from model.runtime import Compute


class File(NamedTuple):
    """An entry without its means of reading."""

    path: bytes
    size: int
    mtime_ns: int


@dataclass(frozen=True)
class Files:
    """Some files of a source that can be read in any order."""

    work: int  # which of the job's sources
    location: Location
    files: list[File]
    approved: frozenset[Path] | None  # the real paths that may be read, if the job has roots


@dataclass(frozen=True)
class Members:
    """One pass over a tar."""

    work: int
    location: Location
    wanted: bytes | None  # a flag for each entry, up to the last wanted one; None takes all


Unit = Files | Members


@dataclass(frozen=True)
class Outcome:
    file: File
    content: Content | str | None  # a hash alone, if the collection seems to have those bytes
    error: str | None
    warning: str | None


@dataclass(frozen=True)
class Delivery:
    work: int
    outcomes: list[Outcome]
    node: str  # the actor's machine
    unseen: tuple[File, ...] = ()  # files that are not there on that machine
    damage: str | None = None  # why a tar could not be read to its end


@dataclass(frozen=True)
class Kit:
    """All that an actor knows of the collection."""

    checkpoint: bytes
    compute: Compute
    limits: Limits
    threads: int
    known: NDArray[np.uint64]  # the `digest` of each image that needs no embedding, ascending


def digest(sha256: str) -> int:
    return int(sha256[:16], 16)
