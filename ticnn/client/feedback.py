"""The search log, and learning from corrections."""

from ticnn.client.base import Base


class Feedback(Base):
    pass
