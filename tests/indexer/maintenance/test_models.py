"""Several models in one collection, in either store."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.evaluation.run import EvaluationOptions
from indexer.ingest.runners import local
from indexer.maintenance.descriptor_files import NamedVectors, read_file
from indexer.maintenance.transfer import copy_collection
from indexer.search.vectors import unit_vectors
from model.runtime import Compute
from tests.conftest import random_alexnet
from tests.support.encoders import COLOURS, MeanColour, write_onnx
from tests.support.pictures import encode, jpeg, view, write
from ticnn.types.errors import Cancelled, Conflict, InvalidInput, ModelError, NotFound, TooLarge
from ticnn.types.search_options import SearchOptions

PLAIN = SearchOptions(rerank=False)
OTHER = SearchOptions(k=50, model="other", rerank=False)


def counts(collection):
    return {model.name: model.images for model in collection.models.all()}


def names(hits):
    return [hit.image.name for hit in hits]


@pytest.fixture
def root(either, tmp_path):
    folder = write(tmp_path / "p", {f"{n}.jpg": n for n in range(6)})
    either.index([folder])
    return folder


def test_an_added_model_answers_as_a_collection_of_its_own_would(
    either, root, other_model, tmp_path
):
    before = either.search(jpeg(1), PLAIN)
    assert either.models.add(other_model).embedded == {"other": 6}
    with Engine(tmp_path / "alone", model=other_model) as alone:
        alone.index([root])
        expected = alone.search(view(1, 2), PLAIN)
    found = either.search(view(1, 2), OTHER)
    assert names(found) == names(expected)
    assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected], abs=1e-5)
    assert either.search(jpeg(1), PLAIN) == before
    assert either.describe().reindexing_to == []
    assert (
        either.evaluate(EvaluationOptions("transforms", False, sample=1, model="other")).model.name
        == "other"
    )


def test_it_follows_every_change_that_another_process_makes(either, place, root, other_model):
    with Engine(place) as reader:
        either.models.add(other_model)
        assert len(reader.search(jpeg(0), OTHER)) == 6
        either.add(jpeg(7), "upload.jpg")
        assert either.index([write(root, {"0.jpg": 8, "new.jpg": 9})]).embedded == {"other": 2}
        either.delete(either.named("p/1.jpg").id, exclude=True)
        assert "p/1.jpg" not in names(reader.search(jpeg(1), OTHER))
        either.restore()
        for seed, name in (7, "upload.jpg"), (8, "p/0.jpg"), (9, "p/new.jpg"), (1, "p/1.jpg"):
            best = reader.search(jpeg(seed), OTHER)[0]
            assert (best.image.name, best.score) == (name, pytest.approx(1, abs=1e-4))
        assert counts(reader) == {"small": 8, "other": 8}
        either.models.remove("other")
        with pytest.raises(InvalidInput, match=r"no model 'other'\. Choose from: small"):
            reader.search(jpeg(0), OTHER)
    with closing(open_store(place, None)) as store, store.database.read() as db:
        assert db.execute("SELECT count(*) FROM descriptors").fetchone() == (8,)


def test_a_stopped_addition_answers_with_a_warning_and_resumes(
    either, root, other_model, monkeypatch
):
    def stop(progress):
        if progress.done >= 4:
            raise Cancelled("stop")

    monkeypatch.setattr(local, "COMMIT_IMAGES", 2)
    with pytest.raises(Cancelled):
        either.models.add(other_model, stop)
    warnings = []
    assert len(either.search(jpeg(0), OTHER, warn=warnings.append)) == 4
    assert "described 4 of 6 images" in warnings[0]
    assert (either.check().ok, either.models.unfinished()) == (True, ["other"])
    with pytest.raises(NotFound, match=r"no descriptor of p/5\.jpg yet"):
        either.search(6, OTHER)
    assert names(either.search(6, SearchOptions(rerank=True)))[0] == "p/5.jpg"
    with pytest.raises(Conflict, match="lacks 2 images"):
        either.models.set_default("other")
    assert either.models.add("other").embedded == {"other": 2}
    assert len(either.search(jpeg(0), OTHER, warn=pytest.fail)) == 6


def test_switching_and_reindexing_keep_the_other_models(either, root, other_model, embedded):
    either.models.add(other_model)
    either.models.set_default("other")
    assert list(counts(either)) == ["other", "small"]
    with pytest.raises(Conflict, match="is the default model"):
        either.models.remove("other")
    either.reindex(random_alexnet(2, "small"))
    assert counts(either) == {"small-2": 6, "small": 6}
    embedded.clear()
    assert either.models.add("small").embedded == {"small": 0}
    assert (embedded, either.check().ok) == ([], True)


def test_a_lost_original_is_a_warning_and_thumbnails_stand_in(either, root, other_model):
    (root / "2.jpg").unlink()
    (warning,) = either.models.add(other_model).warnings
    assert "lacks 1 images" in warning.reason
    assert either.models.add("other", use_thumbnails=True).embedded == {"other": 1}


def test_a_copy_has_every_model(either, place, new_place, root, tmp_path):
    either.models.add(write_onnx(tmp_path / "cells.onnx"))
    (tmp_path / "cells.onnx").unlink()
    target = new_place()
    Engine(target, model=random_alexnet(3)).close()  # so that the generations shift
    copy_collection(place, target)
    with Engine(target) as copied:
        copied.add(jpeg(9), "new.jpg")
        assert counts(copied) == {"small": 7, "cells": 7}
        assert names(copied.search(jpeg(9), SearchOptions(k=1, model="cells"))) == ["new.jpg"]


def test_only_a_rerank_and_its_warm_up_load_the_other_models(
    collection, tmp_path, other_model, monkeypatch
):
    collection.index([write(tmp_path / "p", {"a.jpg": 0})])
    collection.models.add(other_model)
    opened = []
    open_runtime = Compute.open
    monkeypatch.setattr(
        Compute, "open", lambda c, model: opened.append(model.name) or open_runtime(c, model)
    )
    (tmp_path / "collection/cache/index-2.faiss").unlink()
    with Engine(tmp_path / "collection") as served:
        served.rescan()
        served.search(jpeg(0), PLAIN)
        served.maintain()
        assert (opened, counts(served)) == (["small"], {"small": 1, "other": 1})
        assert not (tmp_path / "collection/cache/index-2.faiss").exists()
        served.warm_up()
        assert opened == ["small", "other"]


def test_rerank_takes_candidates_and_evidence_from_the_other_models(collection, tmp_path):
    """Nothing has texture, and only the added model knows which picture goes with the query."""

    def ramp(seed):
        colours = np.random.default_rng(seed).integers(256, size=(2, 2, 3), dtype=np.uint8)
        return Image.fromarray(colours).resize((64, 48), Image.Resampling.BILINEAR)

    collection.index(
        [write(tmp_path / "p", {f"{n}.png": encode(ramp(n), "PNG") for n in range(60)})]
    )
    query = encode(ramp(99), "PNG")
    last = collection.search(query, SearchOptions(k=60))[-1].image
    pair = ramp(99), ramp(int(Path(last.name).stem))

    class KnowsBetter:
        name = "knows-better"

        def encode(self, images):
            seeds = [0 if image in pair else np.asarray(image).sum() for image in images]
            return [np.random.default_rng(seed).normal(size=16) for seed in seeds]

    options = SearchOptions(k=3, rerank=True)
    assert last.name not in names(collection.search(query, options))
    collection.models.add(KnowsBetter())
    assert last.name in names(collection.search(query, options))
    collection.update_metadata(last.id, {"sold": True})
    collection.update_metadata(1 + last.id % 60, {"sold": False})
    unsold = SearchOptions.of(rerank=True, filter="sold=false")
    assert [hit.image.id for hit in collection.search(query, unsold)] == [1 + last.id % 60]


def test_an_encoder_object_searches_by_words_and_must_be_passed_again(either, place):
    for name, colour in COLOURS.items():
        either.add(encode(Image.new("RGB", (40, 30), colour)), name, {"warm": name == "red"})
    with pytest.raises(InvalidInput, match="ticnn models add siglip2"):
        either.search("blue")
    either.models.add(MeanColour())
    assert names(either.search("  blue\n", SearchOptions(k=1))) == ["blue"]
    assert names(either.search("blue", SearchOptions(group_by="warm"))) == ["blue", "red"]
    assert names(either.search("blue", SearchOptions.of(filter="warm=true"))) == ["red"]
    for text, error in (" ", InvalidInput), ("\ud800", InvalidInput), ("a" * 1001, TooLarge):
        with pytest.raises(error):
            either.search(text)

    with Engine(place) as without:
        without.add(jpeg(0), "later")
        assert names(without.search(jpeg(0), SearchOptions(rerank=True)))[0] == "later"
        assert names(without.search(1, SearchOptions(k=1, model="mean-colour", rerank=True))) == [
            "red"
        ]
        with pytest.raises(ModelError, match="is a Python object"):
            without.search("red")
    with Engine(place, encoders=[MeanColour()]) as again:
        assert again.rescan().embedded == {"mean-colour": 1}
    changed = MeanColour()
    changed.encode = lambda images: [(1, 0, 0)] * len(images)
    with pytest.raises(ModelError, match="other descriptors"):
        Engine(place, encoders=[changed])


def test_exported_descriptors_spare_another_collection_the_embedding(
    either, root, other_model, tmp_path, embedded
):
    with Engine(tmp_path / "elsewhere", model=other_model) as elsewhere:
        elsewhere.index([root])
        assert elsewhere.models.export(tmp_path / "out.npz") == 6
    given = read_file(tmp_path / "out.npz")
    assert either.models.import_vectors(given).imported == 6
    assert names(either.search(7 * given.vectors[3], OTHER))[0] == "p/3.jpg"
    with pytest.raises(ModelError, match="only imported descriptors"):
        either.search(jpeg(3), OTHER)
    with pytest.raises(Conflict, match="cannot be the default"):
        either.models.set_default("other")
    embedded.clear()
    assert (either.models.add(other_model).embedded, embedded) == ({"other": 0}, [])
    assert names(either.search(jpeg(3), OTHER))[0] == "p/3.jpg"


def test_own_vectors_for_some_images(either, root):
    vectors = [[1, 0], [0, 1], [1, 1]]
    result = either.models.import_vectors(
        NamedVectors.of(["0.jpg", "p/1.jpg", "x"], vectors, "mine")
    )
    assert (result.imported, [problem.name for problem in result.unmatched]) == (2, ["x"])
    mine = SearchOptions(model="mine")
    assert names(either.search([1, 3], mine)) == ["p/1.jpg", "p/0.jpg"]
    either.models.import_vectors(NamedVectors.of(["0.jpg"], [[1, 3]], "mine"))
    assert names(either.search([1, 3], mine)) == ["p/0.jpg", "p/1.jpg"]
    with pytest.raises(InvalidInput, match="vectors of 2 values, not 3"):
        either.models.import_vectors(NamedVectors.of(["0.jpg"], [[1, 2, 3]], "mine"))
    with pytest.raises(Conflict, match="lack its fingerprint"):
        either.models.import_vectors(NamedVectors.of(["0.jpg"], np.ones((1, 256)), "small"))
    either.add(jpeg(7))
    assert (either.rescan().warnings, counts(either)) == ([], {"small": 7, "mine": 2})


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"names": np.array(["a"], object), "descriptors": [[1.0]]}, "plain arrays"),
        ({"names": ["a"]}, "plain arrays"),
        ({"names": ["a", "b"], "descriptors": [[1.0]]}, "one vector for each name"),
        ({"names": [1], "descriptors": [[1.0]]}, "must be text"),
        ({"names": ["a", "b"], "descriptors": [[1.0], [np.nan]]}, "finite"),
        ({"names": ["a"], "descriptors": [[0, 0]]}, "zeros"),
    ],
)
def test_a_wrong_file_of_descriptors(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InvalidInput, match=cause):
        read_file(tmp_path / "a.npz")


@given(
    arrays(np.float64, 5, elements=st.floats(allow_nan=False, allow_infinity=False)).filter(np.any)
)
def test_any_finite_vector_becomes_a_unit_one(vector):
    (unit,) = unit_vectors(vector)
    assert np.linalg.norm(unit) == pytest.approx(1)
    assert np.abs(unit)[np.abs(vector).argmax()] == np.abs(unit).max()
