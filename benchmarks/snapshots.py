"""Accuracy, confidence, time and disk on the snapshot test, over HTTP."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, row
from benchmarks.harness.processes import serving, ticnn
from benchmarks.snapshot_test import SETS, ask, first_places, snapshots, sources

THRESHOLDS = (0.5, 0.9, 0.99)


def scores(server, data):
    times = {False: [], True: []}
    for name in SETS:
        paths = snapshots(data, name)
        for rerank in (True, False):
            results, took = ask(server, paths, rerank=rerank)
            times[rerank] += took
            right = first_places(paths, results)
            row(name, "rerank" if rerank else "plain", f"first place {right.mean():.1%}")
            if rerank:
                confidences = np.array([found[0]["confidence"] for found in results])
                for threshold in THRESHOLDS:
                    kept = confidences >= threshold
                    correct = right[kept].sum() / max(kept.sum(), 1)
                    row(name, threshold, f"answered {kept.mean():.1%}", f"right {correct:.1%}")
    plain = np.median(times[False])
    reranked = np.median(times[True])
    row("Median", f"{reranked:.1f} ms", f"plain {plain:.1f} ms", f"{reranked / plain:.1f} times")
    row("First rerank", f"{times[True][0]:.0f} ms", f"p90 {np.percentile(times[True], 90):.0f} ms")


def absent(server, data):
    """Every other object is taken out, and then searched for."""
    taken = {}
    names = []
    for name in SETS:
        objects = sorted((data / name / "catalogue").glob("*.jpg"))[::2]
        taken[name] = [
            p for p in snapshots(data, name) if p.parent.name in {o.stem for o in objects}
        ]
        names += [f"{source}/{o.name}" for o in objects for source in ("catalogue", "catalogue-2")]
    views = [p for p in sorted((data / "ukbench").glob("*.jpg")) if int(p.stem[-5:]) // 4 % 2]
    taken["ukbench"] = views[::2]
    for name in names + [f"ukbench/{path.name}" for path in views]:
        for image in server.get("/v1/images", params={"name": name}).json()["images"]:
            server.delete(f"/v1/images/{image['id']}").raise_for_status()
    for name, paths in taken.items():
        firsts = [found[0] for found in ask(server, paths, rerank=True)[0]]
        confidences = np.array([first["confidence"] for first in firsts])
        shares = [
            f"{threshold}: {(confidences >= threshold).mean():.1%}" for threshold in THRESHOLDS
        ]
        row(name, f"{len(paths)} absent queries answered", *shares)
        for path, first in zip(paths, firsts, strict=True):
            if first["confidence"] >= 0.9 and name != "groceries":
                row("To look at", path.relative_to(data), first["name"])


def disk(directory):
    with closing(sqlite3.connect(directory / "collection.sqlite3")) as db:
        (images,) = db.execute("SELECT count(*) FROM keypoints").fetchone()
        (stored,) = db.execute(
            "SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'keypoint%'"
        ).fetchone()
    lists = sum(path.stat().st_size for path in directory.glob("cache/local/*"))
    row(
        f"{images} images",
        f"{stored / images / 1000:.1f} kB stored",
        f"{lists / images / 1000:.1f} kB of lists",
    )


def main():
    more = {"nargs": "+", "type": Path, "default": [], "help": "folders of further distractors"}
    given = arguments(__doc__, more=more)
    with TemporaryDirectory() as scratch:
        ticnn("index", *sources(given.data), collection=scratch)
        for folder in given.more:
            ticnn("index", folder, collection=scratch)
        disk(Path(scratch))
        with serving(scratch) as server:
            scores(server, given.data)
            absent(server, given.data)


if __name__ == "__main__":
    main()
