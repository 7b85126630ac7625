"""Running an additional model on a cluster. The actors read the originals; the driver commits."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

import pyarrow
import ray

from indexer.execution.threads import chunks, in_parallel
from indexer.execution.timing import Stages
from indexer.ingest.describing import Described, describe_original
from indexer.ingest.ray import pipeline, session
from indexer.ingest.ray.actor import LastSource, actor_embedder, pack, unpack
from indexer.ingest.ray.stored_images import IMAGES_IN_A_MESSAGE, StoredImages, units_of
from indexer.records import Ids, ModelInfo
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources.originals import Originals
from indexer.sources.rereading import reread, size_of
from model.checkpoint import Checkpoint
from model.imaging import Decoder
from model.runtime import Compute
from ticnn.types.errors import ModelError, SourceError
from ticnn.types.limits import Limits


@dataclass(frozen=True)
class DescriptorSetup:
    model: ModelInfo
    checkpoint: bytes
    compute: Compute
    limits: Limits
    threads: int = 1


class DescriptorActor:
    def __init__(self, shared: list["ray.ObjectRef[DescriptorSetup]"]) -> None:
        setup: DescriptorSetup = ray.get(shared[0])
        limits = setup.limits
        embedder = actor_embedder(Checkpoint.from_bytes(setup.checkpoint), setup.compute)
        decoder = Decoder(limits.max_pixels, limits.decode_memory)
        self._extractor = DescriptorExtractor(setup.model, embedder, decoder, limits, Stages())
        self._threads = setup.threads
        self._sources = LastSource()

    def __call__(self, units: pyarrow.Table) -> Iterator[pyarrow.Table]:
        """An error for the user goes back as a value, since Ray would wrap it in tracebacks."""
        try:
            for unit in unpack(units):
                assert isinstance(unit, StoredImages)
                with suppress(SourceError, OSError):  # the driver tries what is left, and says why
                    yield from map(pack, chunks(self._describe(unit), IMAGES_IN_A_MESSAGE))
        except ModelError as error:
            yield pack(error)

    def _describe(self, unit: StoredImages) -> Iterator[Described]:
        originals = reread(self._sources.open(unit.location), unit.images)
        describe = partial(describe_original, self._extractor)
        described = in_parallel(describe, originals, self._threads, size=size_of)
        return (made for made in described if made.descriptor is not None)


def describe_on_cluster(
    address: str, originals: Originals, by_source: Mapping[int, Ids], setup: DescriptorSetup
) -> Generator[Described, None, None]:
    """The descriptors that the actors could make, in the order in which they are ready."""
    with session.connected(address):
        shape = pipeline.cluster_shape(setup.compute)
        setup = replace(setup, compute=shape.compute, threads=shape.cpus)
        units = units_of(originals, by_source, shape)
        with closing(pipeline.results(DescriptorActor, setup, units, shape)) as results:
            for described in results:
                assert isinstance(described, list)
                yield from described
