"""The exceptions that `Collection` and `Client` raise.

They are declared apart from those of `model` and `indexer`, which a client may not import.
Every message names the cause and the remedy.
"""


class TicnnError(Exception):
    """The base of all the others."""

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


class Unauthorized(TicnnError):
    """The server needs an API key, and got none or a wrong one."""


class Forbidden(TicnnError):
    """The key may only read, or the path is outside the server's roots."""


class SourceError(TicnnError):
    """A folder, an archive or a file in one cannot be read."""


class ModelError(TicnnError):
    """A model cannot be found, read or run."""


class StorageError(TicnnError):
    """The collection cannot be read or written."""


class DiskFull(StorageError):
    """A write failed for lack of space, and changed nothing."""


class Outage(StorageError):
    """The database's server does not answer."""


class Busy(TicnnError):
    """The request is worth trying again shortly."""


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


BY_NAME: dict[str, type[TicnnError]] = {
    name: value
    for name, value in dict(globals()).items()
    if isinstance(value, type) and issubclass(value, TicnnError)
}
