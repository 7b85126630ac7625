"""Feeds of products as sources."""

from ticnn.client.base import Base


class Feeds(Base):
    pass
