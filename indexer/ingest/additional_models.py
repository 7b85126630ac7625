"""Keeping a collection's additional models up with its images.

They follow the default model. What they miss, in a crash or where one cannot run, the next job
makes up.
"""

from contextlib import suppress

from indexer.ingest.describing import Describer
from indexer.ingest.reading import embed
from indexer.records import Image, ModelInfo
from indexer.search.loaded_models import LoadedModels
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.encoders.external import runs_anywhere
from model.runtime import Compute
from ticnn.types.errors import ModelChanged, ModelError
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Reporter


class AdditionalModels:
    def __init__(
        self, store: Store, originals: Originals, compute: Compute, loaded: LoadedModels
    ) -> None:
        self._store = store
        self._originals = originals
        self._compute = compute
        self._loaded = loaded

    def describe_one(self, image: Image, data: bytes) -> list[str]:
        """Returns a warning for each model that failed."""
        warnings = []
        for model in self._loaded.additional_that_run():
            if len(self._store.descriptors(model).fetch([image.id])[0]):
                continue
            try:
                extractor = self._loaded.parts(model).extractor
                pixels = extractor.decode(data, part=image.part)[1]
                (embedding,) = embed(extractor.embedder, [pixels], bulk=False)
                self._store.edits.add_descriptor(image, model.generation, *embedding)
            except ModelError as error:
                warnings.append(f"The model {model.name} has not described it. {error}")
            except ModelChanged:  # it has just been removed
                continue
        return warnings

    def catch_up(self, result: JobResult, report: Reporter, ray: str | None = None) -> None:
        """A model that cannot run is a warning in `result`, and the others carry on."""
        for model in self.behind():
            try:
                with suppress(ModelChanged):
                    self.complete(model, result, report, ray=ray)
            except ModelError as error:
                result.warn(model.name, f"This model was not run. {error}")

    def behind(self) -> list[ModelInfo]:
        """The models that lack images, and that this process can run."""
        models = self._loaded.additional_that_run()
        default = self._store.models.active()
        if default.has_patches:  # which an older collection lacks
            models = [default, *models]
        return [model for model in models if len(self._store.lacking(model))]

    def complete(
        self,
        model: ModelInfo,
        result: JobResult,
        report: Reporter,
        *,
        ray: str | None = None,
        use_thumbnails: bool = False,
    ) -> None:
        """Describe every image that one model lacks."""
        extractor = self._loaded.parts(model).extractor
        stage = f"embedding with {model.name}"
        describer = Describer(self._store, self._originals, extractor, report, stage)
        if ray is not None and runs_anywhere(model.architecture):
            describer.run_on_cluster(ray, self._compute)
        made = describer.run(use_thumbnails=use_thumbnails)
        if made.embedded:
            result.embedded[model.name] = made.embedded
        if made.from_thumbnails:
            count = len(made.from_thumbnails)
            result.warn(model.name, f"{count:,} images were embedded from their thumbnails.")
        if made.failed:
            result.warn(
                model.name,
                f"This model lacks {len(made.failed):,} images. {made.failed[0].reason} "
                "`ticnn models add` with --use-thumbnails does without the originals.",
            )
