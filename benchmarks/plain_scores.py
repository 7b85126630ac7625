"""A model's plain scores on the four test sets, by exact search in NumPy."""

import numpy as np

from benchmarks.snapshot_test import FOLDERS, SETS, shows, snapshots
from indexer.evaluation.metrics import average_precision
from indexer.execution.threads import chunks, in_parallel
from model.embedder import Embedder
from model.imaging import Decoder
from model.runtime import Compute

COLUMNS = (*SETS, "NS-score", "Holidays mAP")


def embedder(model):
    loaded = Embedder(lambda: model, Compute())
    decoder = Decoder()

    def embed_some(paths):
        pictures = (decoder.decode(path.read_bytes(), model.decode_side) for path in paths)
        return loaded.embed_bulk([loaded.prepare(each, model.input_size) for each in pictures])

    return lambda paths: np.concatenate(list(in_parallel(embed_some, chunks(paths, 16))))


def plain_scores(model, data):
    """In the order of `COLUMNS`."""
    embed = embedder(model)
    stored = [path for folder in FOLDERS for path in sorted((data / folder).glob("*.jpg"))]
    descriptors = embed(stored)
    scores = []
    for name in SETS:
        queries = snapshots(data, name)
        nearest = (embed(queries) @ descriptors.T).argmax(axis=1)
        pairs = zip(queries, nearest, strict=True)
        scores.append(np.mean([shows(query, str(stored[row])) for query, row in pairs]))

    searched = descriptors[[path.parent.name != "catalogue" for path in stored]]
    rows = np.arange(sum(path.parent.name == "ukbench" for path in stored))
    best = np.argsort(-searched[rows] @ searched.T, axis=1)[:, :4]
    scores.append((best // 4 == rows[:, None] // 4).sum(axis=1).mean())
    return [*scores, holidays_map(model, data)]


def holidays_map(model, data):
    paths = sorted((data / "holidays").glob("*.jpg"))
    descriptors = embedder(model)(paths)
    groups = np.array([path.name[:4] for path in paths])
    precisions = []
    for row, path in enumerate(paths):
        order = np.argsort(-descriptors @ descriptors[row])
        relevant = groups[order[order != row]] == groups[row]
        if path.stem.endswith("00") and relevant.any():
            precisions.append(average_precision(relevant.tolist(), relevant.sum(), trapezoid=True))
    return np.mean(precisions)
