"""Running stages on a Ray cluster. Its actors read the originals, and this process commits."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from indexer.execution.threads import chunks
from indexer.ingest.ray.shape import Shape
from indexer.ingest.runners.local import LocalRunner, Outcomes
from indexer.ingest.runners.worker import STAGE_FAULTS, Outcome, Worker
from indexer.ingest.stages.stage import Stage, StageFactory
from indexer.records import Ids, Image
from indexer.sources import Tar, reopen
from indexer.sources.locations import Location
from indexer.sources.opening import LastSource
from indexer.sources.rereading import IMAGES_PER_PASS, reread
from model.imaging import Decoder
from model.runtime import Compute
from ticnn.types.errors import SourceError
from ticnn.types.limits import Limits

IMAGES_FOR_A_CPU = 256  # in one unit, at most
UNITS_FOR_AN_ACTOR = 4  # at least, so that the actors of a small job end together
IMAGES_IN_A_MESSAGE = 16

Unit = tuple[Location, list[Image]]


@dataclass
class ClusterRunner(LocalRunner):
    """Uploads, feeds and the files that the workers could not read stay in this process."""

    address: str
    compute: Compute

    def _outcomes(self, stages: list[Stage[Any]], ids: Ids, *, is_first_round: bool) -> Outcomes:
        groups = self.originals.by_source(ids).items()
        feeds = self.store.feeds.all()
        by_source = {source: group for source, group in groups if source and source not in feeds}
        is_large = sum(map(len, by_source.values())) > min(each.cluster_from for each in stages)
        if is_first_round and is_large:
            factories = list(filter(None, (stage.for_workers(self.store) for stage in stages)))
            if len(factories) == len(stages):
                return self._from_cluster(stages, factories, by_source)
        return super()._outcomes(stages, ids, is_first_round=is_first_round)

    def _from_cluster(
        self, stages: list[Stage[Any]], factories: list[StageFactory], by_source: Mapping[int, Ids]
    ) -> Outcomes:
        from indexer.ingest.ray import pipeline, session

        limits = self.limits
        uses_model = any(stage.uses_model for stage in stages)
        with session.connected(self.address):
            shape = pipeline.cluster_shape(self.compute if uses_model else Compute(device="cpu"))
            units = self._units(by_source, shape, 1 if stages[0].streams else IMAGES_IN_A_MESSAGE)
            answers = pipeline.results(lambda: _Actor(factories, limits, shape), units, shape)
            with closing(answers):
                for outcomes in answers:
                    yield from outcomes

    def _units(self, by_source: Mapping[int, Ids], shape: Shape, fewest: int) -> Iterator[Unit]:
        """A tar's units are large, since each takes a pass over the archive."""
        share = sum(map(len, by_source.values())) // (UNITS_FOR_AN_ACTOR * shape.actors)
        size = min(max(share, fewest), IMAGES_FOR_A_CPU * shape.cpus)
        for source_id, ids in by_source.items():
            with suppress(SourceError, OSError):
                location = self.originals.location(source_id)
                count = IMAGES_PER_PASS if isinstance(reopen(location), Tar) else size
                for images in chunks(self.originals.images(source_id, ids), count):
                    yield location, images


class _Actor:
    def __init__(self, factories: list[StageFactory], limits: Limits, shape: Shape) -> None:
        stages = [make(shape.compute, shape.cpus) for make in factories]
        decoder = Decoder(limits.max_pixels, limits.decode_memory)
        self._worker = Worker(stages, decoder, limits, shape.cpus)
        self._message = 1 if stages[0].streams else IMAGES_IN_A_MESSAGE
        self._sources = LastSource()

    def __call__(self, unit: Unit) -> Iterator[list[Outcome]]:
        location, images = unit
        with suppress(SourceError, OSError):  # the driver tries what is left, and says why
            outcomes = self._worker.outcomes(reread(self._sources.open(location), images))
            yield from chunks(filter(_is_news, outcomes), self._message)


def _is_news(outcome: Outcome) -> bool:
    if outcome.error:
        return isinstance(outcome.error, STAGE_FAULTS)
    return bool(outcome.made) or outcome.is_last
