"""Groups of duplicates."""

from ticnn.types.duplicates import DuplicateGroup, DuplicateMember

__all__ = ["DuplicateGroup", "DuplicateMember"]
