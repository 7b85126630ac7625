"""False matches and misses by threshold. Half of the UK-Bench objects are left out."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, row
from indexer.collection import Collection
from indexer.execution.threads import in_parallel
from indexer.search.options import SearchOptions


def main():
    data = arguments(__doc__).data
    paths = sorted((data / "ukbench").glob("*.jpg"))
    groups = [paths[start : start + 4] for start in range(0, len(paths), 4)]
    with TemporaryDirectory() as scratch, Collection(scratch) as collection:
        collection.index(
            [data / "mirflickr", *(path for group in groups[::2] for path in group[1:])]
        )

        def ask(group):
            hits = collection.search(group[0].read_bytes(), SearchOptions(20, rerank=True))
            own = {path.name for path in group}
            return [
                (
                    hit.score,
                    bool(hit.match and hit.match.verified),
                    Path(hit.image.name).name in own,
                )
                for hit in hits
            ]

        present, absent = (list(in_parallel(ask, half)) for half in (groups[::2], groups[1::2]))
    for verified_only, floors in (
        (False, (0.90, 0.92, 0.93, 0.94, 0.95, 0.96)),
        (True, (0, 0.90, 0.92)),
    ):
        for floor in floors:

            def passing(hits, floor=floor, verified_only=verified_only):
                return [
                    right for score, ok, right in hits if score >= floor and ok >= verified_only
                ]

            false = np.mean([bool(passing(hits)) for hits in absent])
            missed = np.mean([not any(passing(hits)) for hits in present])
            row(floor or "none", "yes" if verified_only else "no", f"{false:.1%}", f"{missed:.1%}")


if __name__ == "__main__":
    main()
