"""Answering a query, for the API and the command line alike."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from indexer.collection import Collection
from indexer.search.types import Hit
from model.imaging import Box
from service.schemas import Answer, Detections, NamedAnswer
from ticnn.types.errors import BadImage, SourceError, TooLarge
from ticnn.types.search_options import SearchOptions

EMPTY = "The collection is empty. Add pictures with `ticnn index FOLDER` or POST /v1/images."


def answer(collection: Collection, data: bytes, options: SearchOptions, box: Box | None) -> Answer:
    return _answer(collection, options, partial(collection.search, data, box=box))


def similar_answer(
    collection: Collection, image_id: int, options: SearchOptions, box: Box | None
) -> Answer:
    return _answer(collection, options, partial(collection.similar, image_id, box=box))


def text_answer(collection: Collection, text: str, options: SearchOptions) -> Answer:
    return _answer(
        collection, replace(options, rerank=False), partial(collection.search_text, text)
    )


def vector_answer(collection: Collection, vector: list[float], options: SearchOptions) -> Answer:
    return _answer(
        collection, replace(options, rerank=False), partial(collection.search_vector, vector)
    )


def _answer(
    collection: Collection, options: SearchOptions, search: Callable[..., list[Hit]]
) -> Answer:
    started = time.perf_counter()
    warnings: list[str] = []
    hits = search(options, warn=warnings.append)
    warnings += _misreadings(collection, options, found=bool(hits))
    return Answer.of(hits, started, warning=" ".join(warnings) or None)


def detections(collection: Collection, data: bytes, options: SearchOptions) -> Detections:
    started = time.perf_counter()
    warnings: list[str] = []
    found = collection.detect(data, options, warn=warnings.append)
    warnings += _misreadings(collection, options, found=bool(found))
    return Detections.of(found, started, " ".join(warnings))


def named_answer(name: str, ask: Callable[[], Answer]) -> NamedAnswer:
    """One of a batch, where a bad file must not fail the others."""
    started = time.perf_counter()
    try:
        given = ask()
    except (BadImage, TooLarge, SourceError) as error:
        return NamedAnswer.of([], started, query=name, error=str(error))
    return NamedAnswer(query=name, **{key: getattr(given, key) for key in given.model_fields_set})


def _misreadings(collection: Collection, options: SearchOptions, *, found: bool) -> list[str]:
    """Why an answer may not mean what it seems to."""
    if not found and not collection.count():
        return [EMPTY]
    return collection.filter_warnings(options.filter, options.group_by, found=found)
