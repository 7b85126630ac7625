"""Embedding later pages and frames on a cluster. The actors read the files; the driver commits."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

import pyarrow
import ray

from indexer.ingest.parts import Deliveries, parts_of_originals
from indexer.ingest.ray import pipeline, session
from indexer.ingest.ray.actor import LastSource, actor_embedder, pack, unpack
from indexer.ingest.ray.stored_images import StoredImages, units_of
from indexer.ingest.reading import Reader
from indexer.records import Ids
from indexer.sources.originals import Originals
from indexer.sources.rereading import reread
from model.checkpoint import Checkpoint
from model.imaging import Decoder
from model.runtime import Compute
from ticnn.types.errors import ModelError, SourceError
from ticnn.types.limits import Limits


@dataclass(frozen=True)
class PartsSetup:
    checkpoint: bytes
    compute: Compute
    limits: Limits
    threads: int = 1


class PartsActor:
    def __init__(self, shared: list["ray.ObjectRef[PartsSetup]"]) -> None:
        setup: PartsSetup = ray.get(shared[0])
        checkpoint = Checkpoint.from_bytes(setup.checkpoint)
        decoder = Decoder(setup.limits.max_pixels, setup.limits.decode_memory)
        embedder = actor_embedder(checkpoint, setup.compute)
        side = checkpoint.decode_side
        reader = Reader(decoder, embedder, side, setup.limits, threads=setup.threads)
        self._parts_of = partial(parts_of_originals, reader)
        self._sources = LastSource()

    def __call__(self, units: pyarrow.Table) -> Iterator[pyarrow.Table]:
        """An error for the user goes back as a value, since Ray would wrap it in tracebacks."""
        try:
            for unit in unpack(units):
                assert isinstance(unit, StoredImages)
                with suppress(SourceError, OSError):  # the driver tries what is left
                    yield from self._read(unit)
        except ModelError as error:
            yield pack(error)

    def _read(self, unit: StoredImages) -> Iterator[pyarrow.Table]:
        originals = reread(self._sources.open(unit.location), unit.images)
        for image, read in self._parts_of(originals):
            if read.has_news:
                yield pack((image, read))


def parts_on_cluster(
    address: str, originals: Originals, by_source: Mapping[int, Ids], setup: PartsSetup
) -> Deliveries:
    with session.connected(address):
        shape = pipeline.cluster_shape(setup.compute)
        setup = replace(setup, compute=shape.compute, threads=shape.cpus)
        units = units_of(originals, by_source, shape, fewest=1)
        with closing(pipeline.results(PartsActor, setup, units, shape)) as results:
            for delivery in results:
                assert isinstance(delivery, tuple)
                yield delivery
