"""Makes one of the files that ticnn ships with, or the default model's drawn packs."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from indexer.engine import Engine
from indexer.search.score import confidence
from indexer.sources import Folder
from model.features import quantiser, siglip_statistics
from model.runtime.blas import single_threaded
from ticnn.types.errors import InvalidInput, TicnnError
from ticnn.types.job_options import JobOptions
from ticnn.types.progress import Progress
from tools.fitting.artwork import Photos
from tools.fitting.examples import SOURCE, Example, copy_real_set, examples_from, write_families
from tools.fitting.packs import write_packs
from tools.fitting.quantiser import fit_quantiser
from tools.fitting.score import fit_score
from tools.fitting.siglip import fit_statistics
from tools.fitting.validation import cross_validate

COUNTS = {"quantiser": 5000, "siglip": 800, "score": 288, "packs": 9000}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m tools.fitting", description=__doc__)
    parser.add_argument("file", choices=list(COUNTS))
    parser.add_argument("folders", nargs="+", type=Path, help="Any photos; some thousands.")
    parser.add_argument("--real", nargs="+", type=Path, default=[], help="Sets of real pairs.")
    parser.add_argument("--count", type=int, help="Snapshots, photos, families or packs to use.")
    parser.add_argument("--folds", type=int, default=4, help="Of the score's cross-validation.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="A folder. Default: the package's, or ./packs.")
    given = parser.parse_args(arguments)
    try:
        with single_threaded():
            _make(given)
    except TicnnError as error:
        sys.exit(f"Error: {error}")


def _make(given: argparse.Namespace) -> None:
    def target(shipped: Path) -> Path:
        return Path(given.out, shipped.name) if given.out else shipped

    count = given.count or COUNTS[given.file]
    paths = sorted(path for folder in given.folders for path in _pictures_in(folder))
    if not paths:
        raise InvalidInput("There are no pictures in those folders.")
    if given.out:
        given.out.mkdir(parents=True, exist_ok=True)
    if given.file == "packs":
        write_packs(paths, given.out or Path("packs"), count, given.seed, _report)
    elif given.file == "quantiser":
        fit_quantiser(Photos(paths), count, given.seed, _report).save(target(quantiser.FILE))
    elif given.file == "siglip":
        fit_statistics(paths, count, given.seed, _report).save(target(siglip_statistics.FILE))
    else:
        examples = _examples(paths, given.real, count, given.seed)
        for light, file in (True, confidence.LIGHT_FILE), (False, confidence.FULL_FILE):
            print(
                file.name, *cross_validate(examples, given.folds, given.seed, light=light), sep="\n"
            )
            fit_score(examples, given.seed, light=light).save(target(file))


def _pictures_in(folder: Path) -> list[Path]:
    return [folder / entry.path.decode() for entry in Folder(folder).entries(lambda *_: None)]


def _examples(paths: list[Path], real: list[Path], families: int, seed: int) -> list[Example]:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        questions = write_families(paths, scratch, families, seed, _report)
        for folder in real:
            questions += copy_real_set(folder, scratch)
        with Engine(scratch / "collection") as collection:
            collection.index([scratch / SOURCE], JobOptions(light=False), _report)
            return examples_from(collection, questions, _report)


def _report(progress: Progress) -> None:
    if progress.done % 100 == 0:
        print(f"{progress.stage}: {progress.done}/{progress.total or '?'}", file=sys.stderr)


if __name__ == "__main__":
    main()
