"""Adding, removing and switching a collection's models, and moving their descriptors."""

import time
from collections.abc import Iterator
from pathlib import Path

from indexer.ingest.ray.address import check_address
from indexer.ingest.runners.local import Tally
from indexer.ingest.schedule import Schedule
from indexer.maintenance import descriptor_files
from indexer.maintenance.description import list_models
from indexer.maintenance.descriptor_files import DescriptorPage, NamedVectors
from indexer.records import ModelInfo
from model.catalogue import DEFAULT, Model, checkpoint_of
from model.checkpoint import Checkpoint
from model.encoders.external import IMPORTED
from model.external import siglip, vectors
from ticnn.types.description import ModelState
from ticnn.types.descriptors import ImportResult
from ticnn.types.errors import Conflict, InvalidInput, ModelChanged, NotFound
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import check_name
from ticnn.types.progress import Progress, Reporter, silent


class ModelManager:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._store = schedule.store
        self._loaded = schedule.loaded

    def all(self) -> list[ModelState]:
        """The default one first."""
        return list_models(self._store)

    def named(self, name: str | None) -> ModelInfo:
        """None stands for the default model."""
        return self._loaded.named(name)

    def unfinished(self) -> list[str]:
        """The models that `add`, or any job, would add or take further."""
        return self._schedule.unfinished()

    def add(
        self,
        model: Model,
        report: Reporter = silent,
        *,
        use_thumbnails: bool = False,
        ray: str | None = None,
    ) -> JobResult:
        """Describe every image with one more model. It answers at once, for those that it has.

        For a model that the collection has, this describes the images that it still lacks.
        """
        started = time.monotonic()
        if ray is not None:
            check_address(ray)
        report(Progress("loading the model", 0))
        downloads = self._schedule.downloads
        if model == siglip.NAME and downloads.is_due():
            downloads.prepare(self._store.state().images, report)
        added = self._known(model) or self._register(model)
        if added.has_patches and downloads.is_paused():
            downloads.hand_over()
        parts = self._loaded.parts(added)
        result = JobResult(embedded={added.name: 0})
        try:
            tally = Tally(self._schedule.descriptors(added, use_thumbnails=use_thumbnails))
            self._schedule.runner(result, report, ray).run([tally])
            _warn_or_raise(added, tally, result)
            parts.index.maintain(lambda: report(Progress("building the search index", 0)))
        except ModelChanged:
            raise Conflict(f"The model {added.name} was removed meanwhile.") from None
        result.seconds = round(time.monotonic() - started, 2)
        return result

    def remove(self, name: str) -> ModelInfo:
        """Forget a model and its descriptors. That of an unfinished reindex can be named too."""
        store = self._store
        with store.transaction():
            unfinished = (model for model in store.models.all() if model.name == name)
            model = self._loaded.find(name) or next(unfinished, None)
            if model is None:
                raise NotFound(f"The collection has no model {name!r}. See `ticnn models`.")
            if model.generation == store.state().generation:
                raise Conflict(
                    f"{model.name} is the default model. First choose another with "
                    "`ticnn models default NAME`."
                )
            store.models.remove(model.generation)
            if model.has_patches:
                self._schedule.downloads.hand_over()
        store.models.sweep()
        self._loaded.run(lambda parts: parts.index.maintain())  # drops the model's index
        return model

    def set_default(self, name: str) -> ModelInfo:
        """The former default stays, as an additional model."""
        store = self._store
        with store.transaction():
            model = self._loaded.named(name)
            if model.architecture == IMPORTED:
                raise Conflict(f"{model.name} cannot embed pictures, so it cannot be the default.")
            missing = store.state().images - store.descriptors(model).count()
            if missing:
                raise Conflict(
                    f"{model.name} lacks {missing:,} images. "
                    f"First complete it with `ticnn models add {model.name}`."
                )
            store.models.make_default(model.generation)
        return model

    def page(self, name: str | None, after: int, limit: int) -> DescriptorPage:
        return descriptor_files.read_page(self._store, self._loaded.named(name), after, limit)

    def pages(self, model: ModelInfo) -> Iterator[DescriptorPage]:
        return descriptor_files.pages(self._store, model)

    def export(self, out: Path, name: str | None = None, report: Reporter = silent) -> int:
        return descriptor_files.write_file(self._store, self._loaded.named(name), out, report)

    def import_vectors(self, given: NamedVectors, report: Reporter = silent) -> ImportResult:
        """Store descriptors for named images, under a new model if the collection lacks theirs."""
        model = self._model_for(given)
        result = descriptor_files.store_vectors(self._store, model, given, report)
        self._loaded.parts(model).index.maintain()
        return result

    def _known(self, model: Model) -> ModelInfo | None:
        """By its name. As a model to add, `default` is the one in the package."""
        if not isinstance(model, str) or model == DEFAULT or Path(model).exists():
            return None
        found = self._loaded.find(model)
        return found if found and found.architecture != IMPORTED else None

    def _register(self, model: Model) -> ModelInfo:
        checkpoint = checkpoint_of(model)
        self._loaded.admit(checkpoint)
        return self._keep(checkpoint)

    def _keep(self, checkpoint: Checkpoint) -> ModelInfo:
        models = self._store.models
        with self._store.transaction():
            generation = models.add(checkpoint).generation
            models.keep(generation)
            return next(model for model in models.all() if model.generation == generation)

    def _model_for(self, given: NamedVectors) -> ModelInfo:
        models = self._loaded.models()
        maker = next((each for each in models if each.fingerprint == given.fingerprint), None)
        if maker is not None:
            return maker
        if not given.model:
            raise InvalidInput("Name the model that these descriptors belong to.")
        named = self._loaded.find(given.model)
        if named is None:
            name = check_name(given.model)
            return self._keep(
                vectors.checkpoint_of(name, given.vectors.shape[1], given.fingerprint)
            )
        if given.fingerprint or named.architecture != IMPORTED:
            raise Conflict(
                f"Nothing shows that the collection's {named.name} made these descriptors: they "
                f"lack its fingerprint, {named.fingerprint}. Import them under another name."
            )
        return named


def _warn_or_raise(model: ModelInfo, tally: Tally, result: JobResult) -> None:
    if tally.error:
        raise tally.error
    if tally.from_thumbnails:
        count = len(tally.from_thumbnails)
        result.warn(model.name, f"{count:,} images were embedded from their thumbnails.")
    failed = list(tally.failed.values())
    if failed:
        result.warn(
            model.name,
            f"This model lacks {len(failed):,} images. {failed[0].error} "
            "`ticnn models add` with --use-thumbnails does without the originals.",
        )
