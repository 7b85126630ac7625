"""Dates, lists, negation and Unicode forms, in both stores and in memory alike."""

from unicodedata import normalize

import pytest

from indexer.engine import Engine
from tests.support import formats
from tests.support.jobs import small
from tests.support.media import exif
from tests.support.pictures import drawing, encode, write
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions

NFD_CAFE = normalize("NFD", "Café")
IMAGES = {
    f"Été/{NFD_CAFE}.jpg": {"place": NFD_CAFE, "tags": ["red", 7, 2.5], "sold": "2024-05-31 14:03"},
    "Straße_1.jpg": {"place": "Café", "tags": ["blue", "red"], "sold": "2024-06-01", "price": 1000},
    "100%.JPG": {"tags": "blue", "sold": "2023-12", "price": "12.5"},
    "plain.jpg": {"tags": [], "sold": "soon"},
}
CASES = {
    "place=Café": [0, 1],
    f"place={NFD_CAFE}": [0, 1],
    "place!=Café": [2, 3, 4],
    "tags=red": [0, 1],
    "tags=2.50": [0],
    "tags!=red|blue": [3, 4],
    "tags>6": [0],
    "tags>7": [],
    "price<1000": [2],
    "price>=1000": [1],
    "sold>=2024": [0, 1],
    "sold<2024": [2],
    "sold<=2024-05": [0, 2],
    "sold>2024-05-31": [1],
    "sold>2024-05-31T14:00": [0, 1],
    "sold<2024-05-31 14:04:00+02:00": [0, 2],
    "sold=2024": [],
    "file.taken=2024-05|1999": [4],
    "file.taken!=2024": [0, 1, 2, 3],
    "file.taken>2024-05-31T14:03:09": [4],
    "file.latitude<0": [4],
    "file.camera=NIKON D750": [4],
}
NAMES = [
    (Filter(prefix=normalize("NFD", "Été/Café")), [0]),
    (Filter(prefix="Été/Café"), [0]),
    (Filter(name="Été/Café.jpg"), [0]),
    (Filter(contains="CAFÉ."), [0]),
    (Filter(contains="cafe"), []),
    (Filter(contains="STRASSE"), [1]),
    (Filter(contains="%"), [2]),
    (Filter(contains="_"), [1]),
    (Filter(contains="0%.jpg"), [2]),
    (Filter(contains="\0"), []),
    (Filter(contains="n.J", prefix="p"), [3]),
]


@pytest.fixture
def filled(either):
    for number, (name, metadata) in enumerate(IMAGES.items()):
        either.add(small(number), name, metadata)
    either.add(encode(drawing(0), exif=exif()), "dated.jpg")
    return either


def test_the_store_and_the_filter_itself_keep_the_right_images(filled):
    images = filled.images()
    for keep, wanted in [*((Filter.parse([text]), kept) for text, kept in CASES.items()), *NAMES]:
        expected = [images[number] for number in wanted]
        assert filled.images(keep) == expected, keep
        assert [each for each in images if keep.matches(each.name, each.fields)] == expected, keep
        hits = filled.search(images[0].id, SearchOptions(filter=keep))
        assert sorted(hit.image.id for hit in hits) == [image.id for image in expected], keep


def test_a_name_in_another_form_is_the_same_name(filled):
    first = filled.images()[0]
    assert filled.named("Été/Café.jpg") == first
    assert filled.add(small(9), "Été/Café.jpg", replace=True).image.id == first.id


def test_groups_join_the_forms_and_take_a_lists_first_member(filled):
    for field, groups in ("place", 4), ("tags", 4), ("file.camera", 5):
        assert len(filled.search(1, SearchOptions(group_by=field))) == groups


def test_the_fields_are_listed_with_their_common_values(filled):
    filled.update_metadata(1, {"long " * 300: "text " * 300})
    fields = {field.name: field for field in filled.fields(values=3)}
    common = [(each.value, each.images) for each in fields["tags"].common]
    assert (fields["tags"].images, common) == (3, [("blue", 2), ("red", 2), (2.5, 1)])
    assert fields["file.camera"].common[0].value == "NIKON D750"
    assert fields["long " * 300].common[0].value == "text " * 300


def test_a_renamed_file_is_found_by_its_new_name_alone(either, tmp_path):
    folder = write(tmp_path / "p", {"é.jpg": 0})
    either.index([folder], JobOptions(local_features=False))
    (folder / "é.jpg").rename(folder / "Ö.jpg")
    either.index([folder])
    assert [either.count(Filter(contains=part)) for part in "éö"] == [0, 1]


def test_the_names_of_format_1_match_in_any_form(place, tmp_path):
    formats.put_at(place, 1, tmp_path)
    with Engine(place) as old:
        assert old.named(normalize("NFD", "photos/sub/é.jpg")).id == 2
        assert old.count(Filter(contains="É")) == 1


@pytest.mark.parametrize("text", ["a>", "a<soon", "a>=2024-13", "a>2024-02-30", "a<>1", "!=1"])
def test_a_bad_comparison_is_refused(text):
    with pytest.raises(InvalidInput, match="filter"):
        Filter.parse([text])
