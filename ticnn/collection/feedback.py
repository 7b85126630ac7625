"""The search log, and learning from corrections."""

from ticnn.collection.base import Base


class Feedback(Base):
    def forget_old_searches(self) -> None:
        """A server calls this about once a minute for each of its collections."""
