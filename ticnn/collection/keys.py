"""Named collections, and keys with a scope."""

from ticnn.collection.base import Base


class Keys(Base):
    pass
