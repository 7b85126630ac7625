"""Sorting a collection by the object or scene shown."""

from ticnn.collection.base import Base


class Groups(Base):
    pass
