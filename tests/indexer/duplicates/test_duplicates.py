"""Which images are grouped."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks.copies import EDITS, copy_of, letter, saved, with_moved_part
from indexer.backends.index_options import IndexOptions
from indexer.duplicates import judge
from indexer.duplicates.candidates import CopySearch
from indexer.engine import Engine
from indexer.store.duplicates import DuplicateTables
from tests.support.copies import add, names, photo, proposed, sets, sprite
from tests.support.pictures import drawing, encode, jpeg, write
from ticnn.types.errors import StorageError
from ticnn.types.job_options import JobOptions


@pytest.fixture
def compared(monkeypatch):
    """Has an item for each pair whose originals are compared."""
    calls = []
    compare = judge.compare
    monkeypatch.setattr(judge, "compare", lambda *given: calls.append(1) or compare(*given))
    return calls


def groups(found):
    return [(group.kind, [image.name for image in group.images]) for group in found.groups]


def test_groups_follow_the_collection(place):
    with Engine(place) as collection:
        for seed in range(6):
            collection.add(jpeg(seed), str(seed))
        collection.add(encode(drawing(1).resize((240, 180)), quality=85), "smaller")
        twin = collection.add(jpeg(2), "twin").image
        assert groups(collection.duplicates()) == [
            ("near", ["1", "smaller"]),
            ("identical", ["2", "twin"]),
        ]
        assert groups(collection.duplicates(min_score=1)) == [("identical", ["2", "twin"])]
        collection.delete(twin.id)
        collection.add(encode(drawing(4), "PNG"), "smaller", replace=True)
        assert sets(collection) == [["4", "smaller"]]


def test_a_group_may_be_larger_than_a_search_and_take_several_calls(collection, tmp_path, compared):
    small = saved(drawing(0).resize((64, 48)), "PNG")
    collection.index([write(tmp_path / "p", {f"{n}.png": small + bytes(n) for n in range(200)})])
    assert not collection.duplicates(seconds=0).complete
    assert list(map(len, names(collection))) == [200]
    assert len(compared) < 3 * 200


def test_equal_bytes_are_sought_once_and_hide_no_other_copy(collection, tmp_path, monkeypatch):
    sought = []
    seek = CopySearch.seek
    monkeypatch.setattr(CopySearch, "seek", lambda *given: sought.append(1) or seek(*given))
    small = drawing(0).resize((64, 48))
    files = {f"{n}.{end}": saved(small, end) for n in range(40) for end in ("png", "bmp")}
    collection.index([write(tmp_path / "p", files)])
    assert (list(map(len, names(collection))), len(sought)) == ([80], 2)


@pytest.mark.parametrize("seed", range(6))
def test_sprites_that_differ_in_one_pixel(collection, seed):
    rng = np.random.default_rng(seed)
    first = sprite(seed)
    other = np.array(first)
    other[tuple(rng.integers(0, 32, 2))] ^= rng.permutation(np.uint8([0, 0, 16 << seed % 3]))
    other = Image.fromarray(other).resize([32 * (1 + seed % 3)] * 2, Image.Resampling.NEAREST)
    add(collection, a=first, other=other, b=saved(first, "GIF"))
    assert sets(collection) == [["a", "b"]]


def test_a_second_run_does_only_what_is_new(place, small_model, compared):
    with Engine(place, model=small_model) as collection:
        add(collection, a=photo(1), b=saved(photo(1)), c=photo(2))
        assert (names(collection), len(compared)) == ([["a", "b"]], 1)
    with Engine(place) as collection:
        assert (names(collection, seconds=0), len(compared)) == ([["a", "b"]], 1)
        add(collection, d=saved(photo(2)))
        assert collection.duplicates(seconds=0).checked == 3
        assert (names(collection), len(compared)) == ([["a", "b"], ["c", "d"]], 2)


def test_a_store_that_cannot_be_written_still_gives_its_groups(collection, monkeypatch, compared):
    def refuse(*_):
        raise StorageError("It is read-only.")

    add(collection, a=photo(1), b=saved(photo(1)))
    monkeypatch.setattr(DuplicateTables, "record", refuse)
    assert names(collection) == names(collection) == [["a", "b"]]
    assert len(compared) == 1


@pytest.mark.parametrize("local_features", [True, False])
def test_every_kind_of_copy_of_real_photos_and_no_other_view(tmp_path, data, local_features):
    paths = sorted((data / "ukbench").iterdir())[20:60]  # 26 and 27 look alike, as do 57 and 59
    rng = np.random.default_rng(0)
    with Engine(tmp_path) as collection:
        collection.index(paths, JobOptions(local_features=local_features))
        for path, edit in zip(paths[::4], EDITS, strict=True):
            collection.add(copy_of(Image.open(path), edit, rng), f"copy/{path.name}")
        found = sets(collection)
    assert found == [[f"copy/{path.name}", f"ukbench/{path.name}"] for path in paths[::4]]


def test_a_copy_is_sought_again_once_there_are_local_features(collection, tmp_path):
    folder = write(tmp_path / "p", {"a.jpg": 1, "b.jpg": 2})
    collection.index([folder], JobOptions(local_features=False))
    assert names(collection) == []
    collection.index([folder], JobOptions(local_features=True))
    assert collection.duplicates(seconds=0).checked == 0


@pytest.mark.parametrize(
    "folder",
    ["documents", "wallpapers", "animations", "burst", "white-logos", "twelve-bit", "raw-jxl"],
)
def test_pictures_that_only_look_alike(collection, data, folder):
    collection.index([data / "cases" / folder])
    assert collection.count() >= 3
    assert names(collection) == []


@pytest.mark.parametrize(("folder", "count"), [("borders", 12), ("hdr-pq", 6)])
def test_pairs_that_hardly_look_alike(collection, data, folder, count):
    collection.index([data / "cases" / folder])
    numbers = [{name.partition("/")[2][:2] for name in group} for group in names(collection)]
    assert [len(each) for each in numbers] == [1] * count


def test_white_logos_are_told_apart(tmp_path, data):
    logos = sorted((data / "cases/white-logos").iterdir())
    with Engine(tmp_path) as collection:
        collection.index(logos)
        firsts = [collection.search(logo.read_bytes())[0].image.name for logo in logos]
        assert firsts == [f"white-logos/{logo.name}" for logo in logos]
        assert collection.duplicates().groups == []


@pytest.mark.parametrize("seed", range(4))
def test_a_moved_part_makes_another_picture(collection, seed):
    changed = with_moved_part(photo(seed), np.random.default_rng(seed))
    add(collection, a=photo(seed), b=saved(changed, quality=60), c=saved(photo(seed), quality=60))
    assert sets(collection) == [["a", "c"]]


def test_one_digit_or_a_word_in_the_margin_makes_another_page(collection):
    stamped = letter(1, "1,380.00")
    ImageDraw.Draw(stamped).text((700, 1120), "Paid", "black", font_size=14)
    add(collection, a=letter(1, "1,380.00"), digit=letter(1, "1,880.00"), stamped=stamped)
    add(collection, b=saved(letter(1, "1,380.00"), quality=85))
    assert sets(collection) == [["a", "b"]]


def shirt(colour):
    picture = photo(3).convert("L").convert("RGB")
    ImageDraw.Draw(picture).ellipse((100, 60, 220, 180), colour)
    return picture


def test_a_chain_joins_no_pictures_that_differ(collection):
    red = shirt((200, 60, 60))
    add(collection, red=red, green=shirt((40, 143, 50)), grey=red.convert("L"))
    *coloured, grey = collection.images()
    assert all(collection._compare(grey, each).is_copy for each in coloured)
    assert sets(collection) in ([["grey", "red"]], [["green", "grey"]])
    collection.copies.choose(collection.named("grey").id)
    assert sets(collection) in ([["grey", "red"]], [["green", "grey"]])


def test_plain_pictures(collection):
    white = Image.new("RGB", (300, 200), "white")
    add(collection, white=white, small=white.resize((150, 100)), page=letter(1, "1"))
    add(collection, cream=Image.new("RGB", (300, 200), "#eed"), dot=white.resize((1, 1)))
    assert sets(collection) == [["small", "white"]]


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "TIFF", "PDF"])
def test_every_frame_or_page_counts(collection, kind):
    def file(*seeds):
        first, *later = map(drawing, seeds)
        return saved(first, kind, save_all=True, append_images=later)

    add(collection, a=file(1, 2, 3), b=file(1, 2, 3) + b"\n", other=file(1, 2, 4))
    add(collection, shorter=file(1, 2), still=file(1))
    assert sets(collection) == [["a", "b"]]


def test_links_are_one_file(collection, tmp_path):
    folder = write(tmp_path / "p", {"real.jpg": 1, "z.jpg": 2})
    (folder / "a-link.jpg").symlink_to("real.jpg")
    os.link(folder / "z.jpg", folder / "hard.jpg")
    collection.index([folder])
    assert (collection.count(), names(collection)) == (4, [])

    shutil.copy(folder / "real.jpg", folder / "zz.jpg")
    collection.index([folder])
    (group,) = collection.duplicates().groups
    assert [image.name for image in group.images] == ["p/real.jpg", "p/zz.jpg"]
    assert [member.links for member in group.members] == [["p/a-link.jpg"], []]
    assert group.bytes_to_gain == len(jpeg(1))


def test_a_raw_file_and_its_jpeg_are_both_kept(collection, data):
    raw = collection.add((data / "cases/raw-jxl/c.dng").read_bytes(), "IMG_1.dng").image
    developed = ImageOps.autocontrast(Image.open(io.BytesIO(collection.rendering(raw.id))), 2)
    add(collection, **{"IMG_1.JPG": saved(developed, quality=95)})
    (group,) = collection.duplicates().groups
    assert (group.raw_and_jpeg, group.copies, group.bytes_to_gain) == (True, [], 0)

    add(collection, mailed=saved(developed.resize((160, 120))))
    (group,) = collection.duplicates().groups
    assert (len(group.images), proposed(collection)) == (3, {"mailed": "IMG_1.JPG"})


def test_an_original_out_of_reach_is_named_and_tried_again(place, small_model, tmp_path):
    folder = write(tmp_path / "p", {"a.png": saved(photo(1), "PNG"), "b.jpg": saved(photo(1))})
    with Engine(place, model=small_model) as collection:
        collection.index([folder])
        (folder / "b.jpg").rename(tmp_path / "away")
        found = collection.duplicates()
        assert (found.complete, found.groups) == (True, [])
        assert [problem.name for problem in found.unread] == ["p/b.jpg"]
    (tmp_path / "away").rename(folder / "b.jpg")
    with Engine(place) as collection:
        assert names(collection) == [["p/a.png", "p/b.jpg"]]


def test_a_gif_may_lose_colours_but_not_an_object(collection):
    marked = photo(6)
    ImageDraw.Draw(marked).ellipse((150, 110, 162, 122), (255, 0, 255))
    add(collection, gif=saved(photo(6), "GIF"), marked=marked)
    assert names(collection) == []
    add(collection, original=photo(6))
    assert names(collection) == [["original", "gif"]]


@pytest.mark.parametrize(
    "size", [(16, 16), (17, 33), (16, 5000), (9000, 20), (40, 900), (3000, 200), (2, 300)]
)
def test_any_shape(collection, size):
    for seed, picture in enumerate([photo(7).resize(size), Image.new("RGB", size, "teal")]):
        add(collection, **{f"{seed}": picture, f"{seed} again": saved(picture, "BMP")})
    expected = [["0", "0 again"], ["1", "1 again"]] if min(size) >= 16 else []
    assert sets(collection) == expected


def test_files_as_people_have_them(collection, data):
    collection.index([data / "awkward"])
    groups = [{name.removeprefix("awkward/") for name in group} for group in names(collection)]
    (clean,) = [group for group in groups if "clean.png" in group]
    assert clean >= {"exif-turned.JPG", "cmyk.jpg", "phone.heic", "web.avif", "grey-16bit.png"}
    assert clean.isdisjoint({"animated.png", "cutout-alpha.png", "truncated.jpg"})


def test_an_approximate_index_proposes_copies_too(tmp_path, small_model):
    files = {f"{seed}.jpg": saved(drawing(seed).resize((64, 48))) for seed in range(130)}
    files["7.png"] = saved(Image.open(io.BytesIO(files["7.jpg"])), "PNG")
    options = IndexOptions(factory="IVF2,Flat")
    with Engine(tmp_path / "c", model=small_model, index=options) as collection:
        collection.index([write(tmp_path / "p", files)], JobOptions(local_features=False))
        assert collection.describe().index.type == "IVF2,Flat"
        assert sets(collection) == [["p/7.jpg", "p/7.png"]]
