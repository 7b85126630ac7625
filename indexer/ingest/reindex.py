"""Replacing a collection's default model: an addition, a switch and a removal."""

import time
from dataclasses import dataclass, field

from indexer.backends.index import Index
from indexer.ingest.describing import Describer
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources.originals import Originals
from indexer.store.store import Store
from ticnn.types.errors import Conflict, ModelChanged, Problem
from ticnn.types.progress import Reporter


@dataclass
class ReindexResult:
    model: str
    embedded: int = 0
    from_thumbnails: list[Problem] = field(default_factory=list)
    seconds: float = 0.0


class Reindexer:
    """`extractor` and `index` are those of the new model."""

    def __init__(
        self, store: Store, originals: Originals, extractor: DescriptorExtractor, index: Index
    ) -> None:
        self._store = store
        self._originals = originals
        self._extractor = extractor
        self._model = extractor.model
        self._index = index

    def run(self, report: Reporter, *, use_thumbnails: bool) -> ReindexResult:
        """Describe every image with the new model, then switch to it in one commit.

        Until then the old descriptors answer, and a run that stops can be repeated without
        redoing its work.
        """
        started = time.monotonic()
        store = self._store
        describer = Describer(store, self._originals, self._extractor, report, "embedding")
        try:
            while store.state().generation != self._model.generation:
                _refuse_failures(
                    describer.run(use_thumbnails=use_thumbnails).failed, use_thumbnails
                )
                self._index.maintain()  # so that a running server finds the new index ready
                self._switch_if_complete()
        except ModelChanged:
            raise Conflict("Another reindex has finished meanwhile. Run this one again.") from None
        self._index.maintain()  # in PostgreSQL, drops the old model's graph
        store.models.sweep()
        made = describer.result
        seconds = round(time.monotonic() - started, 2)
        return ReindexResult(self._model.name, made.embedded, made.from_thumbnails, seconds)

    def _switch_if_complete(self) -> None:
        models = self._store.models
        with self._store.transaction():
            if not models.exists(self._model.generation):
                raise ModelChanged
            if not len(self._index.table.missing()):  # else pictures were added meanwhile
                models.activate(self._model.generation)


def _refuse_failures(failed: list[Problem], used_thumbnails: bool) -> None:
    if failed:
        remedy = "" if used_thumbnails else ", or add --use-thumbnails"
        raise Conflict(
            f"The collection keeps its model, because {len(failed)} originals cannot be read. "
            f"{failed[0].reason} Then repeat the reindex{remedy}."
        )
