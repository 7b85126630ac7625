"""The names under which programs have imported the store since it knew only SQLite."""

from indexer.store.database import require_empty
from indexer.store.store import Store

__all__ = ["Store", "require_empty"]
