"""Reading files for their hashes alone."""

import hashlib
from collections.abc import Callable, Generator, Iterable

import numpy as np

from indexer.execution.threads import in_parallel
from indexer.ingest.reading import Reading
from indexer.records import Content
from indexer.sources import Entry, Source, Unreachable
from ticnn.types.errors import BadImage, SourceError, TooLarge
from ticnn.types.limits import Limits


def hash_files(
    source: Source,
    entries: Iterable[Entry],
    limits: Limits,
    check: Callable[[bytes], object] = lambda _: None,
) -> Generator[Reading, None, None]:
    """Each reading's content has only a size and a hash. `check` may refuse a file's bytes."""

    def hash_file(entry: Entry) -> Reading:
        try:
            data = entry.load(limits)
            check(data)
        except Unreachable:
            raise
        except (BadImage, TooLarge, SourceError) as error:
            return Reading(entry, error=str(error))
        sha256 = hashlib.sha256(data).hexdigest()
        return Reading(entry, Content(len(data), sha256, 0, 0, "", b"", np.empty(0, np.float32)))

    if source.sequential:
        yield from map(hash_file, entries)
    else:
        yield from in_parallel(hash_file, entries, size=lambda entry: entry.size)
