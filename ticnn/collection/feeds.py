"""Feeds of products as sources."""

from ticnn.collection.base import Base


class Feeds(Base):
    pass
