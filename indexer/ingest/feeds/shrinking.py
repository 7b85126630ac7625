"""Telling a feed that was cut off, though it can be read, from one that has lost some products."""

from indexer.store.feeds import Outcome
from ticnn.types.errors import SourceError

FEWEST_LOST = 20  # products. A smaller loss is taken as it comes


class Shrunk(SourceError):
    """The feed may be whole, so --force takes it."""


def check_is_whole(before: Outcome, now: Outcome, data: bytes) -> None:
    lost = before.products - now.products
    if lost >= FEWEST_LOST and lost > now.products:
        raise Shrunk(
            f"It looks cut off: its products have dropped from {before.products:,} to "
            f"{now.products:,}. If that is right, sync it with --force."
        )
    is_open = not now.ends_in_newline and not data.endswith((b">", b"}"))  # as XML and JSON end
    if is_open and before.ends_in_newline and now.size < before.size - len(b"\r\n"):
        raise Shrunk(
            "It looks cut off: it is shorter than it was, and its last line has lost its ending. "
            "If that is right, sync it with --force."
        )
