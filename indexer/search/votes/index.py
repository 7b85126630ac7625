"""The index of local features: a cache of the store's `keypoints`, whichever process wrote them.

It is a chain of segments. The older ones are files, and the newest batches are held in memory
until `maintain` writes them. A small segment is rebuilt together with its successor once that is
as large, so there are few. The points of a deleted or replaced image stay until their segment is
rebuilt; they can only propose a candidate, which is then looked up in the store.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from indexer.records import Ids
from indexer.search.votes.segment import Segment, Span
from indexer.search.votes.voting import InvertedLists, Weights, vote
from indexer.store.keypoints import Keypoints
from model.features.local import LocalFeatures

log = logging.getLogger(__name__)

Check = Callable[[], None]

LARGEST_SEGMENT = 16_384  # images; building it takes about 500 MB
MOST_IN_MEMORY = 2048  # images that a search adds by itself; more are left to `maintain`
DEAD_SHARE = 0.25
COUNTING_SECONDS = 60


class LocalIndex:
    def __init__(self, table: Keypoints, folder: Path) -> None:
        self._table = table
        self._folder = folder
        self._lists = InvertedLists([])
        self._updating = threading.Lock()  # held briefly, and never during a write to disk
        self._maintaining = threading.Lock()
        self._is_loaded = False
        self._counted = time.monotonic()

    def vote(
        self, query: LocalFeatures, without: Sequence[int] = (), among: Ids | None = None
    ) -> tuple[Ids, Weights]:
        """The images that share features with `query`, best first. Some may have been deleted."""
        return vote(self.current(), query, without, among)

    def current(self) -> InvertedLists:
        """The lists, with every batch committed before this call.

        The exception is a long backlog that another thread or process is already working on.
        """
        last = self._table.last_batch()
        lists = self._lists
        if lists.last_batch < last:
            lists = self._catch_up(last, 2 * MOST_IN_MEMORY)
        if lists.last_batch < last and not self._maintaining.locked():
            self.maintain()
            lists = self._catch_up(last, LARGEST_SEGMENT)  # where no file could be written
        return lists

    def maintain(self, check: Check = lambda: None, *, unsaved: int = 0) -> None:
        """Write the batches that no file has, if they hold more than `unsaved` images.

        Searches go on meanwhile. `check` may raise to stop it.
        """
        with self._maintaining:
            self._adopt_files()
            saved = [segment for segment in self._lists.segments if segment.path]
            waiting = self._table.count(_end(saved), self._table.last_batch())
            # A server calls this every few seconds, too often to count the deleted images.
            is_due = unsaved == 0 or time.monotonic() > self._counted + COUNTING_SECONDS
            stale = self._stale(saved) if is_due else set()
            if stale or waiting > min(unsaved, MOST_IN_MEMORY):
                self._write_locked(saved, stale, check)

    def _stale(self, saved: list[Segment]) -> set[Span]:
        """The segments of which many images have been deleted or replaced."""
        self._counted = time.monotonic()
        return {
            segment.span
            for segment in saved
            if self._table.count(segment.span.after, segment.span.until)
            < (1 - DEAD_SHARE) * len(segment.ids)
        }

    def _catch_up(self, last: int, most: int) -> InvertedLists:
        """Add the batches up to `last` in memory, unless that would hold over `most` images."""
        if not self._is_loaded:
            self._adopt_files()
        with self._updating:
            segments = list(self._lists.segments)
            if self._lists.last_batch >= last:
                return self._lists
            in_memory = [segment for segment in segments if segment.path is None]
            added = self._table.count(self._lists.last_batch, last)
            if added + sum(len(segment.ids) for segment in in_memory) > most:
                return self._lists
            kept = segments[: len(segments) - _absorbed(in_memory, added)]
            newest = self._build(_end(kept), last)
            self._lists = InvertedLists([*kept, newest], self._lists)
            return self._lists

    def _adopt_files(self) -> None:
        """Use the longest chain of files on disk, which another process may have written."""
        opened = {segment.path: segment for segment in self._lists.segments}
        chain: list[Segment] = []
        # Of the files for one span, that with the fewest images is the newest.
        files = sorted(self._files(), key=lambda f: (f[0].after, -f[0].until, f[1]))
        for span, _, path in files:
            if span.after != _end(chain):
                continue
            if path in opened:
                chain.append(opened[path])
            elif self._table.stamp(span.until) == span.stamp:
                chain += _loaded(path)
        self._install(chain)
        self._is_loaded = True

    def _install(self, chain: list[Segment]) -> None:
        """Put `chain` first. The present segments stay as far as they continue it."""
        with self._updating:
            until = _end(chain)
            later = [segment for segment in self._lists.segments if segment.span.after >= until]
            segments = chain + later if later and later[0].span.after == until else chain
            if list(map(id, segments)) != list(map(id, self._lists.segments)):
                self._lists = InvertedLists(segments, self._lists)

    def _write_locked(self, saved: list[Segment], stale: set[Span], check: Check) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout), FileLock(self._folder / "writing.lock", timeout=0):
                self._write(saved, stale, check)
        except OSError as error:
            log.warning("Could not save the index of local features in %s: %s", self._folder, error)

    def _write(self, saved: list[Segment], stale: set[Span], check: Check) -> None:
        last = self._table.last_batch()
        added = self._table.count(_end(saved), last)
        chain = saved[: len(saved) - _absorbed(saved, added)]
        for place, segment in enumerate(chain):
            if segment.span in stale:
                check()
                chain[place] = self._save(segment.span.after, segment.span.until)
                self._install(chain + saved[len(chain) :])
        for until in self._ends(_end(chain), last):
            check()
            chain.append(self._save(_end(chain), until))
            self._install(list(chain))

        kept = {segment.path for segment in chain}
        for path in [*self._folder.glob("*.lists"), *self._folder.glob(".*.tmp")]:
            if path not in kept:
                with suppress(OSError):  # Windows keeps a file that another process has mapped
                    path.unlink()

    def _ends(self, after: int, last: int) -> list[int]:
        """The last batch of each segment that (after, last] is cut into."""
        batches = self._table.listing(after, last)[1]
        full = batches[LARGEST_SEGMENT - 1 :: LARGEST_SEGMENT]
        return [int(until) for until in np.union1d(full, [last]) if until > after]

    def _build(self, after: int, until: int) -> Segment:
        ids = self._table.listing(after, until)[0]
        rows = (row for page in self._table.pages(ids) for row in page.items())
        return Segment.build(Span(after, until, self._table.stamp(until) or 0), rows)

    def _save(self, after: int, until: int) -> Segment:
        segment = self._build(after, until)
        # The count gives a rebuilt segment a new name: Windows cannot replace a mapped file.
        name = f"{after}_{until}_{segment.span.stamp}_{len(segment.ids)}.lists"
        return segment.save(self._folder / name)

    def _files(self) -> Iterator[tuple[Span, int, Path]]:
        """Each with its span and its number of images."""
        for path in self._folder.glob("*.lists"):
            with suppress(ValueError):  # a name that is not ours
                after, until, stamp, images = map(int, path.stem.split("_"))
                yield Span(after, until, stamp), images, path


def _end(chain: list[Segment]) -> int:
    return chain[-1].span.until if chain else 0


def _absorbed(segments: list[Segment], added: int) -> int:
    """How many of the last segments to rebuild together with `added` new images."""
    count = 0
    for segment in reversed(segments):
        if len(segment.ids) > 2 * added or len(segment.ids) + added > LARGEST_SEGMENT:
            break
        added += len(segment.ids)
        count += 1
    return count


def _loaded(path: Path) -> list[Segment]:
    """The segment in a file, or none if that cannot be used."""
    try:
        return [Segment.load(path)]
    except FileNotFoundError:  # another process has just merged it
        return []
    except (OSError, ValueError) as error:
        log.warning("Rebuilding %s, because it cannot be used: %s", path, error)
        return []
