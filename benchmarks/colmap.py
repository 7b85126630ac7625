"""The snapshot test beside COLMAP's vocabulary tree with spatial verification. Needs `colmap`.

Both sides use every core and include extraction. COLMAP's times are its own, for each image that
it indexes or queries, so they leave out its start and the loading of its tree. Its queries are
extracted as one batch, which also favours it.
"""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, row, timed
from benchmarks.harness.processes import serving, ticnn
from benchmarks.snapshot_test import FOLDERS, SETS, ask, first_places, snapshots

EXTRACTION = {"use_gpu": 0, "max_image_size": 480, "max_num_features": 600}
WORDS = 16_384
VERIFIED = 20


def colmap(command, **options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    return subprocess.run(
        ["colmap", command, *flags], capture_output=True, text=True, check=True
    ).stdout


def extract(data, paths, listing, database):
    """Seconds. `listing` gets the names, for COLMAP's other commands."""
    listing.write_text("".join(f"{path.relative_to(data)}\n" for path in paths))
    options = {f"SiftExtraction.{name}": value for name, value in EXTRACTION.items()}
    options |= {"database_path": database, "image_path": data, "image_list_path": listing}
    return timed(colmap, "feature_extractor", **options)[0]


def train_tree(data, tree):
    with TemporaryDirectory() as scratch:
        database = Path(scratch, "training.db")
        extract(data, sorted(data.glob("caltech101/*/*.jpg"))[::5], Path(scratch, "list"), database)
        colmap(
            "vocab_tree_builder",
            database_path=database,
            vocab_tree_path=tree,
            num_visual_words=WORDS,
        )


def theirs(data, tree, stored, queries, scratch):
    """Images indexed a second, and each query's milliseconds and results."""
    database = scratch / "features.db"
    indexing = extract(data, stored, scratch / "stored", database)
    extraction = extract(data, queries, scratch / "queries", database) / len(queries)
    log = colmap(
        "vocab_tree_retriever",
        database_path=database,
        vocab_tree_path=tree,
        database_image_list_path=scratch / "stored",
        query_image_list_path=scratch / "queries",
        num_images=VERIFIED,
        num_images_after_verification=VERIFIED,
    )
    indexing += sum(map(float, re.findall(r"Indexing image .* in ([\d.]+)s", log)))
    answers = re.findall(
        r"Querying for image (\S+) .* in ([\d.]+)s\n(?: .*image_name=([^,]+),)?", log
    )
    assert len(answers) == len(queries), log[-2000:]
    times = {data / query: 1000 * (extraction + float(seconds)) for query, seconds, _ in answers}
    firsts = {data / query: [{"name": first}] for query, _, first in answers}
    return len(stored) / indexing, [times[q] for q in queries], [firsts[q] for q in queries]


def ours(data, stored, queries, scratch):
    for path in stored:
        link = scratch / "photos" / path.relative_to(data)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    seconds, _ = timed(ticnn, "index", scratch / "photos", collection=scratch / "collection")
    with serving(scratch / "collection") as server:
        results, times = ask(server, queries, rerank=True)
    return len(stored) / seconds, times, results


def main():
    given = arguments(
        __doc__,
        tree={"type": Path, "help": "keep COLMAP's vocabulary tree here"},
        distractors={"type": int, "default": 1000, "help": "from each of the two sets"},
        every={"type": int, "default": 1, "help": "ask only every so many snapshots"},
    )
    if not shutil.which("colmap"):
        raise SystemExit("Install COLMAP first. Debian's package is `colmap`.")
    data = given.data.resolve()
    limit = max(given.distractors, 50)  # which keeps the catalogues whole
    stored = [path for folder in FOLDERS for path in sorted((data / folder).glob("*.jpg"))[:limit]]
    queries = [path for name in SETS for path in snapshots(data, name)[:: given.every]]
    with TemporaryDirectory() as scratch:
        tree = given.tree or Path(scratch, "tree.bin")
        if not tree.exists():
            train_tree(data, tree)
        sides = {
            "COLMAP": theirs(data, tree, stored, queries, Path(scratch)),
            "ticnn": ours(data, stored, queries, Path(scratch)),
        }
    for side, (rate, times, results) in sides.items():
        right = first_places(queries, results)
        row(side, f"{rate:.1f} images/s")
        for name in SETS:
            own = [name in path.parts for path in queries]
            median = np.median(np.array(times)[own])
            row(side, name, f"first {right[own].mean():.1%}", f"median {median:.0f} ms")


if __name__ == "__main__":
    main()
