"""Sorting a collection by the object or scene shown."""

from ticnn.client.base import Base


class Groups(Base):
    pass
