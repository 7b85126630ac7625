"""Finding every object of the collection that one picture shows."""

from collections.abc import Callable
from dataclasses import replace

from indexer.search.detect.places import detect
from indexer.search.detect.types import Detection
from indexer.search.loaded_models import ModelParts
from indexer.search.votes.loader import LocalIndexLoader
from indexer.store.store import Store
from model.imaging import Decoder
from model.runtime.blas import single_threaded
from ticnn.types.search_options import SearchOptions

DETECTED = 0.5  # the confidence that `detect` asks for unless told otherwise


def detect_objects(
    store: Store,
    local_index: LocalIndexLoader,
    decoder: Decoder,
    parts: ModelParts,
    data: bytes,
    options: SearchOptions,
    warn: Callable[[str], None],
) -> list[Detection]:
    """Each object that the picture shows, once, with its best hits."""
    query = parts.queries.of_file(data)
    if query.warning:
        warn(query.warning)
    if options.min_confidence is None:
        options = replace(options, min_confidence=DETECTED)
    searcher = parts.searcher
    shown = searcher.shown(options)
    with searcher.stages("rerank"), single_threaded():
        alone = replace(query, for_model=None)
        findings = searcher.examiner(alone, shown).examine_for_objects(alone)
        return detect(query, findings, searcher.neighbours, shown)
