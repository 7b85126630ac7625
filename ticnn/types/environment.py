"""The settings that the library shares with the command and the server."""

import os
from dataclasses import dataclass, fields
from typing import Self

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


@dataclass(frozen=True)
class FeedSettings:
    """Each is an environment variable: TICNN_FEED_ and its name in capitals."""

    hosts: tuple[str, ...] = ()  # names, addresses and networks that need not be public
    connections: int = 16  # to one host at a time
    sync_seconds: int = 3600  # between a server's syncs of a feed; 0 for none
    max_bytes: int = 256 << 20  # of a feed itself
    cache_bytes: int = 20 << 30  # of one feed's pictures that are kept on this machine

    @classmethod
    def from_environment(cls) -> Self:
        numbers = {}
        for each in fields(cls)[1:]:
            variable = f"TICNN_FEED_{each.name.upper()}"
            text = os.environ.get(variable, "").strip() or str(each.default)
            least = int(each.name in ("connections", "max_bytes"))
            if not text.isdecimal() or int(text) < least:
                raise InvalidInput(f"{variable} must be a whole number from {least}, not {text!r}.")
            numbers[each.name] = int(text)
        hosts = os.environ.get("TICNN_FEED_HOSTS", "").replace(",", " ").split()
        return cls(tuple(hosts), **numbers)
