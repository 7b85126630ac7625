"""Giving stored images the descriptors of a model that they lack."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from indexer.execution.threads import chunks, in_parallel
from indexer.ingest.reading import embed
from indexer.records import Embedding, Ids, Image
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources.originals import Originals
from indexer.sources.rereading import Original, size_of
from indexer.store.store import Store
from model.runtime import Compute
from ticnn.types.errors import BadImage, ModelChanged, NotFound, Problem, TooLarge
from ticnn.types.progress import Progress, Reporter

COMMIT_IMAGES = 64
FEW_IMAGES = 200  # up to this many are done sooner than a cluster's actors start


@dataclass(frozen=True)
class Described:
    image: Image
    descriptor: Embedding | None
    reason: str | None = None  # why the original was of no use


@dataclass
class DescribeResult:
    embedded: int = 0
    from_thumbnails: list[Problem] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)


def describe_original(extractor: DescriptorExtractor, original: Original) -> Described:
    image = original.image
    try:
        pixels = extractor.decode(original.read(), part=image.part)[1]
        return Described(image, embed(extractor.embedder, [pixels])[0])
    except NotFound as error:
        return Described(image, None, str(error))
    except (BadImage, TooLarge) as error:
        return Described(image, None, f"{image.name} cannot be read any more. {error}")


class Describer:
    """It commits as it goes, so a run that stops can be repeated without redoing its work."""

    def __init__(
        self,
        store: Store,
        originals: Originals,
        extractor: DescriptorExtractor,
        report: Reporter,
        stage: str,
    ) -> None:
        self._store = store
        self._originals = originals
        self._extractor = extractor
        self._lacking = partial(store.lacking, extractor.model)
        self._report = report
        self._stage = stage
        self._done = 0
        self._total = 0
        self.result = DescribeResult()

    def run(self, *, use_thumbnails: bool = False) -> DescribeResult:
        """Until every image has a descriptor or has failed, those added meanwhile included."""
        failed: list[Described] = []
        while True:
            failed = self._still_current(failed)
            ids = np.setdiff1d(self._lacking(), [item.image.id for item in failed])
            if not len(ids):
                self.result.failed = [Problem(i.image.name, str(i.reason)) for i in failed]
                return self.result
            self._total = self._done + len(ids)
            with closing(self._originals.each(ids.astype(np.int64))) as originals:
                describe = partial(self._describe, use_thumbnails)
                failed += self._save(in_parallel(describe, originals, size=size_of))

    def run_on_cluster(self, address: str, compute: Compute) -> None:
        """Uploads, and what the workers cannot read, are left for `run`."""
        groups = self._originals.by_source(self._lacking()).items()
        by_source: dict[int, Ids] = {source: ids for source, ids in groups if source is not None}
        self._total = sum(map(len, by_source.values()))
        if self._total > FEW_IMAGES:
            from indexer.ingest.ray.descriptors import DescriptorSetup, describe_on_cluster

            model = self._extractor.model
            checkpoint = self._store.models.checkpoint(model.generation).to_bytes()
            setup = DescriptorSetup(model, checkpoint, compute, self._extractor.limits)
            self._save(describe_on_cluster(address, self._originals, by_source, setup))

    def _describe(self, use_thumbnails: bool, original: Original) -> Described:
        made = describe_original(self._extractor, original)
        if made.descriptor is not None or not use_thumbnails:
            return made
        thumbnail = self._store.images.blob("thumbnails", made.image.id)
        if not thumbnail:
            return made
        (descriptor,) = embed(self._extractor.embedder, [self._extractor.decode(thumbnail)[1]])
        return Described(made.image, descriptor, made.reason)

    def _save(self, described: Generator[Described, None, None]) -> list[Described]:
        """Returns those that have no descriptor."""
        failed: list[Described] = []
        with closing(described):
            for batch in chunks(described, COMMIT_IMAGES):
                self._commit([item for item in batch if item.descriptor is not None])
                failed += [item for item in batch if item.descriptor is None]
                self._done += len(batch)
                self._report(Progress(self._stage, self._done, self._total))
        return failed

    def _commit(self, batch: list[Described]) -> None:
        store = self._store
        generation = self._extractor.model.generation
        with store.transaction():
            if not store.models.exists(generation):
                raise ModelChanged
            for item in self._still_current(batch):
                assert item.descriptor is not None
                store.edits.add_descriptor(item.image, generation, *item.descriptor)
                self.result.embedded += 1
                if item.reason is not None:
                    self.result.from_thumbnails.append(Problem(item.image.name, item.reason))

    def _still_current(self, items: list[Described]) -> list[Described]:
        """An image that was deleted meanwhile is done with. One that changed comes round again."""
        images = self._store.images.many(item.image.id for item in items).values()
        current = set(map(_identity, images))
        return [item for item in items if _identity(item.image) in current]


def _identity(image: Image) -> object:
    return image.id, image.sha256, image.origin
