"""Drawn packs and covers as files, which the default model is trained on beside photos."""

from pathlib import Path

from numpy.random import default_rng

from indexer.execution.threads import in_parallel
from model.training.batches import RUN
from ticnn.types.progress import Progress, Reporter
from tools.fitting.artwork import Photos, front_of
from tools.fitting.camera import encoded, resized

TWIN_SHARE = 0.6  # of the runs, whose members are one brand's near twins
COVER_SHARE = 0.45
PHOTOS_EACH = 8


def write_packs(paths: list[Path], folder: Path, count: int, seed: int, report: Reporter) -> None:
    """Files that follow each other belong together, in runs as training takes them."""
    folder.mkdir(parents=True, exist_ok=True)

    def write_run(run: int) -> None:
        rng = default_rng([seed, run])
        are_twins = rng.random() < TWIN_SHARE
        is_flat = rng.random() < COVER_SHARE
        for variant in range(RUN):
            if variant == 0 or not are_twins:
                brand = int(rng.integers(1 << 30))
                photos = Photos([paths[n] for n in rng.integers(len(paths), size=PHOTOS_EACH)])
            front = resized(front_of(photos, brand, variant, flat=is_flat), 0.6)
            (folder / f"{run:06}-{variant}.jpg").write_bytes(encoded(front))

    runs = count // RUN
    for done, _ in enumerate(in_parallel(write_run, range(runs)), start=1):
        report(Progress("drawing", done, runs))
