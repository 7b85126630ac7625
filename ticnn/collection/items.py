"""Items: products with their fields and pictures."""

from ticnn.collection.base import Base


class Items(Base):
    pass
