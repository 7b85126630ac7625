"""Hundreds of tests use the same few drawings and models, so pure work on those is done once.

The real code makes every value. Only a call that repeats an earlier one's input is spared.
"""

import math
from copy import copy
from functools import cache, lru_cache
from hashlib import sha256

from fastapi import routing

from indexer.search.verify import query_picture
from model.features import stored
from model.runtime import onnx_runtime, onnx_session

LARGEST_GRAPH = 16 << 20  # the shipped models' and the tests' own; a larger one is not kept
LARGEST_QUERY = 320 * 240  # pixels, as in a drawing; larger queries are seldom repeated


def _features(extract, most_pixels=math.inf):
    made = {}

    def cached(pixels, size, view):
        if math.prod(pixels.shape[:2]) > most_pixels:
            return extract(pixels, size, view)
        key = sha256(pixels.tobytes()).digest(), pixels.shape, size, view
        if key not in made:
            made[key] = extract(pixels, size, view)
        return made[key]

    return cached


def _graphs(build_graph):
    made = {}

    def cached(checkpoint):
        key = sha256(checkpoint.to_bytes()).digest()
        graph = made.get(key) or build_graph(checkpoint)
        if len(graph) <= LARGEST_GRAPH:
            made[key] = graph
        return graph

    return cached


def _sessions(open_session):
    kept = lru_cache(maxsize=8)(open_session)

    def cached(graph, threads):
        opener = kept if len(graph) <= LARGEST_GRAPH else open_session
        return opener(graph, threads)

    return cached


def _answer_fields(create_field):
    """FastAPI builds a validator of each route's answer for every application anew."""
    kept = cache(create_field)

    def cached(name, type_, mode):
        field = copy(kept("", type_, mode=mode))
        field.name = name
        return field

    return cached


def install(patch):
    patch.setattr(routing, "create_model_field", _answer_fields(routing.create_model_field))
    patch.setattr(stored, "extract", _features(stored.extract))
    patch.setattr(query_picture, "extract", _features(query_picture.extract, LARGEST_QUERY))
    patch.setattr(onnx_runtime, "build_graph", _graphs(onnx_runtime.build_graph))
    patch.setattr(onnx_session, "open_session", _sessions(onnx_session.open_session))
