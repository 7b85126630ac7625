"""Dividing images that are stored already into units of work for a cluster."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from indexer.execution.threads import chunks
from indexer.ingest.ray.shape import Shape
from indexer.records import Ids, Image
from indexer.sources import Tar, reopen
from indexer.sources.locations import Location
from indexer.sources.originals import Originals
from indexer.sources.rereading import IMAGES_PER_PASS
from ticnn.types.errors import SourceError

IMAGES_FOR_A_CPU = 256  # in one unit
UNITS_FOR_AN_ACTOR = 4  # at least, so that the actors of a small job end together
IMAGES_IN_A_MESSAGE = 16


@dataclass(frozen=True)
class StoredImages:
    location: Location
    images: list[Image]


def units_of(
    originals: Originals, by_source: Mapping[int, Ids], shape: Shape, fewest: int | None = None
) -> Iterator[StoredImages]:
    """A tar's units are large, since each takes a pass over the archive."""
    share = sum(map(len, by_source.values())) // (UNITS_FOR_AN_ACTOR * shape.actors)
    size = min(
        max(share, fewest or IMAGES_IN_A_MESSAGE * shape.cpus), IMAGES_FOR_A_CPU * shape.cpus
    )
    for source_id, ids in by_source.items():
        with suppress(SourceError, OSError):
            location = originals.location(source_id)
            count = IMAGES_PER_PASS if isinstance(reopen(location), Tar) else size
            for images in chunks(originals.images(source_id, ids), count):
                yield StoredImages(location, images)
