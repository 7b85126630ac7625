"""The Revisited protocol, on rankings whose scores are worked out by hand."""

import os
import pickle

import numpy as np
import pytest
from PIL import Image

from indexer.engine import Engine
from indexer.evaluation import metrics
from indexer.evaluation.plain_pickle import read_plain_pickle
from indexer.evaluation.run import EvaluationOptions
from tests.support.encoders import MeanColour
from tests.support.pictures import encode, write
from ticnn.types.errors import InvalidInput
from ticnn.types.job_options import JobOptions

COUNT = 120  # more than a search returns
# A red query ranks the images in the order of their numbers.
EASY = [0, 3]
HARD = [2, 119]
JUNK = [1]
# Ranks from 0 once the ignored images are out. A right result at rank r, after n others, adds
# the mean of n / r and (n + 1) / (r + 1), or 1 at rank 0.
EXPECTED = {
    "easy": (1 + 1) / 2,  # ranks 0 and 1
    "medium": (1 + 1 + 1 + (3 / 118 + 4 / 119) / 2) / 4,  # 0, 1, 2 and 118
    "hard": (1 + (1 / 116 + 2 / 117) / 2) / 2,  # 0 and 116
}


def flat(colour):
    return Image.new("RGB", (8, 8), colour)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graded")
    query = Image.new("RGB", (40, 10), (0, 255, 0))
    query.paste((255, 0, 0), (30, 0, 40, 10))  # only its box is red
    files = {f"jpg/im{n}.png": encode(flat((255, 2 * n, 0)), "PNG") for n in range(COUNT)}
    return write(
        folder, files | {"jpg/q.png": encode(query, "PNG"), "out/far.png": encode(query, "PNG")}
    )


@pytest.fixture(scope="module")
def collection(home):
    with Engine(home / "c", model=MeanColour()) as opened:
        opened.index([home / "jpg"], JobOptions(local_features=False))
        yield opened


def write_pickle(path, query="q", kind=list, protocol=2):
    entry = {"bbx": [30.2, 0.0, 40.4, 10.6], "easy": EASY, "hard": HARD, "junk": JUNK}
    content = {"imlist": [f"im{n}" for n in range(COUNT)], "qimlist": [query]}
    content["gnd"] = [{key: kind(value) for key, value in entry.items()}]
    path.write_bytes(pickle.dumps(content, protocol))
    return str(path)


def maps(result):
    return {setup.name: setup.map for setup in result.setups}


@pytest.mark.parametrize(("kind", "protocol"), [(list, 2), (np.array, 2), (np.array, 5)])
def test_the_three_setups_over_the_whole_ranking(collection, tmp_path, kind, protocol):
    path = write_pickle(tmp_path / "gnd.pkl", kind=kind, protocol=protocol)
    result = collection.evaluate(EvaluationOptions(path))
    assert maps(result) == pytest.approx(EXPECTED, abs=1e-4)
    assert (result.map, result.queries, result.distractors) == (maps(result)["medium"], 1, 115)
    precisions = [(s.precision_at_1, s.precision_at_5, s.precision_at_10) for s in result.setups]
    assert precisions == [(1, 1, 1), (1, 0.6, 0.3), (1, 0.2, 0.1)]
    assert result.warnings == []


def test_a_query_from_outside_leaves_its_stored_twin_in_the_ranking(collection, home, tmp_path):
    path = write_pickle(tmp_path / "gnd.pkl", query="far")
    result = collection.evaluate(EvaluationOptions(path, queries=home / "out", rerank=True))
    assert (result.queries, result.distractors, result.worst_queries[0].id) == (1, 116, None)


def test_a_table_says_the_same_and_puts_an_image_in_several_groups(collection, tmp_path):
    roles = {"": EASY, "Hard": HARD, "junk": JUNK}
    rows = [f"im{n}.png;a;{role};;x" for role, numbers in roles.items() for n in numbers]
    lines = ["Name;Group;Role;Box;Note", "q.png;a;query;30 0 40 10;x", *rows]
    (tmp_path / "t.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    result = collection.evaluate(EvaluationOptions(str(tmp_path / "t.csv")))
    assert maps(result) == pytest.approx(EXPECTED, abs=1e-4)
    assert result.warnings == ["The column 'Note' of t.csv is not understood, and was ignored."]

    # im0 finds im1 and then im2, so its one answer has rank 1: (0 / 1 + 1 / 2) / 2.
    lines += ["im0.png;b;query;;", "im2.png;b;easy;;", "gone.png;b;easy;;"]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    result = collection.evaluate(EvaluationOptions(str(tmp_path / "t.csv")))
    assert maps(result)["easy"] == pytest.approx((1 + 0.25) / 2)
    assert [setup.queries for setup in result.setups] == [2, 2, 1]
    assert [row.name for row in result.unmatched_rows] == ["gone.png"]
    assert "cannot be compared" in result.warnings[1]


def test_without_roles_an_image_must_find_the_members_of_all_its_groups(collection, tmp_path):
    rows = ["name,group,colour", "im0.png,a,", "im1.png,a,", "im0.png,b,", "im3.png,b,"]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    result = collection.evaluate(EvaluationOptions(str(tmp_path / "t.csv")))
    first = next(query for query in result.worst_queries if query.name == "jpg/im0.png")
    assert (result.queries, first.average_precision) == (3, pytest.approx((1 + 2 / 3) / 2))
    assert "'colour'" in result.warnings[0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("im0.png,a,simple,", "line 3: the role 'simple'"),
        ("im0.png,a,easy,1 1 2 2", "only a query takes a box"),
        ("im0.png,a,query,1 1 2", "line 3: The box"),
        ("im0.png,a,easy,\nim0.png,a,junk,", "two roles"),
    ],
)
def test_a_wrong_row_is_named(collection, tmp_path, row, cause):
    (tmp_path / "t.csv").write_text(f"name,group,role,box\nq.png,a,query,\n{row}")
    with pytest.raises(InvalidInput, match=cause):
        collection.evaluate(EvaluationOptions(str(tmp_path / "t.csv")))


def test_precision_ends_at_the_last_right_result():
    assert [metrics.precision_at([1, 2], depth) for depth in (1, 2, 10)] == [0, 1 / 2, 2 / 3]


def test_a_pickle_runs_nothing(collection, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = tmp_path / "gnd.pkl"
    for content, cause in (MakesAFolder(), "would run"), (np.array([{}]), "type 'O8'"):
        path.write_bytes(pickle.dumps(content))
        with pytest.raises(InvalidInput, match=cause):
            read_plain_pickle(path)
    assert not (tmp_path / "made").exists()
    path.write_bytes(pickle.dumps({"imlist": []}))
    with pytest.raises(InvalidInput, match="imlist, qimlist and gnd"):
        collection.evaluate(EvaluationOptions(str(path)))
