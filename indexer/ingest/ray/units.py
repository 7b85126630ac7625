"""What travels to the actors and back."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NewType

import numpy as np
from numpy.typing import NDArray

from indexer.ingest.other_files import OtherFile
from indexer.records import Content
from indexer.sources.locations import Location
from model.runtime import Compute
from ticnn.types.limits import Limits

# The SHA-256 of a file that was not embedded, since the collection seems to have its bytes.
KnownHash = NewType("KnownHash", str)


class File(NamedTuple):
    """An entry without its means of reading."""

    path: bytes
    size: int
    mtime_ns: int


@dataclass(frozen=True)
class Files:
    """Some files of a source that can be read in any order."""

    work: int  # the source's position in the job
    location: Location
    files: list[File]
    approved: frozenset[Path] | None  # the real paths that may be read, if the job has roots


@dataclass(frozen=True)
class Members:
    """One pass over a tar."""

    work: int  # the source's position in the job
    location: Location
    wanted: bytes | None  # a flag for each entry, up to the last wanted one; None takes all


Unit = Files | Members


@dataclass(frozen=True)
class FileResult:
    file: File
    content: Content | KnownHash | None  # None if there is an error
    error: str | None
    warning: str | None


@dataclass(frozen=True)
class Delivery:
    """Some of a unit's results."""

    work: int  # the source's position in the job
    outcomes: list[FileResult]
    node: str  # the actor's machine
    unseen: tuple[File, ...] = ()  # files that are not there on that machine
    damage: str | None = None  # why a tar could not be read to its end
    others: tuple[OtherFile, ...] = ()  # the members of a tar that are not pictures


@dataclass(frozen=True)
class ActorSetup:
    """All that an actor knows of the collection."""

    checkpoint: bytes
    compute: Compute
    limits: Limits
    threads: int
    known: NDArray[np.uint64]  # (N,), ascending: the `digest` of each image that needs no embedding
    without_ending: bool = False


def digest(sha256: str) -> int:
    """The first 64 bits of a hash."""
    return int(sha256[:16], 16)
