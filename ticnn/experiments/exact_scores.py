"""UK-Bench scores by exact search, with distractors streamed past the queries and not kept."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from indexer.evaluation.truth import EXPECTED, ground_truth
from indexer.execution.threads import chunks, in_parallel
from indexer.sources import ARCHIVE_ENDING, Entry, open_source, printable
from model.descriptor import Descriptors
from model.imaging import Decoder, Picture
from ticnn.experiments.study import Cell
from ticnn.types.errors import InvalidInput, TicnnError
from ticnn.types.limits import Limits

log = logging.getLogger(__name__)

BATCH = 32
Describe = Callable[[Sequence[Picture]], Descriptors]


def find_set(data: Path, *names: str) -> list[Path]:
    """The first of these in `data`: a folder of photos, an archive, or a folder of archives."""
    for path in (data / f"{name}{ending}" for name in names for ending in ("", ".zip")):
        if path.exists():
            inside = sorted(path.iterdir()) if path.is_dir() else []
            return [file for file in inside if ARCHIVE_ENDING.search(file.name)] or [path]
    return []


def _entries(paths: Sequence[Path]) -> Iterator[Entry]:
    for path in paths:
        with open_source(path) as source:
            yield from source.entries(lambda at, why: log.warning("%s: %s", printable(at), why))


class Benchmark:
    """The first `groups` groups of UK-Bench, and up to `most_distractors` other photos."""

    def __init__(
        self,
        ukbench: Sequence[Path],
        distractors: Sequence[Path],
        groups: int | None,
        most_distractors: int | None,
    ) -> None:
        self._ukbench = ukbench
        self._distractors = distractors
        files = [(printable(entry.path), entry.size) for entry in _entries(ukbench)]
        truth = ground_truth("ukbench", enumerate(name for name, _ in files))
        wanted_groups = set(sorted(set(truth.groups.values()), key=int)[:groups])
        self._queries = {
            i: truth.groups[i] for i in sorted(truth.queries) if truth.groups[i] in wanted_groups
        }
        if not self._queries:
            raise InvalidInput(
                f"No UK-Bench photos were found. Give --data a folder `ukbench` with "
                f"{EXPECTED['ukbench']}, or with their archive."
            )
        self.groups = list(self._queries.values())  # of each query
        self.distractors = 0
        digest = hashlib.sha256(ascii([files[i] for i in self._queries]).encode())
        for entry in islice(_entries(distractors), most_distractors):
            digest.update(ascii([entry.path, entry.size]).encode())
            self.distractors += 1
        self.digest = digest.hexdigest()

    def scores(self, describe: Describe, side: int, cell: Cell) -> dict[str, list[int]]:
        """Each query's NS-score, `alone` and among the `distractors`."""
        total = len(self.groups) + self.distractors
        state = cell.interrupted()
        if not state:
            blocks = []
            wanted = (e for i, e in enumerate(_entries(self._ukbench)) if i in self._queries)
            for pictures in _pictures(wanted, side, skip=False):
                blocks.append(torch.from_numpy(describe(pictures)))
                cell.advance(sum(map(len, blocks)), total)
            # The cosines of each query's four nearest distractors so far.
            rivals = torch.full((len(self.groups), 4), -torch.inf)
            state = {"queries": torch.cat(blocks), "rivals": rivals, "done": 0}
        rest = islice(_entries(self._distractors), state["done"], self.distractors)
        for pictures in _pictures(rest, side, skip=True):
            if pictures:
                cosines = state["queries"] @ torch.from_numpy(describe(pictures)).T
                state["rivals"] = torch.cat([state["rivals"], cosines], dim=1).topk(4).values
            state["done"] = min(state["done"] + BATCH, self.distractors)
            cell.advance(len(self.groups) + state["done"], total, state.copy)
        return ns_scores(state["queries"], self.groups, state["rivals"])


def ns_scores(queries: Tensor, groups: Sequence[str], rivals: Tensor) -> dict[str, list[int]]:
    """`rivals` (N, 4) are the cosines of each query's nearest distractors, which win ties."""
    numbers = torch.from_numpy(np.unique(groups, return_inverse=True)[1])
    cosines, nearest = (queries @ queries.T).topk(4)
    right = numbers[nearest] == numbers[:, None]
    # Each of the four nearest photos moves down by the distractors that score at least as high.
    places = torch.arange(4) + (rivals[:, None, :] >= cosines[:, :, None]).sum(dim=2)
    return {"alone": right.sum(1).tolist(), "distractors": (right & (places < 4)).sum(1).tolist()}


@dataclass(frozen=True)
class _File:
    name: str
    data: bytes


def _pictures(entries: Iterator[Entry], side: int, *, skip: bool) -> Iterator[list[Picture]]:
    """`BATCH` files at a time. An unreadable one is left out with `skip`, and else an error."""
    decoder = Decoder()
    limits = Limits()

    def report(name: str, error: TicnnError) -> None:
        if not skip:
            raise InvalidInput(f"{name}: {error}") from error
        log.warning("Skipped %s: %s", name, error)

    def read(entry: Entry) -> _File | None:
        try:
            return _File(printable(entry.path), entry.load(limits))
        except TicnnError as error:
            report(printable(entry.path), error)
            return None

    def decode(file: _File) -> Picture | None:
        try:
            return decoder.decode(file.data, side)
        except TicnnError as error:
            report(file.name, error)
            return None

    for files in chunks(map(read, entries), BATCH):
        pictures = in_parallel(decode, [file for file in files if file])
        yield [picture for picture in pictures if picture]
