"""Telling a feed that was cut off between two rows from one that has lost some products."""

from indexer.store.feeds import Outcome
from ticnn.types.errors import SourceError

FEWEST_LOST = 20  # products. A smaller loss is taken as it comes


class Shrunk(SourceError):
    """The feed may be whole, so --force takes it."""


def check_is_whole(before: Outcome, now: Outcome) -> None:
    lost = before.products - now.products
    counts = f"it has {now.products:,} products, and had {before.products:,}"
    if lost >= FEWEST_LOST and lost > now.products:
        raise Shrunk(f"It looks cut off: {counts}. If that is right, sync it with --force.")
    if lost > 0 and before.ends_in_newline and not now.ends_in_newline:
        raise Shrunk(
            f"It looks cut off: its last line has no ending, and {counts}. "
            "If that is right, sync it with --force."
        )
