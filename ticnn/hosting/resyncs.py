"""A server's schedule for reading its feeds again."""

from ticnn.collection import Collection
from ticnn.hosting.queue import TaskQueue


def submit_due_resyncs(collection: Collection, queue: TaskQueue) -> None:
    """Called about once a minute for each collection of a server."""
