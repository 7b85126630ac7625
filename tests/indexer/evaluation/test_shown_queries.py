"""What an evaluation shows of its queries, and which answers count for an edited copy."""

import base64
import io

from PIL import Image, ImageOps

from indexer.engine import Engine
from indexer.evaluation import cases
from indexer.evaluation.edits import EDITS
from indexer.evaluation.query_pictures import SIDE
from indexer.evaluation.run import EvaluationOptions
from tests.support.pictures import difference, drawing, encode, view, write

MIRROR = next(edit for edit in EDITS if edit.kind == "mirror")


def shows(query, picture):
    thumbnail = Image.open(io.BytesIO(base64.b64decode(query.thumbnail)))
    return max(thumbnail.size) == SIDE and difference(thumbnail, picture.resize(thumbnail.size)) < 8


def test_a_near_copy_of_the_original_is_right(place, tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "EDITS", [MIRROR])
    # Each of the pair, once mirrored, is nearer to the other than to itself.
    mirrored = encode(ImageOps.mirror(drawing(1)), quality=80)
    files = {"a.jpg": 1, "a mirrored.jpg": mirrored, "b.jpg": 2}
    with Engine(place) as collection:
        collection.index([write(tmp_path / "p", files)])
        result = collection.evaluate(EvaluationOptions("transforms", rerank=False))
    assert (result.edits[0].queries, result.edits[0].recall_at_1) == (3, 1)
    assert [query for query in result.worst_queries if query.edit == MIRROR.label] == []


def test_another_view_is_wrong_and_the_edited_query_is_shown(collection, tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "EDITS", [MIRROR])
    corners = (30, 25, 10, 230, 300, 210, 280, 5)
    other_view = drawing(1).transform((260, 195), Image.Transform.QUAD, corners)
    files = {"a.jpg": 1, "other view.jpg": encode(ImageOps.mirror(other_view))}
    collection.index([write(tmp_path / "p", files)])
    result = collection.evaluate(EvaluationOptions("transforms", rerank=False))
    worst = {query.name: query for query in result.worst_queries if query.edit == MIRROR.label}
    assert [found.correct for found in worst["p/a.jpg"].results] == [False, True]
    assert shows(worst["p/a.jpg"], ImageOps.mirror(drawing(1)))


def test_an_outside_photo_is_shown_with_its_results_confidence(collection, tmp_path):
    collection.index([write(tmp_path / "shop", {"mug/1.jpg": 1, "hat/1.jpg": 2})])
    mislabelled = write(tmp_path / "snapshots", {"mug/a.jpg": view(2, 1)})
    result = collection.evaluate(EvaluationOptions("folders", rerank=True, queries=mislabelled))
    (query,) = result.worst_queries
    assert shows(query, Image.open(mislabelled / "mug/a.jpg"))
    assert query.results[0].confidence > 0.5 > query.results[1].confidence
