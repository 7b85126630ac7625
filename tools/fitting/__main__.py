"""Makes the quantiser or the score that rerank ships with, or the default model's drawn packs."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from indexer.collection import Collection
from indexer.search.score import confidence
from indexer.search.score.confidence import ScoreModel
from indexer.sources import Folder
from model.features import quantiser
from model.runtime.blas import single_threaded
from ticnn.types.errors import InvalidInput, TicnnError
from ticnn.types.progress import Progress
from tools.fitting.artwork import Photos
from tools.fitting.cases import SAME_THING
from tools.fitting.examples import SOURCE, Example, examples_from, write_families
from tools.fitting.packs import write_packs
from tools.fitting.quantiser import fit_quantiser
from tools.fitting.score import fit_score

COUNTS = {"quantiser": 5000, "score": 450, "packs": 9000}
HELD_OUT = 6  # one family in this many is kept out of a first fit, to report on


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.fitting", description=__doc__)
    parser.add_argument("file", choices=list(COUNTS))
    parser.add_argument("folders", nargs="+", type=Path, help="Any photos; some thousands.")
    parser.add_argument("--count", type=int, help="Snapshots, families or packs to make.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="Default: the package's file, or ./packs.")
    given = parser.parse_args()
    count = given.count or COUNTS[given.file]
    try:
        paths = sorted(path for folder in given.folders for path in _pictures_in(folder))
        if not paths:
            raise InvalidInput("There are no pictures in those folders.")
        with single_threaded():
            if given.file == "quantiser":
                fitted = fit_quantiser(Photos(paths), count, given.seed, _report)
                fitted.save(given.out or quantiser.FILE)
            elif given.file == "packs":
                write_packs(paths, given.out or Path("packs"), count, given.seed, _report)
            else:
                _score(paths, count, given.seed).save(given.out or confidence.FILE)
    except TicnnError as error:
        sys.exit(f"Error: {error}")


def _pictures_in(folder: Path) -> list[Path]:
    return [folder / entry.path.decode() for entry in Folder(folder).entries(lambda *_: None)]


def _score(paths: list[Path], families: int, seed: int) -> ScoreModel:
    with TemporaryDirectory() as scratch:
        queries = write_families(paths, Path(scratch), families, seed, _report)
        with Collection(Path(scratch, "collection")) as collection:
            collection.index([Path(scratch, SOURCE)], report=_report)
            examples = examples_from(collection, queries, _report)
    held_out = [example for example in examples if _is_held_out(example)]
    trial = fit_score([example for example in examples if not _is_held_out(example)], seed)
    _print_scores(trial, held_out)
    return fit_score(examples, seed)


def _is_held_out(example: Example) -> bool:
    return int(example.family.rpartition("-")[2]) % HELD_OUT == 0


def _print_scores(model: ScoreModel, examples: list[Example]) -> None:
    """These are made pictures, so the figures say nothing about real snapshots."""
    firsts = defaultdict(list)
    for example in examples:
        if example.grades.max() >= SAME_THING:
            first = example.grades[model.of_rows(example.evidence).argmax()]
            firsts[example.family.rpartition("-")[0]].append(first >= SAME_THING)
    for kind, rights in sorted(firsts.items()):
        print(f"{kind}: right first in {fmean(rights):.0%} of {len(rights)} held-out queries")


def _report(progress: Progress) -> None:
    if progress.done % 100 == 0:
        print(f"{progress.stage}: {progress.done}/{progress.total or '?'}", file=sys.stderr)


if __name__ == "__main__":
    main()
