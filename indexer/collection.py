"""A collection, and everything that can be done with it."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Self, TypeVar

import numpy as np

from indexer.backends.index_options import IndexOptions
from indexer.duplicates.finder import NEAR_COPY, Duplicates
from indexer.engine import Engine
from indexer.errors import Conflict, ModelChanged, NotFound
from indexer.evaluation.result import Evaluation
from indexer.evaluation.run import EvaluationOptions, evaluate
from indexer.execution.progress import Reporter, silent
from indexer.ingest.job import JobOptions, JobResult
from indexer.ingest.reading import content_of
from indexer.ingest.reindex import ReindexResult, reindex
from indexer.ingest.restore import Restorer, RestoreResult
from indexer.ingest.run import run_indexing
from indexer.ingest.uploads import Added, add_upload
from indexer.limits import Limits
from indexer.maintenance import check as upkeep
from indexer.maintenance.description import Description, SourceInfo, describe, list_sources
from indexer.maintenance.removal import exclude_images, forget_source
from indexer.metadata.filters import Filter
from indexer.metadata.values import check_metadata
from indexer.records import Content, Image, Metadata, ModelInfo, RemovedImage
from indexer.search.options import SearchOptions
from indexer.search.types import Detection, Hit, Probe
from indexer.store.place import Place, place_of
from indexer.store.store import Store
from indexer.workshop import Workshop
from model.catalogue import DEFAULT, load_model
from model.checkpoint import Checkpoint
from model.errors import InvalidInput
from model.imaging import Box
from model.runtime import Compute

Model = Checkpoint | Path | str
Result = TypeVar("Result")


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
        self._shop = Workshop(store, compute, limits, index)
        self.limits = limits
        self.stages = self._shop.stages
        self.tasks = self._shop.new_tasks()
        self._switching = threading.Lock()
        try:
            self._latest = Engine(self._shop, store.models.active())
            index.check(self.model.dimensions)
            if model is not None and wanted().fingerprint != self.model.fingerprint:
                raise Conflict(
                    f"The collection uses the model {self.model.name!r}, and {wanted().name!r} is "
                    "another. To change over, run `ticnn reindex --model ...`."
                )
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.tasks.close()
        self._shop.originals.close()
        self._store.close()

    @property
    def model(self) -> ModelInfo:
        return self._engine().model

    def checkpoint(self) -> Checkpoint:
        return self._with_engine(
            lambda engine: self._store.models.checkpoint(engine.model.generation)
        )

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
        return self._with_engine(lambda engine: add_upload(engine, data, name, metadata, replace))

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
        restorer = Restorer(self._store, self._shop.originals, self._shop.decoder, self._content)
        return restorer.restore(self.excluded(keep), report)

    def thumbnail(self, image_id: int) -> bytes:
        with self._store.snapshot():
            data = self._store.images.blob("thumbnails", self.get(image_id).id)
        if data is None:
            raise NotFound(f"Image {image_id} has lost its thumbnail. Run `ticnn check`.")
        return data

    def original(self, image_id: int) -> bytes:
        with self._store.snapshot():
            return self._shop.originals.read(self.get(image_id))

    def open_original(self, image_id: int) -> BinaryIO:
        """The same bytes as a seekable file, which the caller closes."""
        return self._shop.originals.open(self.get(image_id))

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

        def probe(engine: Engine) -> Probe:
            made = engine.probe(data, box)
            if made.warning:
                warn(made.warning)
            return made

        return self._search(probe, options)

    def similar(
        self, image_id: int, options: SearchOptions = SearchOptions(), *, box: Box | None = None
    ) -> list[Hit]:
        """The same for a stored image, which is among the results itself."""
        return self._search(lambda engine: engine.stored_probe(self.get(image_id), box), options)

    def detect(
        self,
        data: bytes,
        options: SearchOptions = SearchOptions(),
        *,
        warn: Callable[[str], None] = lambda _: None,
    ) -> list[Detection]:
        """Every object of the collection that a picture shows, once each, the surest first."""
        self.limits.check_k(options.k)
        return self._with_engine(lambda engine: engine.detect(data, options, warn))

    def duplicates(
        self, min_score: float = NEAR_COPY, report: Reporter = silent, *, seconds: float = math.inf
    ) -> Duplicates:
        """With `seconds`, the answer may be partial; the next call carries on from there."""
        return self._with_engine(lambda engine: engine.duplicates.find(min_score, report, seconds))

    def evaluate(
        self, options: EvaluationOptions = EvaluationOptions(), report: Reporter = silent
    ) -> Evaluation:
        return self._with_engine(lambda engine: evaluate(engine, options, report, self._scratch))

    # Batch work and upkeep

    def index(
        self,
        sources: Sequence[Path | str],
        options: JobOptions = JobOptions(),
        report: Reporter = silent,
    ) -> JobResult:
        """Bring the collection up to date with folders, archives and single pictures."""
        return run_indexing(self._engine, sources, options, report)

    def rescan(self, options: JobOptions = JobOptions(), report: Reporter = silent) -> JobResult:
        """The same for every source of the collection."""
        return run_indexing(self._engine, None, options, report)

    def sources(self) -> list[SourceInfo]:
        return list_sources(self._store)

    def remove_source(self, name: str) -> int:
        """Forget a source, prune its images, and return their number. No file is touched."""
        return forget_source(self._store, name)

    def reindex(
        self, model: Model, report: Reporter = silent, *, use_thumbnails: bool = False
    ) -> ReindexResult:
        """Change to another model. `use_thumbnails` stands in for originals that are gone."""
        new = Engine(self._shop, self._store.models.add(_checkpoint(model)))
        return reindex(new, report, use_thumbnails=use_thumbnails)

    def describe(self) -> Description:
        return self._with_engine(describe)

    def check(self, report: Reporter = silent, *, originals: bool = False) -> upkeep.CheckResult:
        return upkeep.check(self._engine(), report, originals=originals)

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
        """Load the model and the index now, so that the first query need not."""
        engine = self._engine()
        side = engine.model.input_size
        engine.embedder.embed(np.zeros((side, side, 3), np.uint8))
        engine.warm_up(check)

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Retrain the index if it is outgrown, and save it. `check` may raise to stop that."""
        self._with_engine(lambda engine: engine.maintain(check, unsaved=unsaved))

    @contextmanager
    def _scratch(self) -> Iterator["Collection"]:
        """An empty collection with the same model, which is deleted afterwards."""
        with (
            TemporaryDirectory(prefix="ticnn-") as folder,
            Collection(folder, model=self.checkpoint(), compute=self._shop.compute) as scratch,
        ):
            yield scratch

    def _content(self, data: bytes) -> tuple[Content, int]:
        engine = self._engine()
        picture, descriptor = engine.see(data)
        content = content_of(data, hashlib.sha256(data).hexdigest(), picture)(descriptor)
        return content, engine.model.generation

    def _search(self, probe: Callable[[Engine], Probe], options: SearchOptions) -> list[Hit]:
        self.limits.check_k(options.k)
        return self._with_engine(lambda engine: engine.searcher.search([probe(engine)], options)[0])

    def _with_engine(self, work: Callable[[Engine], Result]) -> Result:
        try:
            return work(self._engine())
        except ModelChanged:  # a reindex finished in between
            return work(self._engine())

    def _engine(self) -> Engine:
        # The store is asked outside the lock, or every request would wait for the one before.
        if self._store.state().generation != self._latest.model.generation:
            with self._switching:
                active = self._store.models.active()
                if active != self._latest.model:
                    self._latest = Engine(self._shop, active)
        return self._latest


def _checkpoint(model: Model) -> Checkpoint:
    return model if isinstance(model, Checkpoint) else load_model(model)
