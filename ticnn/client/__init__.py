"""A collection behind `ticnn serve`. Nothing here may import `model`, `indexer` or `service`."""

from ticnn.client.changing import Changing
from ticnn.client.detecting import Detecting
from ticnn.client.duplicates import Duplicates
from ticnn.client.feedback import Feedback
from ticnn.client.feeds import Feeds
from ticnn.client.groups import Groups
from ticnn.client.items import Items
from ticnn.client.keys import Keys
from ticnn.client.matches import Matches
from ticnn.client.models import Models
from ticnn.client.reading import Reading


class Client(
    Feedback, Groups, Matches, Feeds, Items, Keys, Detecting, Reading, Changing, Models, Duplicates
):
    """The verbs of `Collection`, on a server. Several threads may share one.

    `key` is the server's API key. `timeout` is the seconds to wait for an answer. A request that
    gets 503 is sent again up to `retries` times, after the pause that the server asks for.
    """
