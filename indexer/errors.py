"""What can go wrong with a collection."""

from dataclasses import dataclass

from model.errors import TicnnError


class NotFound(TicnnError):
    """There is no such image, job or evaluation."""


class Conflict(TicnnError):
    """The request does not fit the collection's present state."""


class Forbidden(TicnnError):
    """The path is outside the configured roots."""


class SourceError(TicnnError):
    """A folder, an archive or a file in one cannot be read."""


class StorageError(TicnnError):
    """The collection cannot be read or written."""


class DiskFull(StorageError):
    """A write failed for lack of space, and changed nothing."""


class Outage(StorageError):
    """The database's server does not answer. A write that was under way is whole or absent."""


class Busy(TicnnError):
    """Worth trying again shortly."""


class ModelChanged(Busy):
    def __init__(self) -> None:
        super().__init__("The collection has just switched to another model. Try again.")


class SourceChanged(Busy):
    """Another job has moved a source, or made it part of a larger one."""


class Cancelled(TicnnError):
    """A job was asked to stop. What it had committed stays."""


@dataclass(frozen=True)
class Problem:
    """What went wrong with one item of many. It is listed, and the others carry on."""

    name: str
    reason: str
