"""The evidence that real searches give in a made collection, with the right answers beside it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from indexer.collection import Collection
from indexer.execution.threads import chunks, in_parallel
from indexer.search.score.confidence import as_rows
from indexer.search.score.evidence import Values
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter
from ticnn.types.progress import Progress, Reporter
from ticnn.types.search_options import SearchOptions
from tools.fitting.artwork import Photos
from tools.fitting.camera import encoded
from tools.fitting.cases import OTHER, Family, Query, family_of

SOURCE = "stored"
RESULTS = 60
OWN_PHOTOS = 12  # of each family
DISTRACTORS = 3  # likewise
ALONE_SHARE = 0.15  # of the queries, which search only their family, as in a tiny collection


@dataclass(frozen=True)
class Example:
    """One query's results."""

    family: str
    evidence: Values  # (N, len(NAMES))
    grades: NDArray[np.int64]  # (N,)


def write_families(
    paths: list[Path], folder: Path, count: int, seed: int, report: Reporter
) -> list[tuple[str, Query]]:
    """Write the pictures to store under `folder`, and give each query with its family's name."""
    each = OWN_PHOTOS + DISTRACTORS
    if len(paths) < (each + 1) * count:
        raise InvalidInput(
            f"{count} families need {(each + 1) * count} photos, and there are {len(paths)}. "
            "Add photos, or lower --count."
        )
    # A photo that turned up in two families would be a right answer that counts as wrong.
    shuffled = [paths[number] for number in default_rng(seed).permutation(len(paths))]
    shares = list(chunks(shuffled[: each * count], each))
    common = Photos(shuffled[each * count :])

    def make(number: int) -> tuple[str, Family]:
        return family_of(Photos(shares[number][:OWN_PHOTOS]), common, seed, number)

    queries = []
    for number, (name, family) in enumerate(in_parallel(make, range(count))):
        others = Photos(shares[number][OWN_PHOTOS:])
        unrelated = {f"other-{n}.jpg": encoded(others.at(n)) for n in range(DISTRACTORS)}
        (folder / SOURCE / name).mkdir(parents=True)
        for file, data in (family.stored | unrelated).items():
            (folder / SOURCE / name / file).write_bytes(data)
        queries += [(name, query) for query in family.queries]
        report(Progress("making pictures", number + 1, count))
    return queries


def examples_from(
    collection: Collection, queries: list[tuple[str, Query]], report: Reporter
) -> list[Example]:
    examples = []
    found = in_parallel(
        lambda n: _example(collection, *queries[n], default_rng(n)), range(len(queries))
    )
    for example in found:
        examples.append(example)
        report(Progress("searching", len(examples), len(queries)))
    return [example for example in examples if len(example.grades)]


def _example(collection: Collection, family: str, query: Query, rng: Generator) -> Example:
    prefix = f"{SOURCE}/{family}/"
    keep = Filter(prefix=prefix if rng.random() < ALONE_SHARE else "")
    options = SearchOptions(RESULTS, filter=keep, rerank=True, exclude_self=True)
    itself = collection.named(prefix + query.stored_name) if query.stored_name else None
    hits = (
        collection.similar(itself.id, options) if itself else collection.search(query.data, options)
    )
    grades = [query.grades.get(hit.image.name.removeprefix(prefix), OTHER) for hit in hits]
    evidence = as_rows([hit.evidence for hit in hits if hit.evidence])
    return Example(family, evidence, np.array(grades, np.int64))
