"""The parts of one collection, put together, and the work that needs several of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Self

import numpy as np

from indexer.backends.connecting import driver_for, open_store
from indexer.backends.index import Index
from indexer.backends.index_options import IndexOptions
from indexer.duplicates.decisions import Decisions
from indexer.duplicates.finder import ANY_SCORE, DuplicateFinder, Duplicates
from indexer.duplicates.moving import Mover
from indexer.duplicates.verdicts import Comparison
from indexer.evaluation.cases import QuerySets
from indexer.evaluation.run import EvaluationOptions, Evaluator
from indexer.execution.timing import Timer
from indexer.ingest.downloads import Downloads
from indexer.ingest.job import run_job
from indexer.ingest.reindex import ReindexResult, reindex
from indexer.ingest.restore import RestoreResult, restore
from indexer.ingest.schedule import Schedule
from indexer.ingest.uploads import Added, store_upload
from indexer.ingest.watching import Watcher
from indexer.maintenance.check import check_collection
from indexer.maintenance.description import describe_collection, list_sources
from indexer.maintenance.home import Home, back_up
from indexer.maintenance.models import ModelManager
from indexer.maintenance.removal import forget_source
from indexer.records import Image, ModelInfo, RemovedImage
from indexer.search.descriptors import DescriptorExtractor
from indexer.search.detect.types import Detection
from indexer.search.loaded_models import LoadedModels, ModelParts
from indexer.search.query_builder import Subject
from indexer.search.types import Hit
from indexer.search.votes.loader import LocalIndexLoader
from indexer.sources.originals import Originals
from indexer.store.lookups import MOST_VALUES, summarise_fields
from indexer.store.place import Place, place_of
from indexer.store.preferences import WITHOUT_ENDING
from indexer.store.spelling import spelling_warnings
from indexer.store.store import Store
from model.catalogue import DEFAULT, Model, checkpoint_of, stands_for
from model.checkpoint import Checkpoint
from model.embedder import Embedder, Runtimes
from model.encoders.external import runs_anywhere
from model.external.python_object import ImageEncoder
from model.imaging import Box, Decoder
from model.runtime import Compute
from ticnn.types.description import CheckResult, Description, FieldSummary, SourceInfo
from ticnn.types.errors import Conflict, InvalidInput, ModelChanged, NotFound
from ticnn.types.evaluation import Evaluation
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.job_result import JobResult
from ticnn.types.limits import Limits
from ticnn.types.metadata import Metadata, check_metadata
from ticnn.types.names import DEFAULT_NAME, checked_name
from ticnn.types.progress import Reporter, silent
from ticnn.types.search_options import SearchOptions

Warn = Callable[[str], None]

PREVIEW_SIDE = 1600
RENDERING_SIDE = 6000
PREVIEW_FILE_BYTES = 64 << 20


class Engine:
    """Safe to use from several threads, and from several processes at once.

    `directory` may also be a PostgreSQL URL. A missing or empty directory, or a database without
    a collection, becomes a new one with `model`, or the default one. `encoders` are the Python
    objects that its additional models were made with. `light` is the choice of uploads, and of
    jobs that make none.

    With `name`, it is that named collection in the place. With `beside`, another collection there,
    it must exist already, and the two share their loaded models, memory budget and connections.
    """

    def __init__(
        self,
        directory: Place | str,
        *,
        name: str = DEFAULT_NAME,
        beside: "Engine | None" = None,
        model: Model | None = None,
        compute: Compute = Compute(),
        limits: Limits = Limits(),
        index: IndexOptions = IndexOptions(),
        encoders: Iterable[ImageEncoder] = (),
        light: bool | None = None,
    ) -> None:
        wanted = cache(partial(checkpoint_of, DEFAULT if model is None else model))
        self.name = checked_name(name)
        self._stores = ExitStack()
        self.home: Home = beside.home if beside else Home(open_store(directory, wanted))
        store = self.home.open(name) if beside else self._own_store(wanted)
        self._stores.callback(store.close)
        self.store = store
        self._first_model: Model | None = beside._first_model if beside else model
        self._runtimes: Runtimes = beside._runtimes if beside else Runtimes()
        self._driver = driver_for(store.place)
        self._compute = compute
        self._index_options = index
        self.decoder: Decoder = (
            beside.decoder if beside else Decoder(limits.max_pixels, limits.decode_memory)
        )
        self.originals = Originals(store)
        self.local_index = LocalIndexLoader(store)
        self.limits = limits
        self.timer: Timer = beside.timer if beside else Timer()
        self.tasks = self._driver.queue(store)
        self.loaded = LoadedModels(
            store, self.originals, self.local_index, self._new_extractor, self._new_index
        )
        self._downloads = Downloads(store, compute, light)
        self.schedule = Schedule(store, self.originals, compute, self.loaded, self._downloads)
        self._finder = lru_cache(maxsize=1)(self._new_finder)  # it remembers what it has compared
        self.models = ModelManager(self.schedule)
        self.copies = Decisions(store, self.originals, self._compare, limits.max_metadata_bytes)
        self.mover = Mover(store, self.copies)
        try:
            index.check(self.model.dimensions)
            if model is not None:
                self._require(model, wanted)
            for encoder in encoders:
                self.loaded.admit(checkpoint_of(encoder))
            self.loaded.run(lambda parts: parts.index)  # which refuses wrong options
        except BaseException:
            self.close()
            raise

    def _own_store(self, first_model: Callable[[], Checkpoint]) -> Store:
        if self.name == DEFAULT_NAME:
            return self.home.default
        with ExitStack() as stack:
            stack.callback(self.home.default.close)
            with suppress(Conflict):
                self.home.add(self.name, first_model)
            store = self.home.open(self.name)
            self._stores.push(stack.pop_all())
        return store

    def sibling(self, name: str, light: bool | None) -> "Engine":
        """Another collection in the same place, which the caller closes."""
        return Engine(
            self.home.default.place,
            name=name,
            beside=self,
            compute=self._compute,
            limits=self.limits,
            index=self._index_options,
            light=light,
        )

    def add_sibling(self, name: str, model: Model | None) -> None:
        """By default it gets the model that this one was opened with."""
        self.home.add(name, partial(checkpoint_of, model or self._first_model or DEFAULT))

    def _require(self, model: Model, wanted: Callable[[], Checkpoint]) -> None:
        current = self.model
        if current.is_external and model == current.name:
            return  # without a download
        if not stands_for(wanted(), current.fingerprint):
            raise Conflict(
                f"The collection uses the model {current.name!r}, and {wanted().name!r} is "
                "another. To change over, run `ticnn reindex --model ...`, or keep both with "
                "`ticnn models add`."
            )
        self.loaded.admit(wanted())

    def _new_extractor(
        self, model: ModelInfo, load: Callable[[], Checkpoint]
    ) -> DescriptorExtractor:
        # A Python object is its program's to share, and imported descriptors only claim a model.
        runtimes = self._runtimes if runs_anywhere(model.architecture) else Runtimes()
        embedder = Embedder(load, self._compute, partial(runtimes.get, model.fingerprint))
        return DescriptorExtractor(model, embedder, self.decoder, self.limits, self.timer)

    def _new_index(self, model: ModelInfo) -> Index:
        self._index_options.check(model.dimensions)
        return self._driver.index(self.store, model, self._index_options, self._compute)

    def _new_finder(self, model: ModelInfo) -> DuplicateFinder:
        index = self.loaded.parts(model).index
        return DuplicateFinder(
            self.store, index, self.decoder, originals=self.originals, reranker=self.local_index
        )

    def _compare(self, first: Image, second: Image) -> Comparison:
        return self._finder(self.model).compare(first, second)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.tasks.close()
        self.originals.close()
        self._stores.close()

    @property
    def model(self) -> ModelInfo:
        return self.store.models.active()

    def checkpoint(self) -> Checkpoint:
        return self.loaded.run(lambda parts: self.loaded.checkpoint(parts.model))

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
        added = self.loaded.run(
            lambda parts: store_upload(
                self.store, parts.extractor, data, name, metadata, replace=replace
            )
        )
        warnings = [added.warning, *self.schedule.finish(np.array([added.image.id]))]
        return Added(added.image, added.outcome, " ".join(filter(None, warnings)) or None)

    def get(self, image_id: int) -> Image:
        return self.store.images.get(image_id)

    def named(self, name: str) -> Image | None:
        return self.store.images.named_in_any_form(name)

    def count(self, keep: Filter = Filter()) -> int:
        return self.store.images.count(keep)

    def count_split(self, keep: Filter, image_id: int) -> tuple[int, int]:
        """How many images a filter keeps, and at that same moment how many have a higher id."""
        with self.store.snapshot():
            return self.count(keep), self.store.images.count_after(keep, image_id)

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
        return self.store.images.page(keep, after, offset, limit, newest_first=newest_first)

    def update_metadata(self, image_id: int, changes: Metadata) -> Image:
        """Merge `changes` into the metadata. A None removes its field."""
        limit = self.limits.max_metadata_bytes
        changes = check_metadata(changes, 2 * limit)  # it may name every field that it removes
        with self.store.transaction():
            merged = {**self.get(image_id).metadata, **changes}
            kept = {key: value for key, value in merged.items() if changes.get(key, "") is not None}
            self.store.edits.set_metadata(image_id, check_metadata(kept, limit))
            return self.get(image_id)

    def fields(self, values: int = 20) -> list[FieldSummary]:
        """Every field that a filter can name, each with up to so many of its common values."""
        if not 0 <= values <= MOST_VALUES:
            raise InvalidInput(f"values must be from 0 to {MOST_VALUES}, not {values}.")
        return summarise_fields(self.store.database, values)

    def filter_warnings(
        self, keep: Filter, group_by: str | None = None, *, found: bool = True
    ) -> list[str]:
        """Of fields that no image has, and unless something was `found`, of misspelt values."""
        return spelling_warnings(self.store.database, keep, group_by, found=found)

    def delete(self, image_id: int, *, exclude: bool = False) -> None:
        """Remove an image. An upload is erased. A file in a source is not touched, so the next
        scan brings its image back, with its id and metadata.

        With `exclude`, scans pass over the file, and `restore` can undo the removal.
        """
        with self.store.transaction():
            image = self.get(image_id)
            if exclude:
                self.store.removals.forget_expired()
                self.store.removals.exclude(image)
            elif image.origin:
                self.store.removals.set_aside(image)
            else:
                self.store.edits.delete([image.id])

    def excluded(self, keep: Filter = Filter()) -> list[RemovedImage]:
        """The images that `restore` would bring back, in the order of their ids."""
        removals = self.store.removals
        # Only a name that is given in another of Unicode's forms needs the whole list.
        images = (keep.name and list(removals.excluded(keep.name))) or removals.excluded()
        return self.store.items.kept(keep, images)

    def restore(self, keep: Filter = Filter(), report: Reporter = silent) -> RestoreResult:
        """Bring excluded images back, with their ids and metadata."""
        return restore(self.schedule, self.excluded(keep), report)

    def thumbnail(self, image_id: int) -> bytes:
        with self.store.snapshot():
            data = self.store.images.blob("thumbnails", self.get(image_id).id)
        if data is None:
            raise NotFound(f"Image {image_id} has lost its thumbnail. Run `ticnn check`.")
        return data

    def preview(self, image_id: int) -> bytes:
        """A JPEG for browsers, whatever the file is. A large file gives its thumbnail."""
        image = self.get(image_id)
        if image.size > PREVIEW_FILE_BYTES:
            return self.thumbnail(image_id)
        return self.preview_file(self.original(image_id), image.part)[0]

    def rendering(self, image_id: int) -> bytes:
        """The same without loss, as a PNG."""
        image = self.get(image_id)
        side = RENDERING_SIDE * min(image.width, image.height) // max(image.width, image.height)
        picture = self.decoder.decode(self.originals.load(image), max(1, side), part=image.part)
        return picture.png(RENDERING_SIDE)

    def preview_file(self, data: bytes, part: str = "") -> tuple[bytes, tuple[int, int]]:
        """Any file as a search sees it: an upright JPEG, and the picture's full size."""
        picture = self.decoder.decode(data, PREVIEW_SIDE // 2, part=part)
        return picture.thumbnail(PREVIEW_SIDE), (picture.width, picture.height)

    def takes_files_without_ending(self) -> bool:
        return bool(self.store.preferences.get(WITHOUT_ENDING, False))

    def original(self, image_id: int) -> bytes:
        with self.store.snapshot():
            return self.originals.read(self.get(image_id))

    def open_original(self, image_id: int) -> BinaryIO:
        """The same bytes as a seekable file, which the caller closes."""
        return self.originals.open(self.get(image_id))

    # Search

    def search(
        self,
        subject: Subject,
        options: SearchOptions = SearchOptions(),
        *,
        box: Box | None = None,
        warn: Warn = lambda _: None,
    ) -> list[Hit]:
        """The images most like a picture, a stored image, words or a vector."""
        self.limits.check_k(options.k)
        if isinstance(subject, str):
            options = replace(options, model=self.loaded.for_text(options.model).name)

        def search(parts: ModelParts) -> list[Hit]:
            query = parts.queries.of(subject, box)
            shortfall = parts.coverage.warning() if options.model else None
            for warning in filter(None, (query.warning, shortfall)):
                warn(warning)
            return parts.searcher.search([query], options, warn=warn)[0]

        return self.loaded.run(search, options.model)

    def detect(
        self,
        data: bytes,
        options: SearchOptions = SearchOptions(),
        *,
        warn: Warn = lambda _: None,
    ) -> list[Detection]:
        """Every object of the collection that a picture shows, once each, the surest first."""

        from indexer.search.detect.objects import detect_objects

        self.limits.check_k(options.k)
        return self.loaded.run(
            lambda parts: detect_objects(
                self.store, self.local_index, self.decoder, parts, data, options, warn
            )
        )

    def duplicates(
        self, min_score: float = ANY_SCORE, report: Reporter = silent, *, seconds: float = math.inf
    ) -> Duplicates:
        """With `seconds`, the answer may be partial; the next call carries on from there."""
        return self.loaded.run(
            lambda parts: self._finder(parts.model).find(min_score, report, seconds)
        )

    def evaluate(
        self, options: EvaluationOptions = EvaluationOptions(), report: Reporter = silent
    ) -> Evaluation:
        def evaluate(parts: ModelParts) -> Evaluation:
            store = self.store
            sets = QuerySets(store.images, self.originals, self.decoder, self.limits, parts.queries)
            scratch = partial(self._scratch, parts.model)
            result = Evaluator(store, parts.index, parts.searcher, sets, scratch).run(
                options, report
            )
            result.warnings.extend(filter(None, [parts.coverage.warning()]))
            return result

        return self.loaded.run(evaluate, options.model)

    # Batch work and upkeep

    def index(
        self,
        sources: Sequence[Path | str],
        options: JobOptions = JobOptions(),
        report: Reporter = silent,
    ) -> JobResult:
        """Bring the collection up to date with folders, archives and single pictures."""
        return run_job(self.schedule, sources, options, report, self.maintain)

    def rescan(self, options: JobOptions = JobOptions(), report: Reporter = silent) -> JobResult:
        """The same for every source of the collection."""
        return run_job(self.schedule, None, options, report, self.maintain)

    def watcher(self, sources: Sequence[Path]) -> Watcher:
        """Notices changes in folders and archives. `describe` tells of those that it cannot."""
        return Watcher(sources, self.takes_files_without_ending, self.store.watch_problems.publish)

    def sources(self) -> list[SourceInfo]:
        return list_sources(self.store)

    def remove_source(self, name: str) -> int:
        """Forget a source, prune its images, and return their number. No file is touched."""
        return forget_source(self.store, name)

    def reindex(
        self, model: Model, report: Reporter = silent, *, use_thumbnails: bool = False
    ) -> ReindexResult:
        """Replace the default model. `use_thumbnails` stands in for originals that are gone."""
        checkpoint = checkpoint_of(model)
        self.loaded.admit(checkpoint)
        new = self.store.models.add(checkpoint)
        return reindex(self.schedule, new, report, use_thumbnails=use_thumbnails)

    def describe(self) -> Description:
        light = self._downloads.is_light()
        return self.loaded.run(
            lambda parts: describe_collection(self.store, parts.index, self._compute, light=light)
        )

    def check(self, report: Reporter = silent, *, originals: bool = False) -> CheckResult:
        files = self.originals if originals else None
        result = check_collection(self.store, self.model, self.maintain, report, files)
        lost = self.home.faults() if result.ok and self.name == DEFAULT_NAME else []
        return replace(result, ok=False, problems=lost) if lost else result

    def backup(self, directory: Path | str) -> int:
        """Write a consistent copy, and count its images. The default one takes the others along."""
        target = place_of(directory)
        if not isinstance(target, Path):
            raise InvalidInput("A backup goes into a directory. For a database, use `ticnn copy`.")
        if self.name == DEFAULT_NAME:
            return self.home.back_up(target)
        return back_up(self.store, target)

    def warm_up(self, check: Callable[[], None] = lambda: None) -> None:
        """Load the model and both indexes, and rerank once, so that no first query is slow."""

        def rehearse(parts: ModelParts) -> None:
            query = parts.queries.of_noise()
            parts.index.info(check)
            self.local_index.load(check)
            parts.searcher.rehearse(query)

        self.loaded.run(rehearse)

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Retrain the index if it is outgrown, and save both. `check` may raise to stop that."""
        self.loaded.run(lambda parts: parts.index.maintain(check, unsaved=unsaved))
        for parts in self.loaded.additional_in_use():
            with suppress(ModelChanged):  # it has just been removed
                parts.index.maintain(check, unsaved=unsaved)
        self.local_index.maintain(check, unsaved=unsaved)

    @contextmanager
    def _scratch(self, model: ModelInfo) -> Iterator["Engine"]:
        """An empty collection with the same model, which downloads nothing and is then deleted."""
        with (
            # Windows cannot delete an index's file while it is still mapped into memory.
            TemporaryDirectory(prefix="ticnn-", ignore_cleanup_errors=True) as folder,
            Engine(folder, model=self.loaded.checkpoint(model), compute=self._compute) as scratch,
        ):
            scratch._downloads.hand_over()
            yield scratch
