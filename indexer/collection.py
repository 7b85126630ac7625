"""A collection, and everything that can be done with it. Here the parts are put together."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Self

from indexer.backends.connecting import driver_for
from indexer.backends.index import Index
from indexer.backends.index_options import IndexOptions
from indexer.duplicates.finder import NEAR_COPY, DuplicateFinder, Duplicates
from indexer.errors import Conflict, NotFound
from indexer.evaluation.cases import QuerySets
from indexer.evaluation.result import Evaluation
from indexer.evaluation.run import EvaluationOptions, Evaluator
from indexer.execution.progress import Reporter, silent
from indexer.execution.timing import Stages
from indexer.ingest.job import JobOptions, JobResult
from indexer.ingest.reindex import Reindexer, ReindexResult
from indexer.ingest.restore import Restorer, RestoreResult
from indexer.ingest.run import IndexingRun
from indexer.ingest.uploads import Added, store_upload
from indexer.limits import Limits
from indexer.maintenance.check import CheckResult, check_collection
from indexer.maintenance.description import (
    Description,
    SourceInfo,
    describe_collection,
    list_sources,
)
from indexer.maintenance.removal import exclude_images, forget_source
from indexer.metadata.filters import Filter
from indexer.metadata.values import check_metadata
from indexer.records import Image, Metadata, ModelInfo, RemovedImage
from indexer.search.descriptors import DescriptorExtractor
from indexer.search.lazy_reranker import LazyReranker
from indexer.search.options import SearchOptions
from indexer.search.query_builder import QueryBuilder
from indexer.search.searcher import Searcher
from indexer.search.types import Detection, Hit, Query
from indexer.sources.originals import Originals
from indexer.store.active_model import ActiveModel
from indexer.store.place import Place, place_of
from indexer.store.store import Store
from model.catalogue import DEFAULT, load_model, stands_for
from model.checkpoint import Checkpoint
from model.embedder import Embedder
from model.errors import InvalidInput
from model.imaging import Box, Decoder
from model.runtime import Compute

Model = Checkpoint | Path | str


@dataclass(frozen=True)
class _ModelParts:
    """The parts that depend on the model, and so are replaced by a reindex."""

    model: ModelInfo
    extractor: DescriptorExtractor
    index: Index
    queries: QueryBuilder
    searcher: Searcher
    duplicates: DuplicateFinder


class Collection:
    """Safe to use from several threads, and from several processes at once.

    `directory` may also be a PostgreSQL URL. A missing or empty directory, or a database without
    a collection, becomes a new one with `model`, or the default one.
    """

    def __init__(
        self,
        directory: Place | str,
        *,
        model: Model | None = None,
        compute: Compute = Compute(),
        limits: Limits = Limits(),
        index: IndexOptions = IndexOptions(),
    ) -> None:
        wanted = cache(partial(_checkpoint, DEFAULT if model is None else model))
        store = Store(directory, wanted)
        self._store = store
        self._driver = driver_for(store.place)
        self._compute = compute
        self._index_options = index
        self._decoder = Decoder(limits.max_pixels, limits.decode_memory)
        self._originals = Originals(store)
        self._reranker = LazyReranker(store)
        self.limits = limits
        self.stages = Stages()
        self.tasks = self._driver.queue(store)
        try:
            self._active = ActiveModel(store, self._parts_for)
            index.check(self.model.dimensions)
            if model is not None and not stands_for(wanted(), self.model.fingerprint):
                raise Conflict(
                    f"The collection uses the model {self.model.name!r}, and {wanted().name!r} is "
                    "another. To change over, run `ticnn reindex --model ...`."
                )
        except BaseException:
            self.close()
            raise

    def _parts_for(self, model: ModelInfo) -> _ModelParts:
        store = self._store
        embedder = Embedder(partial(store.models.checkpoint, model.generation), self._compute)
        extractor = DescriptorExtractor(model, embedder, self._decoder, self.limits, self.stages)
        index = self._driver.index(store, model, self._index_options, self._compute)
        return _ModelParts(
            model=model,
            extractor=extractor,
            index=index,
            queries=QueryBuilder(store, self._originals, extractor),
            searcher=Searcher(store, index, self._reranker, self.stages),
            duplicates=DuplicateFinder(store, index, self._decoder),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.tasks.close()
        self._originals.close()
        self._store.close()

    @property
    def model(self) -> ModelInfo:
        return self._active.parts().model

    def checkpoint(self) -> Checkpoint:
        return self._active.run(lambda parts: self._store.models.checkpoint(parts.model.generation))

    # Images

    def add(
        self,
        data: bytes,
        name: str | None = None,
        metadata: Metadata | None = None,
        *,
        replace: bool = False,
    ) -> Added:
        """Store a picture and its bytes. It is on disk and searchable when this returns."""
        return self._active.run(
            lambda parts: store_upload(
                self._store, parts.extractor, data, name, metadata, replace=replace
            )
        )

    def get(self, image_id: int) -> Image:
        return self._store.images.get(image_id)

    def named(self, name: str) -> Image | None:
        return self._store.images.named(name)

    def count(self, keep: Filter = Filter()) -> int:
        return self._store.images.count(keep)

    def images(
        self,
        keep: Filter = Filter(),
        *,
        after: int | None = None,
        offset: int = 0,
        limit: int = 100,
        newest_first: bool = False,
    ) -> list[Image]:
        """A page of images in the order of their ids. `after` is the previous page's last id."""
        return self._store.images.page(keep, after, offset, limit, newest_first=newest_first)

    def update_metadata(self, image_id: int, changes: Metadata) -> Image:
        """Merge `changes` into the metadata. A None removes its field."""
        limit = self.limits.max_metadata_bytes
        changes = check_metadata(changes, 2 * limit)  # it may name every field that it removes
        with self._store.transaction():
            merged = {**self.get(image_id).metadata, **changes}
            kept = {key: value for key, value in merged.items() if changes.get(key, "") is not None}
            self._store.edits.set_metadata(image_id, check_metadata(kept, limit))
            return self.get(image_id)

    def unknown_fields(self, fields: Iterable[str]) -> list[str]:
        """Those of `fields` that no image's metadata has."""
        return [name for name in dict.fromkeys(fields) if not self._store.images.has_field(name)]

    def delete(self, image_id: int, *, exclude: bool = False) -> None:
        """Forget an image. A file in a source is not touched, so the next scan adds it again.

        With `exclude`, scans pass over the file, and `restore` can undo the removal.
        """
        with self._store.transaction():
            image = self.get(image_id)
            if exclude:
                self._store.removals.forget_expired()
                self._store.removals.exclude(image)
            else:
                self._store.edits.delete([image.id])

    def remove(self, keep: Filter, *, dry_run: bool = False) -> list[str]:
        """Exclude the images that a filter selects, and return their names."""
        return exclude_images(self._store, keep, dry_run=dry_run)

    def excluded(self, keep: Filter = Filter()) -> list[RemovedImage]:
        """The images that `restore` would bring back, in the order of their ids."""
        images = self._store.removals.excluded()
        return [image for image in images if keep.matches(image.name, image.metadata)]

    def restore(self, keep: Filter = Filter(), report: Reporter = silent) -> RestoreResult:
        """Bring excluded images back, with their ids and metadata."""
        restorer = Restorer(self._store, self._originals, self._extractor)
        return restorer.restore(self.excluded(keep), report)

    def thumbnail(self, image_id: int) -> bytes:
        with self._store.snapshot():
            data = self._store.images.blob("thumbnails", self.get(image_id).id)
        if data is None:
            raise NotFound(f"Image {image_id} has lost its thumbnail. Run `ticnn check`.")
        return data

    def original(self, image_id: int) -> bytes:
        with self._store.snapshot():
            return self._originals.read(self.get(image_id))

    def open_original(self, image_id: int) -> BinaryIO:
        """The same bytes as a seekable file, which the caller closes."""
        return self._originals.open(self.get(image_id))

    # Search

    def search(
        self,
        data: bytes,
        options: SearchOptions = SearchOptions(),
        *,
        box: Box | None = None,
        warn: Callable[[str], None] = lambda _: None,
    ) -> list[Hit]:
        """The images most like a picture, or like one region of it."""
        return self._search(lambda queries: _warned(queries.of_file(data, box), warn), options)

    def similar(
        self, image_id: int, options: SearchOptions = SearchOptions(), *, box: Box | None = None
    ) -> list[Hit]:
        """The same for a stored image, which is among the results itself."""
        return self._search(lambda queries: queries.of_image(self.get(image_id), box), options)

    def detect(
        self,
        data: bytes,
        options: SearchOptions = SearchOptions(),
        *,
        warn: Callable[[str], None] = lambda _: None,
    ) -> list[Detection]:
        """Every object of the collection that a picture shows, once each, the surest first."""

        def detect(parts: _ModelParts) -> list[Detection]:
            query = _warned(parts.queries.of_file(data), warn)
            return parts.searcher.detect(query, options, self._reranker.detect)

        self.limits.check_k(options.k)
        return self._active.run(detect)

    def duplicates(
        self, min_score: float = NEAR_COPY, report: Reporter = silent, *, seconds: float = math.inf
    ) -> Duplicates:
        """With `seconds`, the answer may be partial; the next call carries on from there."""
        return self._active.run(lambda parts: parts.duplicates.find(min_score, report, seconds))

    def evaluate(
        self, options: EvaluationOptions = EvaluationOptions(), report: Reporter = silent
    ) -> Evaluation:
        def evaluate(parts: _ModelParts) -> Evaluation:
            store = self._store
            sets = QuerySets(
                store.images, self._originals, self._decoder, self.limits, parts.queries
            )
            evaluator = Evaluator(store, parts.index, parts.searcher, sets, self._scratch)
            return evaluator.run(options, report)

        return self._active.run(evaluate)

    # Batch work and upkeep

    def index(
        self,
        sources: Sequence[Path | str],
        options: JobOptions = JobOptions(),
        report: Reporter = silent,
    ) -> JobResult:
        """Bring the collection up to date with folders, archives and single pictures."""
        return self._indexing().run(sources, options, report)

    def rescan(self, options: JobOptions = JobOptions(), report: Reporter = silent) -> JobResult:
        """The same for every source of the collection."""
        return self._indexing().run(None, options, report)

    def sources(self) -> list[SourceInfo]:
        return list_sources(self._store)

    def remove_source(self, name: str) -> int:
        """Forget a source, prune its images, and return their number. No file is touched."""
        return forget_source(self._store, name)

    def reindex(
        self, model: Model, report: Reporter = silent, *, use_thumbnails: bool = False
    ) -> ReindexResult:
        """Change to another model. `use_thumbnails` stands in for originals that are gone."""
        new = self._parts_for(self._store.models.add(_checkpoint(model)))
        reindexer = Reindexer(self._store, self._originals, new.extractor, new.index)
        return reindexer.run(report, use_thumbnails=use_thumbnails)

    def describe(self) -> Description:
        return self._active.run(
            lambda parts: describe_collection(self._store, parts.index, self._compute)
        )

    def check(self, report: Reporter = silent, *, originals: bool = False) -> CheckResult:
        files = self._originals if originals else None
        return check_collection(self._store, self.model, self.maintain, report, files)

    def backup(self, directory: Path | str) -> int:
        """Write a consistent copy, itself a collection, and return its count of images."""
        target = place_of(directory)
        if not isinstance(target, Path):
            raise InvalidInput("A backup goes into a directory. For a database, use `ticnn copy`.")
        with self._store.snapshot():
            images = self.count()
            self._store.backup(target)
        return images

    def warm_up(self, check: Callable[[], None] = lambda: None) -> None:
        """Load the model and both indexes, and rerank once, so that no first query is slow."""

        def rehearse(parts: _ModelParts) -> None:
            query = parts.queries.of_noise()
            parts.index.info(check)
            self._reranker.load(check)
            untimed = Searcher(self._store, parts.index, self._reranker, Stages())
            untimed.search([query], SearchOptions(k=1, rerank=True))

        self._active.run(rehearse)

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Retrain the index if it is outgrown, and save both. `check` may raise to stop that."""
        self._active.run(lambda parts: parts.index.maintain(check, unsaved=unsaved))
        self._reranker.maintain(check, unsaved=unsaved)

    @contextmanager
    def _scratch(self) -> Iterator["Collection"]:
        """An empty collection with the same model, which is deleted afterwards."""
        with (
            TemporaryDirectory(prefix="ticnn-") as folder,
            Collection(folder, model=self.checkpoint(), compute=self._compute) as scratch,
        ):
            yield scratch

    def _extractor(self) -> DescriptorExtractor:
        return self._active.parts().extractor

    def _indexing(self) -> IndexingRun:
        store = self._store
        return IndexingRun(store, self._originals, self._compute, self._extractor, self.maintain)

    def _search(self, build: Callable[[QueryBuilder], Query], options: SearchOptions) -> list[Hit]:
        self.limits.check_k(options.k)
        return self._active.run(
            lambda parts: parts.searcher.search([build(parts.queries)], options)[0]
        )


def _warned(query: Query, warn: Callable[[str], None]) -> Query:
    if query.warning:
        warn(query.warning)
    return query


def _checkpoint(model: Model) -> Checkpoint:
    return model if isinstance(model, Checkpoint) else load_model(model)
