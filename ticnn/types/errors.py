"""Errors whose message is written for the user: it names the cause and the remedy."""

from collections.abc import Iterable
from dataclasses import dataclass

from ticnn.types.keyed import Keyed


class TicnnError(Exception):
    """The base of all the others. It is shown as a message, never as a traceback."""

    status: int | None = None
    """The HTTP status, if the error is a server's answer."""


class InvalidInput(TicnnError, ValueError):
    """An argument is not acceptable."""


class BadImage(TicnnError):
    """The data is not a picture that can be read."""


class TooLarge(TicnnError):
    """The input is past a limit."""


class NotFound(TicnnError):
    """There is no such image, source or job."""


class Conflict(TicnnError):
    """The request does not fit the collection's state: a name is taken, for example."""


class Outdated(Conflict):
    """The image has changed since the version that an edit was made for."""


class Unauthorized(TicnnError):
    """The server needs an API key, and got none or a wrong one."""


class Forbidden(TicnnError):
    """The key may only read, or the path is outside the server's roots."""


class SourceError(TicnnError):
    """A folder, an archive or a file in one cannot be read."""


class ModelError(TicnnError):
    """A model cannot be found, read or run."""


class ExportFailed(ModelError):
    """A network cannot be turned into an ONNX graph."""


class StorageError(TicnnError):
    """The collection cannot be read or written."""


class DiskFull(StorageError):
    """A write failed for lack of space, and changed nothing."""


class Outage(StorageError):
    """The database's server does not answer. A write that was under way is whole or absent."""


class Busy(TicnnError):
    """The request is worth trying again shortly."""


class ModelChanged(Busy):
    """The collection's models changed while the request was under way."""

    def __init__(
        self, message: str = "The collection has just switched to another model. Try again."
    ) -> None:
        super().__init__(message)


class SourceChanged(Busy):
    """Another job has moved a source, or made it part of a larger one."""


class Cancelled(TicnnError):
    """A job was stopped. What it had indexed stays."""


class JobFailed(TicnnError):
    """A job or an evaluation on the server ended with an error."""


class Unreachable(TicnnError, ConnectionError):
    """The server does not answer."""


class NameClash(TicnnError, ImportError):
    """Another module hides one of ticnn's top-level packages."""


class TicnnWarning(UserWarning):
    """An answer was given, but may not be the one meant: a file was cut short, for example."""


@dataclass(frozen=True)
class Problem(Keyed):
    """What went wrong with one item of many. It is listed, and the others carry on."""

    name: str
    reason: str


def unknown_choice(kind: str, given: object, valid: Iterable[object]) -> InvalidInput:
    return InvalidInput(f"Unknown {kind} {given!r}. Choose from: {', '.join(map(str, valid))}.")


BY_NAME: dict[str, type[TicnnError]] = {
    name: value
    for name, value in dict(globals()).items()
    if isinstance(value, type) and issubclass(value, TicnnError)
}
