"""Moving a collection to another model."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from indexer.backends.index import Index
from indexer.errors import Conflict, NotFound
from indexer.execution.progress import Progress, Reporter
from indexer.execution.threads import chunks, in_parallel
from indexer.records import Ids, Image, Problem
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources.originals import Originals
from indexer.sources.rereading import Original, size_of
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.errors import BadImage, TooLarge

COMMIT_IMAGES = 64


@dataclass
class ReindexResult:
    model: str
    embedded: int = 0
    from_thumbnails: list[Problem] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(frozen=True)
class _Described:
    image: Image
    descriptor: Descriptors | None  # (D,)
    reason: str | None = None  # why the original was of no use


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
        table = self._index.table
        result = ReindexResult(self._model.name)
        while store.state().generation != self._model.generation:
            self._embed(table.missing(), result, report, use_thumbnails)
            self._index.maintain()  # so that a running server finds the new index ready
            with store.transaction():
                if self._model not in store.models.all():
                    raise Conflict("Another reindex has finished meanwhile. Run this one again.")
                if not len(table.missing()):  # else pictures were added meanwhile
                    store.models.activate(self._model.generation)
        self._index.maintain()  # in PostgreSQL, drops the old model's graph
        store.models.sweep()
        result.seconds = round(time.monotonic() - started, 2)
        return result

    def _embed(
        self, ids: Ids, result: ReindexResult, report: Reporter, use_thumbnails: bool
    ) -> None:
        store = self._store
        describe = partial(self._describe, use_thumbnails)
        failed: list[_Described] = []
        done = 0
        with (
            closing(self._originals.each(ids)) as originals,
            closing(in_parallel(describe, originals, size=size_of)) as described,
        ):
            for batch in chunks(described, COMMIT_IMAGES):
                with store.transaction():
                    failed += _save(
                        store, self._model.generation, _still_current(store, batch), result
                    )
                done += len(batch)
                report(Progress("embedding", done, len(ids)))
        failed = _still_current(store, failed)
        if failed:
            remedy = "" if use_thumbnails else ", or add --use-thumbnails"
            raise Conflict(
                f"The collection keeps its model, because {len(failed)} originals cannot be read. "
                f"{failed[0].reason} Then repeat the reindex{remedy}."
            )

    def _describe(self, use_thumbnails: bool, original: Original) -> _Described:
        image = original.image
        try:
            return _Described(image, self._extractor.extract(original.read(), bulk=True)[1])
        except NotFound as error:
            reason = str(error)
        except (BadImage, TooLarge) as error:
            reason = f"{image.name} cannot be read any more. {error}"
        thumbnail = self._store.images.blob("thumbnails", image.id) if use_thumbnails else None
        return _Described(
            image, self._extractor.extract(thumbnail, bulk=True)[1] if thumbnail else None, reason
        )


def _save(
    store: Store, generation: int, batch: list[_Described], result: ReindexResult
) -> list[_Described]:
    """Returns those that have no descriptor."""
    for item in batch:
        if item.descriptor is not None:
            store.edits.add_descriptor(item.image, generation, item.descriptor)
            result.embedded += 1
            if item.reason is not None:
                result.from_thumbnails.append(Problem(item.image.name, item.reason))
    return [item for item in batch if item.descriptor is None]


def _still_current(store: Store, items: list[_Described]) -> list[_Described]:
    """An image that was deleted meanwhile is done with. One that changed comes round again."""
    images = store.images.many(item.image.id for item in items).values()
    current = {(image.id, image.sha256, image.origin) for image in images}
    return [
        item for item in items if (item.image.id, item.image.sha256, item.image.origin) in current
    ]
