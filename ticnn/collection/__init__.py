"""A collection that this process opens itself. Each file here holds the verbs of one job."""

from ticnn.arguments import PathLike, expanded
from ticnn.collection.changing import Changing
from ticnn.collection.detecting import Detecting
from ticnn.collection.duplicates import Duplicates
from ticnn.collection.feedback import Feedback
from ticnn.collection.feeds import Feeds
from ticnn.collection.groups import Groups
from ticnn.collection.items import Items
from ticnn.collection.keys import Keys
from ticnn.collection.matches import Matches
from ticnn.collection.models import Models
from ticnn.collection.reading import Reading
from ticnn.types.description import CheckResult
from ticnn.types.progress import Reporter, silent


class Collection(
    Feedback, Groups, Matches, Feeds, Items, Keys, Detecting, Reading, Changing, Models, Duplicates
):
    """Images to search among, kept in a directory or in a PostgreSQL database.

    A missing or empty place becomes a new collection, with `model` or the default one. Several
    threads may share a `Collection`, and several processes may open the same place.

    `rerank` and `light` hold for the searches and jobs that do not say. They default to
    TICNN_RERANK and TICNN_LIGHT. With `warn=False` no `TicnnWarning` is given, though results
    still carry their `warning`.

    A model that was added as a Python object is not stored. To embed with it again, pass it as
    `model` if it is the default, and else among `encoders`.

    `ray_device` takes the place of `device` for the actors of a job on a Ray cluster.
    """

    def check(self, *, originals: bool = False, progress: Reporter | None = None) -> CheckResult:
        """Verify the store and the indexes, and with `originals` every image's file."""
        return self._engine.check(progress or silent, originals=originals)

    def backup(self, directory: PathLike) -> int:
        """Write a consistent copy, itself a collection, and return its count of images."""
        return self._engine.backup(expanded(directory))
