"""Kinds of picture that mislead a search: shared backdrops, near twins, negatives and strips."""

import json

import pytest

from indexer.engine import Engine
from indexer.execution.threads import in_parallel

OTHERS = 20  # of a case's distractors


@pytest.fixture
def case(data, tmp_path):
    """Indexes a case. Gives the collection, and each query's file with its answer or None."""
    with Engine(tmp_path) as collection:

        def load(name):
            folder = data / "cases" / name
            truth = json.loads((folder / "truth.json").read_text())
            others = [data / path for path in truth.get("others", [])[:OTHERS]]
            collection.index([folder / "collection", *others])
            return collection, [
                ((folder / path).read_bytes(), answer and f"collection/{answer}")
                for path, answer in truth["queries"].items()
            ]

        yield load


@pytest.mark.parametrize(
    ("name", "stocked_from", "unstocked_under"),
    [("backdrop", 0.5, 0.5), ("labels", 0.5, 0.9), ("negatives", 0.5, 0), ("strips", 0.5, 0)],
)
def test_the_right_image_comes_first_and_no_other_is_sure(
    case, name, stocked_from, unstocked_under
):
    collection, queries = case(name)
    firsts = in_parallel(lambda query: collection.search(query[0])[0], queries)
    for (_, answer), first in zip(queries, firsts, strict=True):
        if answer:
            assert (first.image.name, first.confidence >= stocked_from) == (answer, True)
        else:
            assert first.confidence < unstocked_under


def test_detection_names_nothing_for_its_backdrop(case):
    collection, queries = case("backdrop")
    for query, answer in queries[::2]:
        found = [hit.image.name for one in collection.detect(query) for hit in one.hits]
        assert found == ([answer] if answer else [])
