"""The two settings that the library shares with the command and the server."""

import os

from ticnn.types.errors import InvalidInput

# The spellings that the other settings take.
_TRUE = ("1", "true", "t", "yes", "y", "on")
_FALSE = ("0", "false", "f", "no", "n", "off")


def chosen(name: str, given: bool | None = None) -> bool | None:
    """`given`, or else TICNN_RERANK for "rerank" and TICNN_LIGHT for "light". None if unset."""
    variable = f"TICNN_{name.upper()}"
    text = os.environ.get(variable)
    if given is not None or not text:
        return given
    if text.lower() not in _TRUE + _FALSE:
        raise InvalidInput(f"{variable} must be true or false, not {text!r}.")
    return text.lower() in _TRUE


def evaluation_rerank(given: bool | None, default: bool | None) -> bool | None:
    """Only a default of False binds an evaluation. None leaves the choice to its protocol."""
    return False if given is None and default is False else given
