"""A file's pages and frames are found one by one, and moved, pruned and restored together."""

from contextlib import closing

import numpy as np
import pytest

from indexer.engine import Engine
from indexer.ingest.export import export_descriptors
from indexer.maintenance.removal import exclude_images
from indexer.maintenance.transfer import copy_collection
from model.imaging import Box
from tests.support.jobs import PRUNE, archive, counts, failing_reads, failures, names
from tests.support.media import pdf, video
from tests.support.pictures import drawing, encode, jpeg, view, write
from ticnn.types.errors import Cancelled, Conflict
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.limits import Limits
from ticnn.types.search_options import SearchOptions

PLAIN = JobOptions(local_features=False)
BOOK = ["p/book.pdf", "p/book.pdf#page=2", "p/book.pdf#page=3"]


def identities(collection):
    assert collection.check(originals=True).problems == []
    return {image.name: (image.id, image.metadata) for image in collection.images()}


def best(collection, seed, **options):
    return collection.search(view(seed, 1), SearchOptions(**options))[0]


@pytest.fixture
def folder(tmp_path, either):
    path = write(tmp_path / "p", {"book.pdf": pdf(1, 2, 3), "photo.jpg": 9})
    either.index([path])
    for image in either.images():
        either.update_metadata(image.id, {"was": image.name})
    return path


@pytest.mark.parametrize("packed", ["", ".zip", ".tar.gz"])
def test_a_view_finds_its_page_or_its_time(collection, tmp_path, other_model, packed):
    files = {"book.pdf": pdf(1, 2, 3), "clip.mp4": video((4, 1), (5, 1.5), (6, 1))}
    path = (
        archive(tmp_path / f"p{packed}", files.items()) if packed else write(tmp_path / "p", files)
    )
    result = collection.index([path])
    assert (result.added, result.parts, result.failed, result.warnings) == (2, 4, [], [])
    wanted = {1: BOOK[0], 3: BOOK[2], 4: "p/clip.mp4", 6: "p/clip.mp4#t=2.5"}
    for seed, name in wanted.items():
        hit = best(collection, seed, rerank=True)
        assert (hit.image.name, hit.match.verified) == (name, True)
    page = collection.named(BOOK[2])
    assert collection.original(page.id) == files["book.pdf"]
    assert collection.search(page.id, box=Box(5, 5, 315, 235))[0].image == page
    again = collection.index([path])
    assert (counts(again), again.parts) == ((0, 0, 2, 0), 0)
    collection.reindex(other_model)
    assert collection.search(jpeg(3))[0].image == page


def test_parts_follow_their_file_through_a_swap(either, folder):
    write(folder, {"other.pdf": pdf(4, 5)})
    either.index([folder])
    before = identities(either)
    (folder / "book.pdf").rename(folder / "spare")
    (folder / "other.pdf").rename(folder / "book.pdf")
    (folder / "spare").rename(folder / "other.pdf")
    result = either.index([folder], PRUNE)
    swap = {"book": "other", "other": "book", "photo": "photo"}
    after = {f"p/{swap[n[2:].split('.')[0]]}.{n.split('.')[1]}": i for n, i in before.items()}
    assert (identities(either), result.moved, result.parts) == (after, 2, 0)


def test_parts_are_pruned_with_their_file_and_return_with_it(either, folder):
    before = identities(either)
    (folder / "book.pdf").unlink()
    assert either.index([folder], PRUNE).removed == 1
    assert list(identities(either)) == ["p/photo.jpg"]
    either.index([folder], PRUNE)
    either.index([write(folder, {"new.pdf": pdf(1, 2, 3)})])
    assert identities(either) == {name.replace("book", "new"): i for name, i in before.items()}


def pages(collection):
    """The id and metadata of each page of the book, in their order."""
    return [each for name, each in sorted(identities(collection).items()) if "book" in name]


@pytest.mark.parametrize("seeds", [(1, 7, 2, 3), (7, 1, 2, 3), (2, 3), (3, 1, 7)])
def test_pages_keep_their_ids_and_metadata_wherever_they_go(either, folder, seeds):
    for image_id, _ in pages(either):
        either.update_metadata(image_id, {"book": "atlas"})
    before = dict(zip((1, 2, 3), pages(either), strict=True))
    either.index([write(folder, {"book.pdf": pdf(*seeds)})])
    for seed, page in zip(seeds, pages(either), strict=True):
        if seed in before:
            assert page == before[seed]
        else:
            assert (page[0] > 4, page[1]) == (True, {"book": "atlas"})


def test_an_edited_or_excluded_page_is_followed_too(collection, tmp_path):
    def book(*pictures):
        data = encode(pictures[0], "PDF", save_all=True, append_images=pictures[1:])
        collection.index([write(tmp_path / "p", {"book.pdf": data})], PLAIN)

    book(*map(drawing, (1, 2, 3)))
    second = collection.update_metadata(collection.named(BOOK[1]).id, {"page": "second"})
    exclude_images(collection.store, Filter(name=BOOK[2]))
    book(drawing(1), drawing(3), drawing(7), drawing(2).convert("L").convert("RGB"))
    assert names(collection) == [BOOK[0], BOOK[2], "p/book.pdf#page=4"]
    assert pages(collection)[2] == (second.id, {"page": "second"})
    assert [image.name for image in collection.excluded()] == [BOOK[1]]
    book(drawing(4), drawing(5))
    assert [metadata for _, metadata in pages(collection)] == [{}, {}]
    assert (min(image.id for image in collection.images()), collection.excluded()) == (5, [])


def test_a_video_or_a_pdf_on_a_disk_may_have_any_size(tmp_path, small_model, monkeypatch):
    for module in "base", "rereading", "originals":
        monkeypatch.setattr(f"indexer.sources.{module}.BY_PATH_BYTES", 1000)
    files = {"book.pdf": pdf(1, 2), "clip.mp4": video((4, 1), (5, 1)), "photo.jpg": 3}
    limits = Limits(max_file_bytes=1000)
    with Engine(tmp_path / "c", model=small_model, limits=limits) as collection:
        folder = write(tmp_path / "p", files)
        with failing_reads(lambda path: path.parent == folder):
            result = collection.index([folder])
        assert (list(failures(result)), result.warnings) == (["p/photo.jpg"], [])
        assert collection.count() == collection.describe().local_features.images == 4
        assert collection.rendering(collection.named(BOOK[1]).id).startswith(b"\x89PNG")


def test_one_page_or_the_whole_file_can_be_removed_and_restored(either, folder):
    before = identities(either)
    assert exclude_images(either.store, Filter(name=BOOK[1])) == [BOOK[1]]
    either.index([folder], PRUNE)
    assert exclude_images(either.store, Filter(prefix=BOOK[0])) == [BOOK[0], BOOK[2]]
    assert (either.index([folder], PRUNE).excluded, names(either)) == (1, ["p/photo.jpg"])
    assert either.restore().restored == [BOOK[0]]
    assert BOOK[1] not in names(either)
    assert either.restore().restored == [BOOK[1]]
    assert identities(either) == before
    assert either.describe().local_features.images == 4


def test_a_deleted_page_returns_with_the_next_scan(either, folder):
    either.delete(either.named(BOOK[1]).id)
    assert (either.index([folder]).parts, names(either)[:3]) == (1, BOOK)


def test_an_upload_has_its_pages_at_once(either):
    book = either.add(pdf(1, 2, 3), BOOK[0], {"sku": "7"}).image
    assert [image.metadata for image in either.images()] == [{"sku": "7"}] * 3
    assert best(either, 3, rerank=True).image.name == BOOK[2]
    with pytest.raises(Conflict, match="page or frame"):
        either.add(jpeg(0), BOOK[1], replace=True)
    before = identities(either)
    either.delete(book.id, exclude=True)
    either.restore()
    assert identities(either) == before
    either.delete(book.id)
    assert identities(either) == {}


def test_a_stopped_job_carries_on_with_the_missing_pages(collection, tmp_path):
    path = write(tmp_path / "p", {"long.pdf": pdf(*range(12))})

    def stop(progress):
        if collection.count() > 1:
            raise Cancelled

    with pytest.raises(Cancelled):
        collection.index([path], report=stop)
    stored = collection.count()
    assert 1 < stored < 12
    assert (collection.index([path]).parts, collection.count()) == (12 - stored, 12)


def test_a_bad_file_fails_alone(collection, tmp_path):
    files = {"a.pdf": pdf(1, 2)[:300], "b.mp4": video((1, 1))[:900], "c.nef": b"II*\0junk"}
    result = collection.index([write(tmp_path / "p", files | {"good.pdf": pdf(1, 2)})])
    assert sorted(failures(result)) == [f"p/{name}" for name in files]
    assert names(collection) == ["p/good.pdf", "p/good.pdf#page=2"]


def test_a_copied_file_is_one_duplicate_however_many_pages_it_has(collection, tmp_path):
    collection.index([write(tmp_path / "p", {"a.pdf": pdf(1, 2, 2), "b.pdf": pdf(1, 2, 2)})])
    (group,) = collection.duplicates().groups
    assert [image.name for image in group.images] == ["p/a.pdf", "p/b.pdf"]


def test_embed_writes_every_page(collection, tmp_path):
    path = write(tmp_path / "p", {"book.pdf": pdf(1, 2, 3)})
    export_descriptors([path], tmp_path / "out.npz", collection.checkpoint())
    with closing(np.load(tmp_path / "out.npz")) as arrays:
        assert arrays["names"].tolist() == BOOK


def test_a_copy_of_the_collection_keeps_the_parts_together(either, folder, place, new_place):
    exclude_images(either.store, Filter(name=BOOK[1]))
    target = new_place()
    copy_collection(place, target)
    with Engine(target) as copy:
        assert identities(copy) == identities(either)
        assert copy.count(Filter.parse(["file.caption=Pictures"])) == 2
        assert copy.restore().restored == [BOOK[1]]
