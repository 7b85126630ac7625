"""Comparing one source or collection with another."""

from ticnn.client.base import Base


class Matches(Base):
    pass
