"""The work on a file that follows its first picture: its tags, and its later pages and frames."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from indexer.ingest.additional_models import AdditionalModels
from indexer.ingest.extraction import local_features_of
from indexer.ingest.inspection import Inspector
from indexer.ingest.parts import PartsStage
from indexer.ingest.reading import reader_for
from indexer.records import Ids, Image
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources.originals import Originals
from indexer.store.images import Pending
from indexer.store.store import Store
from model.runtime import Compute
from ticnn.types.errors import ModelChanged
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Reporter, silent


class Finisher:
    def __init__(
        self,
        store: Store,
        originals: Originals,
        current_extractor: Callable[[], DescriptorExtractor],
    ) -> None:
        self._store = store
        self._originals = originals
        self._current_extractor = current_extractor

    def finish_scanned(
        self,
        was_scanned: Callable[[str], bool],
        result: JobResult,
        report: Reporter,
        cluster: tuple[str, Compute] | None = None,
    ) -> None:
        """The waiting files whose names a job has covered, and the waiting uploads."""

        def waiting(work: Pending) -> Ids:
            rows = self._store.parts.pending(work)
            ids = (image_id for image_id, name in rows if name is None or was_scanned(name))
            return np.fromiter(ids, np.int64)

        while True:
            with suppress(ModelChanged):  # it carries on with the new model
                ids = waiting(Pending.FACTS)
                if len(ids):
                    extractor = self._current_extractor()
                    parts = (self._store, self._originals, reader_for(extractor))
                    Inspector(*parts, extractor.model.generation).run(ids, result, report)
                self._add_parts(waiting(Pending.PARTS), result, report, cluster)
                return

    def finish_one(self, image: Image, data: bytes, models: AdditionalModels) -> list[str]:
        """All that a job would do for the parts of an upload or a restored file. Gives warnings."""
        store = self._store
        result = JobResult()
        while store.images.pending(image.id) is Pending.PARTS:
            with suppress(ModelChanged):
                self._add_parts(np.array([image.id]), result, silent)
                break
        warnings = [f"{problem.name}: {problem.reason}" for problem in result.failed]
        decoder = self._current_extractor().decoder
        for part in store.images.parts_of(image.id):
            if store.keypoints.wanted() and not store.keypoints.fetch({part.id}):
                store.keypoints.add([(part, local_features_of(decoder, data, part.part))])
            warnings += models.describe_one(part, data)
        return list(dict.fromkeys(warnings))

    def _add_parts(
        self,
        ids: Ids,
        result: JobResult,
        report: Reporter,
        cluster: tuple[str, Compute] | None = None,
    ) -> None:
        if not len(ids):
            return
        extractor = self._current_extractor()
        generation = extractor.model.generation
        reader = reader_for(extractor)
        stage = PartsStage(self._store, self._originals, reader, generation, result, report)
        if cluster is not None:
            stage.run_on_cluster(ids, *cluster)
        stage.run(ids)
