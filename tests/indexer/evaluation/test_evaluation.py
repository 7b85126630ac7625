import tempfile
import zipfile
from contextlib import closing
from dataclasses import asdict

import faiss
import numpy as np
import pytest
from PIL import Image
from pydantic import TypeAdapter

from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.evaluation import cases, metrics, stored_scenes
from indexer.evaluation.edits import EDITS, Edit
from indexer.evaluation.run import EvaluationOptions
from indexer.evaluation.scenes import in_screenshot, on_clutter, on_page
from indexer.evaluation.truth import ground_truth
from indexer.records import Content
from model.catalogue import load_model
from tests.support.jobs import archive
from tests.support.pictures import drawing, encode, view, write
from ticnn.types.errors import Conflict, InvalidInput
from ticnn.types.evaluation import EditScore, Evaluation
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions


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
    store = open_store(place, lambda: load_model(small_model))
    for name, degrees in angles.items():
        descriptor = np.zeros(256, np.float32)
        descriptor[:2] = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        store.edits.put(name, Content(1, name, 1, 1, "image/jpeg", b"x", descriptor), b"x", 1)
    store.close()
    return Engine(place)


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
    assert [problem.name for problem in result.set_aside] == ["q/sku0/bad.jpg"]
    assert result.absent_queries == 1
    assert result.worst_queries[0].name == "q/sku2/wrong.jpg"


@pytest.mark.parametrize("rerank", [False, True])
def test_each_threshold_is_what_a_search_with_it_gives(collection, tmp_path, rerank):
    collection.index([write(tmp_path / "shop", {f"sku{n}.jpg": view(n, 0) for n in range(4)})])
    present = {"sku0/a.jpg": view(0, 1), "sku1/a.jpg": view(1, 5), "sku2/wrong.jpg": view(3, 2)}
    absent = {"sku9/a.jpg": view(9, 1), "loose.jpg": view(8, 1), "sku7/twin.jpg": view(2, 1)}
    folder = write(tmp_path / "q", present | absent)
    result = collection.evaluate(EvaluationOptions("folders", rerank, queries=folder))
    assert (result.queries, result.absent_queries, result.set_aside) == (3, 3, [])
    assert {row.measure for row in result.thresholds} == {"confidence" if rerank else "score"}
    first = result.thresholds[0]
    assert (first.answered, first.correct, first.absent_answered) == (1, 0.6667, 1)
    assert result.thresholds[-1].absent_answered < 1
    for row in result.thresholds[1::3]:
        options = SearchOptions(1, rerank=rerank, **{f"min_{row.measure}": row.value})
        answers = {name: collection.search(data, options) for name, data in present.items()}
        right = [h[0].image.name == f"shop/{name[:4]}.jpg" for name, h in answers.items() if h]
        assert row.answered == round(len(right) / 3, 4)
        assert row.correct == (round(np.mean(right), 4) if right else None)
        wrongly = [bool(collection.search(data, options)) for data in absent.values()]
        assert row.absent_answered == round(np.mean(wrongly), 4)


def test_a_photo_that_a_table_leaves_out_is_not_taken_for_absent(collection, tmp_path):
    collection.index([write(tmp_path / "shop", {"cup.jpg": view(0, 0)})])
    folder = write(tmp_path / "q", {"a.jpg": view(0, 1), "b.jpg": 1, "c.jpg": 2})
    write(tmp_path, {"truth.csv": b"name,group\ncup.jpg,cup\na.jpg,cup\nb.jpg,vase\n"})
    result = collection.evaluate(EvaluationOptions(str(tmp_path / "truth.csv"), queries=folder))
    assert (result.queries, result.absent_queries) == (1, 1)
    assert [problem.name for problem in result.set_aside] == ["q/c.jpg"]


def test_a_result_stored_before_there_were_thresholds_loads(place, small_model):
    angles = {f"ukbench0000{n}.jpg": n for n in range(4)}
    with on_a_circle(place, small_model, angles) as collection:
        result = collection.evaluate()
    stored = asdict(result)
    del stored["absent_queries"], stored["thresholds"]
    assert TypeAdapter(Evaluation).validate_python(stored) == result


@pytest.mark.parametrize("rerank", [False, True])
def test_it_carries_on_when_images_are_deleted(either, tmp_path, monkeypatch, rerank):
    files = {f"g{seed}/{n}.jpg": view(seed, n) for seed in range(3) for n in range(3)}
    either.index([write(tmp_path / "p", files)])
    gone = [either.named(f"p/{name}").id for name in ("g0/2.jpg", "g2/0.jpg", "g2/1.jpg")]

    def label_and_then_delete(*arguments):
        truth = ground_truth(*arguments)
        for image_id in gone:
            either.delete(image_id)
        return truth

    monkeypatch.setattr(cases, "ground_truth", label_and_then_delete)
    result = either.evaluate(EvaluationOptions("folders", rerank))
    # The last of g2 has nothing left to find, and g0 is not marked down for its lost member.
    assert (result.queries, result.map, result.set_aside_count, result.distractors) == (5, 1, 4, 0)


def test_edits_carry_on_when_their_original_is_deleted(collection, tmp_path):
    collection.index([write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1})])

    def delete_the_first(_):
        if collection.count() == 2:
            collection.delete(collection.named("p/a.jpg").id)

    result = collection.evaluate(EvaluationOptions("transforms", False), delete_the_first)
    assert [problem.name for problem in result.set_aside] == ["p/a.jpg"]
    assert result.edits[-1].queries == 1


def test_each_photo_is_sought_among_scenes_that_never_enter_the_collection(
    collection, tmp_path, monkeypatch
):
    monkeypatch.setattr(cases, "EDITS", EDITS[:1])
    monkeypatch.setattr(tempfile, "tempdir", str(write(tmp_path / "temporary", {".keep": b""})))
    # Nearly the whole frame, so that the result does not hang on finding small things.
    monkeypatch.setattr(stored_scenes, "STORED_SCENE", Edit("", "", on_clutter, 0.9))
    collection.index([write(tmp_path / "p", {f"{seed}.jpg": seed for seed in range(4)})])
    before = collection.images()
    result = collection.evaluate(EvaluationOptions("transforms", rerank=True))
    assert result.edits[-1] == EditScore("stored scene", "1/3 of the width", 4, 1.0)
    assert collection.images() == before
    assert [path.name for path in (tmp_path / "temporary").iterdir()] == [".keep"]


def test_a_panorama_gets_every_edit(collection):
    collection.add(encode(drawing(0, (9000, 500))), "wide.jpg")
    result = collection.evaluate(EvaluationOptions("transforms", rerank=False))
    assert [(edit.kind, edit.queries) for edit in result.edits] == [(e.kind, 1) for e in EDITS]


@pytest.mark.parametrize("size", [(320, 240), (240, 320), (1, 1), (2000, 3), (3, 2000)])
@pytest.mark.parametrize("scene", [on_clutter, on_page, in_screenshot])
def test_a_scene_holds_the_whole_photo_at_the_stated_width(scene, size):
    green = (0, 255, 0)
    made = scene(Image.new("RGB", size, green), 1 / 3, np.random.default_rng(sum(size)))
    assert made.width >= 1200
    if min(size) > 100:
        area = (np.abs(np.asarray(made, int) - green).max(axis=2) < 40).sum()
        width = min(made.width / 3, 0.7 * made.height * size[0] / size[1])
        assert area == pytest.approx(width**2 * size[1] / size[0], rel=0.02)


def test_no_ground_truth_is_explained(collection):
    with pytest.raises(Conflict, match=r"ukbench00000\.jpg"):
        collection.evaluate()
    with pytest.raises(Conflict, match="empty"):
        collection.evaluate(EvaluationOptions("transforms"))
    with pytest.raises(InvalidInput, match="ukbench, holidays, folders"):
        collection.evaluate(EvaluationOptions("oxford"))


def test_the_protocol_from_a_zip_agrees_with_brute_force(collection, data, tmp_path):
    with zipfile.ZipFile(data / "ukbench-64px.zip") as whole:
        names = sorted(name for name in whole.namelist() if name.endswith(".jpg"))[:1200]
        part = archive(tmp_path / "ukbench.zip", [(name, whole.read(name)) for name in names])
    assert collection.index([part], JobOptions(local_features=False)).added == 1200
    result = collection.evaluate()
    assert (result.queries, result.groups, result.distractors) == (1200, 300, 0)
    # The same score by brute force, straight from the stored descriptors.
    with closing(open_store(tmp_path / "collection", load_model)) as store:
        numbers = {image_id: int(name[-9:-4]) for image_id, name in store.images.names()}
        ids, descriptors = store.descriptors(store.models.active()).fetch(numbers)
    groups = np.array([numbers[image_id] // 4 for image_id in ids])
    nearest = faiss.knn(descriptors, descriptors, 4)[1]
    expected = (groups[nearest] == groups[:, None]).sum(axis=1).mean()
    assert result.ns_score == result.ns_score_without_distractors
    assert result.ns_score == pytest.approx(expected, abs=0.002)  # near ties fall either way


def test_an_image_whose_file_is_gone_is_neither_a_query_nor_an_answer(collection, tmp_path):
    files = {f"mug/{n}.jpg": view(0, n) for n in range(3)} | {"other.jpg": 9, "gone.jpg": 8}
    photos = write(tmp_path / "p", files)
    collection.index([photos])
    for name in "mug/0.jpg", "gone.jpg":
        (photos / name).unlink()
    assert collection.rescan().missing == 2
    result = collection.evaluate(EvaluationOptions("folders", rerank=False))
    assert (result.queries, result.distractors, result.map) == (2, 1, 1)
