"""Errors whose message is written for the user: it names the cause and the remedy."""

from collections.abc import Iterable


class TicnnError(Exception):
    """Something the user can put right. Shown as a message, never as a traceback."""


class InvalidInput(TicnnError, ValueError):
    """An argument, a setting or a file's content is not acceptable."""


class BadImage(TicnnError):
    """The bytes are not a picture that can be read."""


class TooLarge(TicnnError):
    """The input is past a stated limit."""


class ModelError(TicnnError):
    """A model cannot be found, read or run."""


class ExportFailed(ModelError):
    """A network cannot be turned into an ONNX graph."""


def unknown_choice(kind: str, given: object, valid: Iterable[object]) -> InvalidInput:
    return InvalidInput(f"Unknown {kind} {given!r}. Choose from: {', '.join(map(str, valid))}.")
