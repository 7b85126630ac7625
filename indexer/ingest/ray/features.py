"""Making local features on a cluster. The actors read the originals; the driver commits."""

import logging
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress

import pyarrow
import ray

from indexer.execution.threads import chunks
from indexer.ingest.extraction import Extraction, Extractor
from indexer.ingest.ray import pipeline, session
from indexer.ingest.ray.actor import LastSource, pack, unpack
from indexer.ingest.ray.stored_images import IMAGES_IN_A_MESSAGE, StoredImages, units_of
from indexer.records import Ids
from indexer.sources.originals import Originals
from indexer.sources.rereading import reread
from model.imaging import Decoder
from model.runtime import Compute
from ticnn.types.errors import SourceError
from ticnn.types.limits import Limits

log = logging.getLogger(__name__)


class FeatureActor:
    def __init__(self, shared: list["ray.ObjectRef[tuple[Limits, int]]"]) -> None:
        limits, threads = ray.get(shared[0])
        decoder = Decoder(limits.max_pixels, limits.decode_memory)
        self._extractor = Extractor(decoder, limits, threads)
        self._sources = LastSource()

    def __call__(self, units: pyarrow.Table) -> Iterator[pyarrow.Table]:
        for unit in unpack(units):
            assert isinstance(unit, StoredImages)
            with suppress(SourceError, OSError):  # the driver tries what is left, and says why
                yield from map(pack, chunks(self._extract(unit), IMAGES_IN_A_MESSAGE))

    def _extract(self, unit: StoredImages) -> Iterator[Extraction]:
        originals = reread(self._sources.open(unit.location), unit.images)
        return (made for made in self._extractor.extract(originals) if made.features is not None)


def extract_on_cluster(
    address: str, originals: Originals, by_source: Mapping[int, Ids], limits: Limits
) -> Generator[Extraction, None, None]:
    """The features that the actors could make, in the order in which they are ready."""
    total = sum(map(len, by_source.values()))
    made = 0
    with session.connected(address):
        shape = pipeline.cluster_shape(Compute(device="cpu"))
        units = units_of(originals, by_source, shape)
        with closing(pipeline.results(FeatureActor, (limits, shape.cpus), units, shape)) as results:
            for extractions in results:
                assert isinstance(extractions, list)
                made += len(extractions)
                yield from extractions
    if made < total:
        log.warning("The workers could not read %d originals. The driver tries them.", total - made)
