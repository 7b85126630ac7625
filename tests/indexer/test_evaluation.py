import numpy as np
import pytest

from indexer.collection import Collection
from indexer.errors import Conflict
from indexer.evaluation import metrics
from indexer.evaluation.run import EvaluationOptions
from indexer.evaluation.truth import ground_truth
from indexer.records import Content
from indexer.store.store import Store
from model.catalogue import load_model
from model.errors import InvalidInput
from tests.support.pictures import view, write


def test_metrics_by_hand():
    assert metrics.ns_score([True, False, True, False, True]) == 2
    ranking = [True, False, True]
    assert metrics.average_precision(ranking, 2) == pytest.approx((1 + 2 / 3) / 2)
    assert metrics.average_precision(ranking, 3) == pytest.approx((1 + 2 / 3) / 3)
    assert metrics.average_precision(ranking, 2, trapezoid=True) == pytest.approx((1 + 7 / 12) / 2)
    assert metrics.average_precision([False, True], 1, trapezoid=True) == 0.25
    assert metrics.average_precision([False] * 100 + [True], 1) == 0
    assert metrics.average_precision([True] * 100, 500) == 1


def test_the_interval_draws_whole_groups():
    values = [4, 4, 4, 4, 2, 2, 2, 2] * 25
    low, high = metrics.interval(values, [str(n // 4) for n in range(200)])
    assert (low, high) == pytest.approx((3 - 1.96 / 50**0.5, 3 + 1.96 / 50**0.5), abs=0.04)


def on_a_circle(place, small_model, angles):
    """A collection whose descriptors lie at the given degrees, so rankings can be read off."""
    store = Store(place, lambda: load_model(small_model))
    for name, degrees in angles.items():
        descriptor = np.zeros(256, np.float32)
        descriptor[:2] = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        store.edits.put(name, Content(1, name, 1, 1, "image/jpeg", b"x", descriptor), b"x", 1)
    store.close()
    return Collection(place)


def test_ukbench_by_hand(place, small_model):
    angles = {f"u/ukbench0000{n}.jpg": a for n, a in enumerate([0, 1, 3, 10, 50, 51, 53, 56])}
    angles |= {
        "m/im1.jpg": 5.5,
        "m/im2.jpg": 90,
        "u/ukbench00004.th.jpg": 50,
        "u/ukbench00008.jpg": 52,
    }
    with on_a_circle(place, small_model, angles) as collection:
        result = collection.evaluate()
    # im1 takes the fourth place of three queries, and the second of the one at 10 degrees.
    assert (result.ns_score, result.ns_score_without_distractors) == (3.5, 4)
    assert result.ns_histogram == {"0": 0, "1": 0, "2": 0, "3": 4, "4": 4}
    precisions = [(1 + 1 + 3 / 4) / 3] * 2 + [(1 + 2 / 3 + 3 / 4) / 3, (1 / 2 + 2 / 3 + 3 / 4) / 3]
    assert result.map == pytest.approx((sum(precisions) + 4) / 8, abs=1e-4)
    assert (result.recall_at_1, result.recall_at_5) == (7 / 8, 1)
    assert (result.queries, result.groups, result.distractors) == (8, 2, 2)
    assert [problem.name[-12:] for problem in result.set_aside] == ["00004.th.jpg", "nch00008.jpg"]
    worst = result.worst_queries[0]
    assert worst.name == "u/ukbench00003.jpg"
    assert [found.correct for found in worst.results[:4]] == [True, False, True, True]


def test_holidays_by_hand(place, small_model):
    angles = {"h/100000.jpg": 0, "h/100001.jpg": 9, "h/100100.jpg": 40, "h/100101.jpg": 41}
    angles |= {"h/100201.jpg": 1, "flickr/images/10/100002.jpg": 5}
    with on_a_circle(place, small_model, angles) as collection:
        result = collection.evaluate(EvaluationOptions("holidays"))
    assert (result.map, result.queries, result.distractors, result.set_aside_count) == (
        0.625,
        2,
        1,
        1,
    )


def test_a_second_copy_of_the_set_is_set_aside():
    truth = ground_truth(
        "ukbench", enumerate(f"{s}/ukbench0000{n}.jpg" for s in "ab" for n in range(4))
    )
    assert (truth.queries, list(truth.set_aside)) == ([0, 1, 2, 3], [4, 5, 6, 7])


def test_folders_and_a_table_agree(collection, tmp_path):
    files = {f"g{seed}/{seed}-{n}.jpg": view(seed, n) for seed in range(3) for n in range(3)}
    collection.index([write(tmp_path / "p", files | {"loose.jpg": 9})])
    table = "Name;Group\n" + "".join(f"{name[3:]};{name[:2]}\n" for name in files) + "none.jpg;g0\n"
    write(tmp_path, {"truth.csv": table.replace(";g1", ";G1 ", 1).encode()})
    by_folder, by_table = (
        collection.evaluate(EvaluationOptions(p)) for p in ("folders", str(tmp_path / "truth.csv"))
    )
    for result in by_folder, by_table:
        assert (result.ns_score, result.map, result.queries, result.distractors) == (3, 1, 9, 1)
    assert [row.name for row in by_table.unmatched_rows] == ["none.jpg"]


def test_snapshots_against_one_catalogue_shot_each(collection, tmp_path):
    collection.index([write(tmp_path / "shop", {f"sku{n}.jpg": view(n, 0) for n in range(4)})])
    snapshots = {"sku0/a.jpg": view(0, 1), "sku1/a.jpg": view(1, 1), "sku2/wrong.jpg": view(3, 1)}
    write(tmp_path / "q", snapshots | {"sku0/bad.jpg": b"x", "sku9/a.jpg": view(9, 1)})
    result = collection.evaluate(EvaluationOptions("folders", queries=tmp_path / "q"))
    assert (result.queries, result.recall_at_1, result.recall_at_5, result.ns_score) == (
        3,
        0.6667,
        1,
        None,
    )
    assert sorted(problem.name for problem in result.set_aside) == [
        "q/sku0/bad.jpg",
        "q/sku9/a.jpg",
    ]
    assert result.worst_queries[0].name == "q/sku2/wrong.jpg"


def test_no_ground_truth_is_explained(collection):
    with pytest.raises(Conflict, match=r"ukbench00000\.jpg"):
        collection.evaluate()
    with pytest.raises(Conflict, match="empty"):
        collection.evaluate(EvaluationOptions("transforms"))
    with pytest.raises(InvalidInput, match="ukbench, holidays, folders"):
        collection.evaluate(EvaluationOptions("oxford"))


def test_the_whole_protocol_from_a_zip(collection, data):
    assert collection.index([data / "ukbench-64px.zip"]).added == 10_200
    result = collection.evaluate()
    assert (result.queries, result.groups, result.distractors) == (10_200, 2550, 0)
    assert 1 < result.ns_score == result.ns_score_without_distractors < 4
