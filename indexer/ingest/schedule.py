"""Which stages a collection has, and in what order they run."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import Any

from indexer.ingest.downloads import Downloads
from indexer.ingest.reader import Reader
from indexer.ingest.runners.cluster import ClusterRunner
from indexer.ingest.runners.local import LocalRunner, Tally
from indexer.ingest.runners.retries import Retries
from indexer.ingest.stages.descriptors import DescriptorStage
from indexer.ingest.stages.facts import FactStage
from indexer.ingest.stages.parts import PartStage
from indexer.ingest.stages.stage import Stage
from indexer.records import Ids, ModelInfo
from indexer.search.loaded_models import LoadedModels
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.external import siglip
from model.runtime import Compute
from ticnn.types.errors import ModelChanged, ModelError
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Reporter, silent


@dataclass(frozen=True)
class Schedule:
    store: Store
    originals: Originals
    compute: Compute
    loaded: LoadedModels
    downloads: Downloads

    def early_stages(self) -> list[Stage[Any]]:
        """They share one read and one decode of each file."""
        stages: list[Stage[Any]] = []
        if self.store.keypoints.wanted():
            from indexer.ingest.stages.local_features import LocalFeatureStage  # loads OpenCV

            stages.append(LocalFeatureStage())
        return stages + [self.descriptors(each) for each in self.models() if not each.is_external]

    def late_stages(self, *, with_download: bool) -> list[Stage[Any]]:
        """External models may take hours, so they start once the early stages are searchable."""
        models = [each for each in self.models() if each.is_external]
        return [self.descriptors(each) for each in models if with_download or not each.has_patches]

    def models(self) -> list[ModelInfo]:
        """Those that may lack images, and that this process is to run."""
        models = self.loaded.additional_that_run()
        if self.downloads.is_paused():
            models = [each for each in models if not each.has_patches]
        default = self.store.models.active()
        return [default, *models] if default.has_patches else models  # format 2 had no patches

    def unfinished(self) -> list[str]:
        """The names of the models that a job would add, or take further."""
        if self.store.database.is_read_only:
            return []
        due = [siglip.NAME] if self.downloads.is_due() else []
        return [each.name for each in self.models() if self._backlog(each)] + due

    def reader(self, model: ModelInfo) -> Reader:
        return Reader.of(self.loaded.parts(model).extractor)

    def descriptors(self, model: ModelInfo, *, use_thumbnails: bool = False) -> DescriptorStage:
        return DescriptorStage(model, partial(self.reader, model), use_thumbnails=use_thumbnails)

    def runner(self, result: JobResult, report: Reporter, ray: str | None = None) -> LocalRunner:
        reader = self.reader(self.store.models.active())
        parts = self.store, self.originals, reader.decoder, reader.limits, result, report
        return LocalRunner(*parts) if ray is None else ClusterRunner(*parts, ray, self.compute)

    def read_files(
        self, runner: LocalRunner, covers: Callable[[str], bool], among: Ids | None = None
    ) -> None:
        """The stages that add images: later pages and frames, and before them format 1's tags."""
        while True:
            model = self.store.models.active()
            reader = self.reader(model)
            facts = Tally(FactStage(self.store, model, reader, covers))
            parts = Tally(PartStage(model, reader, covers, self.store.parts.settled))
            runner.run([facts], among)
            runner.run([parts], among)
            error = facts.error or parts.error
            if error is None:
                return
            if not isinstance(error, ModelChanged):  # else it carries on with the new model
                raise error

    def catch_up(
        self, runner: LocalRunner, stages: list[Stage[Any]], scanned: Container[int] = ()
    ) -> None:
        """For a job. What fails is a warning, and the other stages carry on."""
        retries = [Retries(self.store, self.originals, each.product, scanned) for each in stages]
        tallies = [Tally(stage, each.select) for stage, each in zip(stages, retries, strict=True)]
        runner.run(tallies)
        for tally, each in zip(tallies, retries, strict=True):
            for problem in each.finish(tally.failed.values()):
                runner.result.warn(problem.name, problem.reason)
            _warn_of_error(tally, runner.result)

    def prepare_download(self, result: JobResult, report: Reporter) -> bool:
        """Whether the downloaded model has work to do, and can. Offline, a later job catches up."""
        model = self.downloads.model()
        is_due = self.downloads.is_due()
        images = self.store.state().images if is_due else 0
        if model is not None and model in self.models():
            images = self._backlog(model)
        if not (is_due or images):
            return False
        try:
            self.downloads.prepare(images, report)
        except ModelError as error:
            reason = f"It was left out, and a later job will catch up. {error}"
            result.warn(siglip.NAME, reason)
            return False
        return True

    def finish(self, files: Ids) -> list[str]:
        """All that a job would do for uploaded or restored files, but download. Gives warnings."""
        result = JobResult()
        runner = self.runner(result, silent)
        self.read_files(runner, lambda _: True, files)
        try:
            self.downloads.add_if_at_hand()
        except ModelError as error:
            result.warn(siglip.NAME, str(error))
        is_at_hand = self.downloads.model() is not None and self.downloads.is_at_hand()
        stages = self.early_stages() + self.late_stages(with_download=is_at_hand)
        tallies = [Tally(stage) for stage in stages]
        runner.run(tallies, self.store.parts.with_later_parts(files))
        for tally in tallies:
            _warn_of_error(tally, result)
            for each in tally.failed.values():
                result.warn(each.image.name, f"It has no {tally.stage.product}. {each.error}")
        return [f"{each.name}: {each.reason}" for each in result.failed + result.warnings]

    def _backlog(self, model: ModelInfo) -> int:
        lacking = self.store.lacking(model)
        return len(lacking) - len(self.store.images.missing(lacking))


def _warn_of_error(tally: Tally, result: JobResult) -> None:
    """A model that has just been removed needs no warning."""
    if isinstance(tally.error, ModelError) and isinstance(tally.stage, DescriptorStage):
        result.warn(tally.stage.model.name, f"This model was not run. {tally.error}")
