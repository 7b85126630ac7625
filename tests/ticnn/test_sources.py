"""Indexing, removing and restoring, through a `Collection` and through a `Client`."""

import pytest

import ticnn
from benchmarks.harness.processes import serving
from tests.support.pictures import jpeg, write

pytestmark = pytest.mark.filterwarnings("error::ticnn.TicnnWarning")


@pytest.fixture(params=["local", "remote"])
def photos(request, tmp_path, small_model):
    """An empty collection."""
    if request.param == "local":
        with ticnn.Collection(tmp_path / "c", model=small_model) as collection:
            yield collection
    else:
        with (
            serving(tmp_path / "c", model=small_model, roots=tmp_path) as server,
            ticnn.Client(server.base_url) as client,
        ):
            yield client


def names(images):
    return [image.name for image in images]


def test_index_remove_restore_and_sources(photos, tmp_path):
    write(tmp_path, {"one #1/a.jpg": 1, "one #1/b.jpg": 2, "two/c.jpg": 3, "two/bad.jpg": b""})
    result = photos.index([tmp_path / "one #1", str(tmp_path / "two")])
    assert (result.added, names(result.failed)) == (3, ["two/bad.jpg"])
    assert photos.index(str(tmp_path / "two")).unchanged == 1
    labelled = photos.update_metadata(photos.named("one #1/a.jpg"), {"sku": "7"})

    assert photos.remove([]) == []
    with pytest.raises(ticnn.InvalidInput, match="which images"):
        photos.remove()
    assert photos.remove(prefix="one #1/", dry_run=True) == ["one #1/a.jpg", "one #1/b.jpg"]
    assert photos.remove(filter={"sku": 7}) == [labelled.name]
    with pytest.warns(ticnn.TicnnWarning, match="typo.jpg"):
        assert photos.remove(["one #1/b.jpg", "typo.jpg"]) == ["one #1/b.jpg"]
    photos.delete(photos.named("two/c.jpg"), exclude=True)
    assert photos.index().added == 0
    assert len(photos) == 0
    assert names(photos.excluded(prefix="one")) == ["one #1/a.jpg", "one #1/b.jpg"]

    assert photos.restore(labelled.name) == [labelled.name]
    assert photos.get(labelled).metadata == {"sku": "7"}
    (tmp_path / "two/c.jpg").unlink()
    with pytest.warns(ticnn.TicnnWarning, match="two/c.jpg"):
        assert photos.restore() == ["one #1/b.jpg"]

    assert {source.name: source.images for source in photos.sources()} == {"one #1": 2, "two": 0}
    assert [photos.remove_source(name) for name in ("one #1", "two")] == [2, 0]
    assert photos.sources() == []


def test_a_collection_outlives_a_change_of_directory(tmp_path, small_model, monkeypatch):
    write(tmp_path, {"photos/a.jpg": 1, "more/b.jpg": 2})
    monkeypatch.chdir(tmp_path)
    with ticnn.Collection("db", model=small_model) as collection:
        collection.index("photos")
        monkeypatch.chdir(tmp_path / "more")
        collection.index("b.jpg")
        assert collection.original(collection.named("photos/a.jpg")) == jpeg(1)
        assert collection.check(originals=True).problems == []
    assert [path.name for path in (tmp_path / "more").iterdir()] == ["b.jpg"]
