"""Replacing a collection's default model: an addition, a switch and a removal."""

import time
from dataclasses import dataclass, field

from indexer.ingest.runners.local import Tally
from indexer.ingest.schedule import Schedule
from indexer.records import ModelInfo
from indexer.store.store import Store
from ticnn.types.errors import Conflict, ModelChanged, Problem
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Reporter


@dataclass
class ReindexResult:
    model: str
    embedded: int = 0
    from_thumbnails: list[Problem] = field(default_factory=list)
    seconds: float = 0.0


def reindex(
    schedule: Schedule, model: ModelInfo, report: Reporter, *, use_thumbnails: bool
) -> ReindexResult:
    """Describe every image with a stored model, then switch to it in one commit.

    Until then the old descriptors answer, and a run that stops can be repeated without redoing
    its work.
    """
    started = time.monotonic()
    store = schedule.store
    index = schedule.loaded.parts(model).index
    stage = schedule.descriptors(model, use_thumbnails=use_thumbnails)
    result = ReindexResult(model.name)
    try:
        while store.state().generation != model.generation:
            tally = Tally(stage)
            schedule.runner(JobResult(), report).run([tally])
            _refuse_failures(tally, use_thumbnails)
            result.embedded += len(tally.done)
            for each in tally.from_thumbnails:
                result.from_thumbnails.append(Problem(each.image.name, str(each.error)))
            index.maintain()  # so that a running server finds the new index ready
            _switch_if_complete(store, model)
    except ModelChanged:
        raise Conflict("Another reindex has finished meanwhile. Run this one again.") from None
    index.maintain()  # in PostgreSQL, drops the old model's graph
    store.models.sweep()
    result.seconds = round(time.monotonic() - started, 2)
    return result


def _switch_if_complete(store: Store, model: ModelInfo) -> None:
    with store.transaction():
        if not store.models.exists(model.generation):
            raise ModelChanged
        if not len(store.lacking(model)):  # else pictures were added meanwhile
            store.models.activate(model.generation)


def _refuse_failures(tally: Tally, used_thumbnails: bool) -> None:
    if tally.error:
        raise tally.error
    failed = list(tally.failed.values())
    if failed:
        remedy = "" if used_thumbnails else ", or add --use-thumbnails"
        raise Conflict(
            f"The collection keeps its model, because {len(failed)} originals cannot be read. "
            f"{failed[0].error} Then repeat the reindex{remedy}."
        )
