from PIL import Image, ImageEnhance, ImageOps

from indexer.collection import Collection
from indexer.duplicates import copies
from tests.support.pictures import drawing, encode, jpeg, write


def groups(found):
    return [(group.kind, [image.name for image in group.images]) for group in found.groups]


def test_groups_follow_the_collection(place):
    with Collection(place) as collection:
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
        assert [sorted(names) for _, names in groups(collection.duplicates())] == [["4", "smaller"]]


def test_a_group_may_be_larger_than_a_search_and_take_several_calls(collection, tmp_path):
    collection.index([write(tmp_path / "p", {f"{n}.jpg": jpeg(0) + bytes(n) for n in range(200)})])
    assert not collection.duplicates(seconds=0).complete
    found = collection.duplicates()
    assert (found.complete, [len(group.images) for group in found.groups]) == (True, [200])


def test_a_pair_is_compared_once(collection, monkeypatch):
    compared = []
    is_copy = copies.is_copy
    monkeypatch.setattr(copies, "is_copy", lambda *pair: compared.append(pair) or is_copy(*pair))
    for seed in range(3):
        collection.add(jpeg(seed))
    assert (collection.duplicates(min_score=0.5).groups, len(compared)) == ([], 3)


def test_copies_of_real_photos_are_grouped_and_other_views_are_not(tmp_path, data):
    paths = sorted((data / "ukbench").iterdir())[800:880]
    edits = [
        lambda image: image.resize((320, 240)),
        lambda image: image.crop((30, 10, 620, 450)),
        lambda image: image.rotate(90, expand=True),
        lambda image: ImageEnhance.Brightness(image).enhance(1.15),
        ImageOps.mirror,
    ]
    with Collection(tmp_path) as collection:
        collection.index(paths)
        for path, edit in zip(paths[::8], edits * 2, strict=True):
            collection.add(encode(edit(Image.open(path)), quality=70), f"copy/{path.name}")
        found = [sorted(names) for _, names in groups(collection.duplicates())]
    assert found == [[f"copy/{path.name}", f"ukbench/{path.name}"] for path in paths[::8]]


def test_white_logos_are_told_apart(tmp_path, data):
    logos = sorted((data / "cases/white-logos").iterdir())
    with Collection(tmp_path) as collection:
        collection.index(logos)
        firsts = [collection.search(logo.read_bytes())[0].image.name for logo in logos]
        assert firsts == [f"white-logos/{logo.name}" for logo in logos]
        assert collection.duplicates().groups == []
