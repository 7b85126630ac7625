"""Named collections, and keys with a scope."""

from ticnn.client.base import Base


class Keys(Base):
    pass
