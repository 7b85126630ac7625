"""Moving a collection to another model."""

import time
from dataclasses import dataclass, field

from indexer.engine import Engine
from indexer.errors import Conflict, NotFound
from indexer.execution.progress import Progress, Reporter
from indexer.execution.threads import chunks, in_parallel
from indexer.records import Ids, Image, Problem
from model.descriptor import Descriptors
from model.errors import BadImage, TooLarge


@dataclass
class ReindexResult:
    model: str
    embedded: int = 0
    from_thumbnails: list[Problem] = field(default_factory=list)
    seconds: float = 0.0


def reindex(new: Engine, report: Reporter, *, use_thumbnails: bool) -> ReindexResult:
    """Describe every image with `new`, then switch to it in one commit.

    Until then the old descriptors answer, and a run that stops can be repeated without
    redoing its work.
    """
    started, store, table = time.monotonic(), new.shop.store, new.index.table
    result = ReindexResult(new.model.name)
    while store.state().generation != new.model.generation:
        _embed(new, table.missing(), result, report, use_thumbnails)
        new.index.maintain()  # so that a running server finds the new index ready
        with store.transaction():
            if new.model not in store.models.all():
                raise Conflict("Another reindex has finished meanwhile. Run this one again.")
            if not len(table.missing()):  # else pictures were added meanwhile
                store.models.activate(new.model.generation)
    new.index.maintain()  # in PostgreSQL, drops the old model's graph
    store.models.sweep()
    result.seconds = round(time.monotonic() - started, 2)
    return result


def _embed(
    new: Engine, ids: Ids, result: ReindexResult, report: Reporter, use_thumbnails: bool
) -> None:
    store, problems = new.shop.store, []

    def read(image: Image) -> tuple[Image, bytes | None]:
        try:
            return image, new.shop.originals.read(image)
        except NotFound as error:
            problems.append(Problem(image.name, str(error)))
            return image, store.images.blob("thumbnails", image.id) if use_thumbnails else None

    def describe(item: tuple[Image, bytes | None]) -> tuple[Image, Descriptors | None]:
        image, data = item
        try:
            return image, new.see(data, bulk=True)[1] if data else None
        except (BadImage, TooLarge) as error:
            raise Conflict(f"{image.name} cannot be read any more. {error}") from error

    images = (image for page in chunks(ids, 500) for image in store.images.many(page).values())
    done = 0
    for batch in chunks(in_parallel(describe, map(read, images)), 64):
        with store.transaction():
            for image, descriptor in batch:
                if descriptor is not None:
                    store.edits.add_descriptor(image, new.model.generation, descriptor)
                    result.embedded += 1
        done += len(batch)
        report(Progress("embedding", done, len(ids)))
    if problems and not use_thumbnails:
        raise Conflict(
            f"The collection keeps its model, because {len(problems)} originals cannot be read. "
            f"{problems[0].reason} Then repeat the reindex, or add --use-thumbnails."
        )
    result.from_thumbnails += problems
