"""Items: products with their fields and pictures."""

from ticnn.client.base import Base


class Items(Base):
    pass
