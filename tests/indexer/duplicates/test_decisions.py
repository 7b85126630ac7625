"""Choosing a keeper, marking images as not duplicates, and removing copies."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.copies import saved
from indexer.duplicates.decisions import Decisions
from indexer.engine import Engine
from indexer.maintenance.transfer import copy_collection
from tests.support.copies import names, photo
from tests.support.pictures import jpeg, write
from ticnn.types.errors import Conflict, InvalidInput
from ticnn.types.job_options import JobOptions
from ticnn.types.limits import Limits

A, B, C, OTHER = "p/a.png", "p/b.jpg", "p/c.jpg", "p/other.jpg"


@pytest.fixture
def folder(tmp_path):
    files = {"a.png": saved(photo(1), "PNG"), "b.jpg": saved(photo(1), quality=80)}
    return write(tmp_path / "p", files | {"c.jpg": saved(photo(1), quality=50), "other.jpg": 2})


@pytest.fixture
def ids(either, folder):
    either.index([folder])
    return {image.name: image.id for image in either.images()}


def test_decisions_outlast_a_restart_a_rescan_and_a_copy(either, ids, folder, place, new_place):
    assert names(either) == [[A, B, C]]
    either.copies.choose(ids[B])
    either.copies.dismiss([ids[C]], [ids[A], ids[B]])
    (folder / "c.jpg").rename(folder / "moved.jpg")
    either.index([folder], JobOptions(prune=True))
    target = new_place()
    copy_collection(place, target)
    for each in place, target:
        with Engine(each) as reopened:
            assert names(reopened) == [[B, A]]
            assert reopened.duplicates().dismissed == 1
    assert either.copies.reconsider([ids[C]]) == 1
    assert names(either) == [[B, A, "p/moved.jpg"]]


def test_a_new_copy_does_not_rejoin_what_was_set_apart(collection):
    first, second = (collection.add(jpeg(1), name).image.id for name in "ab")
    collection.copies.dismiss([first, second])
    assert names(collection) == []
    collection.add(jpeg(1), "c")
    assert names(collection) == [["a", "c"]]
    with pytest.raises(Conflict, match="marked as no duplicate"):
        collection.copies.remove(first, [second])
    with pytest.raises(InvalidInput, match="at least two"):
        collection.copies.dismiss([first, first])


def test_the_keeper_gains_what_only_the_others_had(either, ids, folder):
    either.update_metadata(ids[A], {"sku": "1", "tags": ["red"]})
    either.update_metadata(ids[B], {"sku": "2", "tags": ["red", "mug"], "shelf": 4})
    assert either.copies.remove(ids[A], [ids[B], ids[C]]) == [B, C]
    assert either.get(ids[A]).metadata == {"sku": "1", "tags": ["red", "mug"], "shelf": 4}
    assert either.copies.remove(ids[A], [ids[B]]) == []
    assert either.index([folder]).added == 0
    assert (names(either), len(list(folder.iterdir()))) == ([], 4)
    assert either.restore().restored == [B, C]
    assert either.get(ids[B]).metadata["sku"] == "2"


def test_the_last_copy_stays_when_two_disagree(either):
    def remove(pair):
        try:
            return either.copies.remove(pair[0], pair[1:])
        except Conflict as error:
            return str(error)

    for seed in range(5):
        pair = [either.add(jpeg(seed), f"{seed}{name}").image.id for name in "ab"]
        with ThreadPoolExecutor(2) as threads:
            outcomes = list(threads.map(remove, [pair, pair[::-1]]))
        assert sum("the last copy" in outcome for outcome in outcomes) == 1, outcomes
        assert either.count() == seed + 1


@pytest.mark.parametrize("step", ["_files", "readable_keeper", "with_other_names", "check_copy"])
@pytest.mark.parametrize("agrees", [True, False])
def test_another_removal_between_any_two_steps(collection, monkeypatch, step, agrees):
    first, second = (collection.add(jpeg(1), name).image.id for name in "ab")
    original = getattr(Decisions, step)

    def overtaken(*arguments):
        result = original(*arguments)
        monkeypatch.setattr(Decisions, step, original)
        keeper, copy = (first, second) if agrees else (second, first)
        collection.copies.remove(keeper, [copy])
        return result

    monkeypatch.setattr(Decisions, step, overtaken)
    if agrees:
        assert collection.copies.remove(first, [second]) == []
    else:
        with pytest.raises(Conflict, match="the last copy"):
            collection.copies.remove(first, [second])
    assert collection.count() == 1


def test_nothing_goes_unless_the_keeper_can_stand_in(either, ids, folder):
    with pytest.raises(Conflict, match="is no copy of"):
        either.copies.remove(ids[A], [ids[B], ids[OTHER]])
    with pytest.raises(InvalidInput, match="both kept and removed"):
        either.copies.remove(ids[A], [ids[A], ids[B]])
    (folder / "a.png").write_bytes(jpeg(3))
    with pytest.raises(Conflict, match="keeper cannot be read"):
        either.copies.remove(ids[A], [ids[B]])
    assert either.count() == 4


def test_metadata_that_would_not_fit_is_not_lost(tmp_path, small_model):
    with Engine(tmp_path, model=small_model, limits=Limits(max_metadata_bytes=100)) as small:
        for name in "ab":
            small.add(jpeg(1), name, {name: 70 * "x"})
        for name in "cd":
            small.add(jpeg(2), name)
        result = small.copies.remove_groups(small.duplicates().groups)
        assert (result.removed, [each.name for each in result.skipped]) == (["d"], ["a"])


def test_a_missing_file_is_not_proposed(either, ids, folder):
    assert names(either) == [[A, B, C]]
    either.copies.remove(ids[B], [ids[C]])
    (folder / "a.png").unlink()
    assert names(either) == [[B, A]]
