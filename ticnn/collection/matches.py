"""Comparing one source or collection with another."""

from ticnn.collection.base import Base


class Matches(Base):
    pass
