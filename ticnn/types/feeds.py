"""What a collection knows of its feeds."""

from dataclasses import dataclass
from datetime import datetime

from ticnn.types.errors import Problem
from ticnn.types.keyed import Keyed


@dataclass(frozen=True)
class FeedInfo(Keyed):
    """A source that is a feed of products, and how its last sync went."""

    name: str
    location: str
    """Its path, or its URL without passwords and tokens. Empty for a read-only key."""
    format: str
    """Shopify, WooCommerce, Google Merchant or table. Empty until a sync has finished."""
    products: int
    pictures: int
    synced_at: datetime | None
    """When a sync last finished."""
    next_sync_at: datetime | None
    """When a server will sync it again. Null if the schedule is off."""
    error: str | None
    """Why the latest attempt changed nothing."""
    looks_cut_off: bool
    """Whether that error is one that `force` overrules."""
    problems: list[Problem]
    """The first hundred pictures and rows that the last sync could not use."""
    problem_count: int
