"""Running stages in this process. It commits as it goes, so a run that stops loses little."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from indexer.execution.threads import chunks, timed_chunks
from indexer.ingest.runners.worker import STAGE_FAULTS, Outcome, Worker
from indexer.ingest.stages.stage import Stage
from indexer.records import Ids, Image
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.imaging import Decoder
from ticnn.types.errors import TicnnError
from ticnn.types.job_result import JobResult
from ticnn.types.limits import Limits
from ticnn.types.progress import Progress, Reporter

COMMIT_IMAGES = 1024
COMMIT_SECONDS = 0.5

Outcomes = Generator[Outcome, None, None]


@dataclass(eq=False)
class Tally:
    """How one stage fares in a run."""

    stage: Stage[Any]
    select: Callable[[Ids], Ids] = lambda ids: ids  # which of the images that lack it to try
    done: "array[int]" = field(default_factory=lambda: array("q"))
    failed: dict[int, Outcome] = field(default_factory=dict)  # by image
    from_thumbnails: list[Outcome] = field(default_factory=list)
    error: TicnnError | None = None  # why it stopped: its model is gone, or cannot run

    def __len__(self) -> int:
        return len(self.done) + len(self.failed)


@dataclass
class LocalRunner:
    store: Store
    originals: Originals
    decoder: Decoder
    limits: Limits
    result: JobResult
    report: Reporter
    _leader: Tally = field(init=False)  # the stage with the most to do, which the reports count
    _total: int = field(init=False)

    def run(self, tallies: Sequence[Tally], among: Ids | None = None) -> None:
        """Until no image lacks a stage but those that failed. Images added meanwhile count too."""
        is_first_round = True
        groups: list[list[int]] = []
        while True:
            due = {tally: self._due(tally, among) for tally in tallies if tally.error is None}
            due = {tally: ids for tally, ids in due.items() if len(ids)}
            if not due:
                return
            self._leader = max(due, key=lambda tally: len(due[tally]))
            self._total = len(self._leader) + len(due[self._leader])
            self._advance()
            if among is None and is_first_round:
                groups = _identical_groups(self.store)
                due = {tally: self._share(tally, groups, ids) for tally, ids in due.items()}
            for together, ids in _by_combination(due):
                self._compute(together, ids, is_first_round=is_first_round)
            for tally in due if groups else ():
                left = [*self._due(tally, among).tolist(), *tally.failed]
                self._share(tally, groups, np.array(left, np.int64))
            is_first_round = False

    def _outcomes(self, stages: list[Stage[Any]], ids: Ids, *, is_first_round: bool) -> Outcomes:
        worker = Worker(stages, self.decoder, self.limits, stand_in=self._thumbnail)
        with closing(self.originals.each(ids)) as originals:
            yield from worker.outcomes(originals)

    def _due(self, tally: Tally, among: Ids | None) -> Ids:
        tally.failed = {each.image.id: each for each, _ in self._current([*tally.failed.values()])}
        tried = np.array([*tally.done, *tally.failed], np.int64)
        return tally.select(np.setdiff1d(tally.stage.lacking(self.store, among), tried))

    def _compute(self, tallies: list[Tally], ids: Ids, *, is_first_round: bool) -> None:
        """A stage that breaks ends the pass, and the next round goes on without it."""
        if any(tally.error for tally in tallies):
            return
        stages = [tally.stage for tally in tallies]
        size = 1 if any(stage.streams for stage in stages) else COMMIT_IMAGES
        with closing(self._outcomes(stages, ids, is_first_round=is_first_round)) as outcomes:
            for batch in timed_chunks(outcomes, size, COMMIT_SECONDS):
                for number, tally in enumerate(tallies):
                    self._commit(tally, [each for each in batch if each.stage == number])
                self._advance()
                if any(tally.error for tally in tallies):
                    return

    def _commit(self, tally: Tally, outcomes: list[Outcome]) -> None:
        has_news = any(each.made for each in outcomes)
        try:
            with self.store.transaction() if has_news else self.store.snapshot():
                current = self._current(outcomes)
                made = [(image, made) for each, image in current for made in each.made]
                if made:
                    tally.stage.save(self.store, made, self.result)
        except STAGE_FAULTS as error:
            tally.error = error
            return
        for each, image in current:
            if isinstance(each.error, STAGE_FAULTS):
                tally.error = each.error
            elif each.error and not each.made:
                tally.failed[image.id] = each
            elif each.is_last:
                tally.done.append(image.id)
                tally.failed.pop(image.id, None)
                tally.from_thumbnails += [each] if each.error else []

    def _current(self, outcomes: list[Outcome]) -> list[tuple[Outcome, Image]]:
        """Each with its image as it is now. One that has changed meanwhile comes round again."""
        images = self.store.images.many(each.image.id for each in outcomes) if outcomes else {}
        pairs = [(each, images[each.image.id]) for each in outcomes if each.image.id in images]
        return [
            (each, now)
            for each, now in pairs
            if now.sha256 == each.image.sha256
            and (not each.error or now.origin == each.image.origin)
        ]

    def _share(self, tally: Tally, groups: list[list[int]], due: Ids) -> Ids:
        """Give images what identical ones have. Returns those to compute: one of each group."""
        if not groups or tally.error or tally.stage.streams:
            return due
        members = np.array([image_id for group in groups for image_id in group], np.int64)
        wanted = set(np.intersect1d(members, due).tolist())
        lacking = set(tally.stage.lacking(self.store, members).tolist())
        copies: dict[int, int] = {}  # by each image that is spared, the one that it copies
        for group in groups:
            takers = [image_id for image_id in group if image_id in wanted]
            donors = [image_id for image_id in group if image_id not in lacking] + takers
            copies |= {taker: donors[0] for taker in takers if taker != donors[0]}
        ready = [pair for pair in copies.items() if pair[1] not in lacking]
        for pairs in chunks(ready, COMMIT_IMAGES):
            with self.store.snapshot():
                images = self.store.images.many(each for pair in pairs for each in pair)
                made = tally.stage.stored(self.store, np.array([pair[1] for pair in pairs]))
            outcomes = [
                Outcome(0, images[copy], [made[donor]])
                for copy, donor in pairs
                if donor in made and copy in images and images[copy].sha256 == images[donor].sha256
            ]
            self._commit(tally, outcomes)
            self._advance()
        return np.setdiff1d(due, list(copies))

    def _thumbnail(self, stage: Stage[Any], image: Image) -> bytes | None:
        takes_it = stage.takes_thumbnail(self.store, image)
        return self.store.images.blob("thumbnails", image.id) if takes_it else None

    def _advance(self) -> None:
        done = min(len(self._leader), self._total)
        self.report(Progress(self._leader.stage.title, done, self._total))


def _identical_groups(store: Store) -> list[list[int]]:
    groups: dict[int, list[int]] = defaultdict(list)
    for first, other in store.images.identical_pairs():
        groups[first].append(other)
    return [[first, *sorted(others)] for first, others in groups.items()]


def _by_combination(due: dict[Tally, Ids]) -> Iterator[tuple[list[Tally], Ids]]:
    """The images, grouped by which of the stages they need."""
    ids = reduce(np.union1d, due.values()).astype(np.int64)
    codes = sum(np.isin(ids, own) << bit for bit, own in enumerate(due.values()))
    for code in np.unique(codes).tolist():
        yield [tally for bit, tally in enumerate(due) if code >> bit & 1], ids[codes == code]
