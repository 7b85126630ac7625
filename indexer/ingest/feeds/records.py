"""Which feed a path or a URL is, and with what options it is to be read."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from indexer.records import SourceRecord
from indexer.sources import natural_name
from indexer.sources.locations import Web
from indexer.store.feeds import FeedOptions, FeedRecord, Outcome
from indexer.store.store import Store
from ticnn.types.errors import Conflict
from ticnn.types.job_options import JobOptions, anywhere
from ticnn.types.metadata import free_name

UNSAVED = -(10**9)  # the id of a source that is not in the store


def feed_at(
    store: Store, location: Path | Web, options: JobOptions, others: Sequence[FeedRecord]
) -> FeedRecord:
    """A known feed keeps the options that the job does not give. `others` are the job's too."""
    if isinstance(location, Path):
        location = Path(os.path.realpath(location.parent), location.name)
    place = os.fsencode(location)
    sources = {source.name: source for source in store.sources.all().values()}
    at_place = (name for name, source in sources.items() if source.location == place)
    taken = {*sources, *(other.source.name for other in others)}
    name = options.source_name or next(at_place, None) or free_name(natural_name(location), taken)
    source = SourceRecord(sources[name].id if name in sources else UNSAVED, name, place)
    known = store.feeds.find(source.id)
    if name in sources and known is None:
        raise Conflict(f"The source {name} is no feed. Choose another --source-name.")
    if known and options.routine:
        return known
    earlier = known or FeedRecord(source, None, False, FeedOptions(), 0.0, None, Outcome())
    url = location.url if isinstance(location, Web) else None
    trusted = options.allowed is anywhere
    chosen = _chosen(options, earlier.options)
    return replace(earlier, source=source, url=url, trusted=trusted, options=chosen)


def _chosen(options: JobOptions, earlier: FeedOptions) -> FeedOptions:
    of_columns = JobOptions() if options.metadata else options  # else they are that file's
    return FeedOptions(
        of_columns.image_column_list or earlier.image_columns,
        of_columns.key_column or earlier.key_column,
        (options.shop_url or "").rstrip("/") or earlier.shop_url,
        (options.currency or "").upper() or earlier.currency,
    )
