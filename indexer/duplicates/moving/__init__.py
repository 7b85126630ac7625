"""Moving the files of duplicates into a folder, and back. Only a user's own command does this."""

from indexer.duplicates.moving.mover import Mover

__all__ = ["Mover"]
