"""`Collection` and `Client` behave alike."""

import base64
import inspect
import io
import pickle
import re
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

import ticnn
from tests.support.encoders import write_onnx
from tests.support.http import KEY
from tests.support.pictures import drawing, jpeg, write
from tests.support.scenes import side_by_side
from ticnn.types.search_options import parameters

pytestmark = pytest.mark.filterwarnings("error::ticnn.TicnnWarning")

MUG = "photos/mug.jpg"
HAT = "photos/hat.jpg"


def names(images):
    return [image.name for image in images]


def test_a_query_in_any_form(photos, home):
    path = home / MUG
    with path.open("rb") as file, Image.open(path) as image:
        forms = path, str(path), jpeg(21), bytearray(jpeg(21)), file, image, np.asarray(image)
        for query in forms:
            (best,) = photos.search(query, 1, rerank=False)
            assert (best.name, best.metadata["colour"], best.confidence) == (MUG, "red", None)
            assert best.score > 0.99


def test_numpy_scalars_and_boxes(photos):
    mug = photos.named(MUG)
    assert photos.get(np.int64(mug.id)) == mug
    options = {"k": np.int32(2), "rerank": np.True_, "min_score": np.float32(0.1)}
    assert names(photos.similar(np.uint16(mug.id), **options))[0] == MUG
    for box in (320, 0, 640, 240), [np.float32(320), 0, 640, 240], np.array([320, 0, 640, 240]):
        assert names(photos.search(side_by_side(21, 22), 1, box=box)) == [HAT]
    edited = photos.update_metadata(mug, {"stock": np.int64(3), "sold": np.False_})
    assert repr([edited.metadata["stock"], edited.metadata["sold"]]) == "[3, False]"
    assert photos.update_metadata(mug, {"stock": None, "sold": None}) == mug


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("price<=20", [MUG]),
        (["price>=10", "price>=20"], [HAT]),
        ({"colour": "a|b"}, [HAT]),
        ({"price": np.array([12, 30])}, [HAT, MUG]),
    ],
)
def test_filters(photos, wanted, expected):
    assert sorted(names(photos.search(jpeg(21), filter=wanted))) == expected
    assert sorted(names(photos.images(filter=wanted))) == expected
    assert photos.count(filter=wanted) == len(expected)


def test_both_give_the_same_answers(local, remote):
    query = drawing(21).crop((60, 40, 260, 200))
    for options in {"rerank": False}, {}:
        here = local.search(query, 3, **options)
        there = remote.search(query, 3, **options)
        assert list(map(asdict, here)) == list(map(asdict, there))
    assert np.array(here[0].outline) == pytest.approx(
        np.array([(60, 40), (260, 40), (260, 200), (60, 200)]), abs=3
    )
    assert set(here) == set(there)
    assert list(local) == list(remote)
    assert local.describe().model.name == remote.describe().model.name


def test_both_give_the_same_classes(local, remote, home):
    for verb in "sources", "models", "fields", "excluded":
        assert getattr(local, verb)() == getattr(remote, verb)()
    for ask in (
        lambda photos: photos.describe(),
        lambda photos: photos.index(home / "photos"),
        lambda photos: photos.evaluate(),
        lambda photos: photos.detect(jpeg(21))[0].results,
        lambda photos: photos.remove(MUG, dry_run=True),
    ):
        assert type(ask(local)) is type(ask(remote))
    facts = remote.describe()
    assert facts["images"] == facts.get("images") == dict(facts)["images"] == 10


@pytest.mark.parametrize(("setting", "reranks"), [("", True), ("true", True), ("false", False)])
def test_the_environment_sets_the_default_of_rerank(home, url, monkeypatch, setting, reranks):
    monkeypatch.setenv("TICNN_RERANK", setting)
    for opened in ticnn.Collection(home / "collection"), ticnn.Client(url, KEY):
        with opened:
            assert (opened.search(jpeg(21), 1)[0].confidence is not None) == reranks
            assert (opened.similar(1, 1, not reranks)[0].confidence is None) == reranks
            assert opened.search_vector(np.ones(512), 1)[0].confidence is None
            assert opened.evaluate("ukbench").search["rerank"] is False


@pytest.mark.parametrize(
    ("setting", "given", "expected"), [("", None, None), ("1", None, True), ("1", False, False)]
)
def test_light_reaches_the_job(home, monkeypatch, setting, given, expected):
    monkeypatch.setenv("TICNN_LIGHT", setting)
    monkeypatch.setattr("indexer.engine.Engine.rescan", lambda _, job, report: job.light)
    with ticnn.Collection(home / "collection") as collection:
        assert collection.index(light=given) is expected


def test_the_client_has_every_verb_but_those_of_maintenance_and_of_servers():
    missing = {name for name in dir(ticnn.Collection) if not hasattr(ticnn.Client, name)}
    assert {name for name in missing if name[0] != "_"} == {
        *("backup", "check", "reindex", "import_file", "export_file"),
        *("page", "descriptor_page", "upload", "store_descriptors"),
        *("open_original", "first_part", "preview_query"),
        *("needs_keys", "find_key", "reset_keys", "group_misses", "forget_old_searches"),
        *("public", "public_picture", "picture_tokens", "views_among"),
    }


def test_help_lists_every_declared_option():
    listed = inspect.signature(ticnn.Collection.search).parameters
    for option in parameters("query"):
        assert option.name in listed
        assert option.help in ticnn.Collection.search.__doc__


def test_detect(photos):
    found = photos.detect(side_by_side(21, 22), k=1)
    outlines = {each.results[0].name: np.array(each.outline) for each in found}
    assert outlines.keys() == {MUG, HAT}
    assert (outlines[HAT].min(axis=0) + outlines[HAT].max(axis=0)) / 2 == pytest.approx(
        [480, 120], abs=10
    )
    assert found._repr_html_().count("<img") == 2


def test_similar_can_leave_out_the_image_itself(photos):
    first = photos.named("photos/ukbench00000.jpg")
    assert names(photos.similar(first, 1)) == [first.name]
    others = photos.similar(first, 3, exclude_self=True)
    assert sorted(names(others)) == [f"photos/ukbench0000{n}.jpg" for n in (1, 2, 3)]


def test_deciding_on_duplicates(photos):
    first, second = (photos.add(jpeg(25), name) for name in ("one", "two"))

    def own_groups():
        return [group for group in photos.duplicates() if first in group.images]

    photos.mark_not_duplicates([first, second])
    assert (own_groups(), photos.unmark_not_duplicates([first])) == ([], 1)
    photos.choose_keeper(second)
    (group,) = own_groups()
    assert (group.keeper, group.copies, group.bytes_to_gain) == (second, [first], first.size)
    assert group.members[1] == ticnn.DuplicateMember(first.id, False, second.id, [], False, [])
    assert photos.remove_copies(group.keeper, group.copies) == ["one"]
    with pytest.raises(ticnn.Conflict, match="last copy"):
        photos.remove_copies(first, [second])
    photos.restore("one")
    for image in first, second:
        photos.delete(image)


def test_an_edit_and_a_removal_do_not_hit_what_has_changed_meanwhile(photos):
    first = photos.add(jpeg(26), "edited")
    second = photos.update_metadata(first, {"a": 1}, version=first.version)
    with pytest.raises(ticnn.Outdated):
        photos.update_metadata(first, {"a": 2}, version=first.version)
    assert photos.get(first) == second
    photos.delete(first)
    other = photos.add(jpeg(27), "edited")
    replaced = photos.add(jpeg(26), "edited", replace=True)
    with pytest.raises(ticnn.Outdated):
        photos.delete(other, version=other.version)
    with pytest.warns(ticnn.TicnnWarning, match="of the ids selected no image"):
        assert photos.remove(ids=[first, other, 2**70], dry_run=True).ids == [other.id]
    with pytest.warns(ticnn.TicnnWarning, match="of the ids selected no image"):
        stale = photos.remove(ids=[other], versions={other.id: other.version})
    assert (stale, stale.unmatched_ids, photos.remove(ids=[])) == ([], [other.id], [])
    assert photos.remove(ids=[other], versions={other.id: replaced.version}) == ["edited"]

    namesake = photos.add(jpeg(27), "edited")
    thumbnail = photos.thumbnail(namesake)
    photos.delete(namesake, exclude=True, version=namesake.version)
    assert (photos.excluded_thumbnail(namesake.id), photos.restore(ids=[])) == (thumbnail, [])
    for image in namesake, other:
        assert photos.restore(ids=[image]).ids == [image.id]
        photos.delete(image)


def test_add_and_delete(photos, tmp_path):
    path = write(tmp_path, {'é "1".jpg': 21}) / 'é "1".jpg'
    copy = photos.add(path, metadata={"sku": "007"})
    assert (copy.name, copy.uploaded, copy.metadata) == (path.name, True, {"sku": "007"})
    assert photos.original(copy) == jpeg(21)
    assert {MUG, copy.name} in [set(names(group.images)) for group in photos.duplicates(0.999)]
    with pytest.raises(ticnn.Conflict, match="other content"):
        photos.add(jpeg(23), copy.name)
    assert photos.add(drawing(23), copy.name, replace=True).id == copy.id
    unnamed = photos.add(np.asarray(drawing(24)))
    assert unnamed.name == f"upload-{unnamed.sha256[:16]}"
    for image in copy, unnamed:
        photos.delete(image)
    assert len(photos) == 10


def test_a_filter_on_a_field_that_no_image_has(photos):
    with pytest.warns(ticnn.TicnnWarning, match="'color'"):
        assert photos.search(jpeg(21), filter="color=red") == []


def test_paging(photos, monkeypatch):
    for module in "client.reading", "collection.reading":
        monkeypatch.setattr(f"ticnn.{module}.PAGE_SIZE", 3)
    ids = [image.id for image in photos.images()]
    assert len(ids) == 10
    assert ids == sorted(set(ids))
    assert [image.id for image in photos.images(newest_first=True)] == ids[::-1]


def test_evaluate(photos):
    assert photos.evaluate("ukbench").ns_score == 4


def test_results_show_as_thumbnails_and_names_stay_text(photos):
    hostile = photos.add(jpeg(25), "<script>&.jpg")
    results = photos.search(jpeg(25), 3)
    html = results[:2]._repr_html_()
    sources = re.findall(r"base64,([^\"]+)", html)
    assert list(map(base64.b64decode, sources)) == list(map(photos.thumbnail, results[:2]))
    assert Image.open(io.BytesIO(photos.thumbnail(hostile))).size == (256, 192)
    assert "&lt;script&gt;&amp;.jpg" in html
    assert pickle.loads(pickle.dumps(results)) == results
    photos.delete(hostile)
    assert results._repr_html_().count("<img") == 2


def test_results_still_show_after_the_with_block(home, url):
    for opened in ticnn.Collection(home / "collection"), ticnn.Client(url, KEY):
        with opened:
            results = opened.search(jpeg(21), 2)
        assert results._repr_html_().count("<img") == 2


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda photos: photos.search(b"words"), ticnn.BadImage, "not an image"),
        (lambda photos: photos.search("missing.jpg"), FileNotFoundError, "missing.jpg"),
        (lambda photos: photos.search(jpeg(1), 0), ticnn.InvalidInput, "k"),
        (lambda photos: photos.search(jpeg(1), 2.5), ticnn.InvalidInput, "k"),
        (lambda photos: photos.search(jpeg(1), box=(1, 2)), ticnn.InvalidInput, "four numbers"),
        (lambda photos: photos.search(jpeg(1), box=(0, 0, 9, 999)), ticnn.InvalidInput, "outside"),
        (lambda photos: photos.count(filter="price"), ticnn.InvalidInput, "field=value"),
        (lambda photos: list(photos.images(filter="a")), ticnn.InvalidInput, "field=value"),
        (lambda photos: photos.get(999), ticnn.NotFound, "999"),
        (lambda photos: photos.get(MUG), ticnn.InvalidInput, "named"),
        (
            lambda photos: photos.add(jpeg(1), "a", {"b": [[1]]}),
            ticnn.InvalidInput,
            "'b' is a list",
        ),
        (lambda photos: photos.add(jpeg(1), "a", {"b": np.nan}), ticnn.InvalidInput, "None"),
        (lambda photos: photos.add(jpeg(1), "a", {"b": "c" * 70_000}), ticnn.TooLarge, "limit"),
        (lambda photos: photos.index([jpeg(1), None]), ticnn.InvalidInput, "add()"),
        (lambda photos: photos.index("photos", purne=True), ticnn.InvalidInput, "purne"),
    ],
)
def test_errors(photos, call, kind, cause):
    with pytest.raises(kind, match=cause) as caught:
        call(photos)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), kind)


def test_a_warning_points_at_the_caller(photos):
    with pytest.warns(ticnn.TicnnWarning, match="cut short") as caught:
        results = photos.search(jpeg(21)[:-3000])
    assert caught[0].filename == __file__
    assert "cut short" in results.warning


def test_a_misspelt_option_does_not_pass_in_silence(local, remote):
    with pytest.raises(ticnn.InvalidInput, match=r"'minscore'.* min_score"):
        local.search(jpeg(21), minscore=0.5)
    with pytest.warns(ticnn.TicnnWarning, match="minscore"):
        remote.search(jpeg(21), minscore=0.5)


def test_an_empty_collection_says_where_it_is(tmp_path, small_model):
    with (
        ticnn.Collection(tmp_path / "typo", model=small_model) as collection,
        pytest.warns(ticnn.TicnnWarning, match="typo is empty"),
    ):
        assert collection.search(jpeg(1)) == []


def test_models_and_their_descriptors(photos, home):
    assert photos.add_model(write_onnx(home / "cells.onnx")).embedded == {"cells": 10}
    stored = photos.descriptors("cells")
    assert (stored.vectors.shape, stored.vectors.dtype) == ((10, 48), np.float32)
    assert photos.search_vector(stored.vectors[4], k=1, model="cells")[0].id == stored.ids[4]
    with pytest.warns(ticnn.TicnnWarning, match="'gone.jpg'"):
        assert photos.import_descriptors(["mug.jpg", "gone.jpg"], np.eye(2), "mine") == 1
    with pytest.warns(ticnn.TicnnWarning, match="described 1 of 10"):
        assert [hit.name for hit in photos.search_vector([3, 1], model="mine")] == [
            "photos/mug.jpg"
        ]
    for vector in [np.nan, 1], [[1, 0], [0, 1]], "text":
        with pytest.raises(ticnn.InvalidInput):
            photos.search_vector(vector, model="mine")
    with pytest.raises(ticnn.InvalidInput, match="siglip2"):
        photos.search_text("a mug")
    with pytest.raises(ticnn.Conflict):
        photos.set_default_model("mine")
    for name in "cells", "mine":
        photos.remove_model(name)
    assert [(model.name, model.default) for model in photos.models()] == [("ticnn-v2", True)]
