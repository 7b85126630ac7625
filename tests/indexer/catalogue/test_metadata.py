import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.catalogue.tables import read_table
from tests.support.pictures import jpeg, write
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.metadata import as_number

CLEAN = 'name,sku,note\na.jpg,00123,"café, large"\nb.jpg,7,\n'
ROWS = [("a.jpg", {"sku": "00123", "note": "café, large"}), ("b.jpg", {"sku": "7", "note": ""})]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\nName;sku;note\na.jpg;00123;café, large\nb.jpg;7;\n",
        "name\tsku\tnote\na.jpg\t00123\tcafé, large\nb.jpg\t7\n",
        'Stock list,,\n\n NAME , sku, note,,\na.jpg , 00123, "café, large",,\n,,,,\nb.jpg,7,,,',
        ',sku,name,note\n0,00123,a.jpg,"café, large"\n1,7,b.jpg,\n',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert [(row.name, row.cells) for row in read_table(tmp_path / "t.csv")] == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (b"file,sku\na.jpg,1\n", "no header row with the column name"),
        (b"name,sku,sku\n", "two columns"),
        (b"name,price\na.jpg,1,50\n", "line 2.*'50'"),
        (b'name,note\na.jpg,"open\nb.jpg,x\n', "quotation mark"),
    ],
)
def test_unclear_tables_are_explained(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InvalidInput, match=cause):
        read_table(tmp_path / "t.csv")


def test_rows_find_their_images_and_nothing_is_embedded(collection, tmp_path, embedded):
    root = write(tmp_path / "p", {"x/a.jpg": 0, "y/a.jpg": 1, "y/e\u0301.jpg": 2})
    collection.index([root])
    collection.update_metadata(3, {"old": "kept", "sku": "cleared"})
    table = 'name,sku\np/x/a.jpg,001\ny\\a.jpg,"1,234"\né.jpg,\na.jpg,4\nnone.jpg,5\nx/a.jpg,6\n'
    options = JobOptions(metadata=write(tmp_path, {"t.csv": table.encode()}) / "t.csv")
    result = collection.index([root], options)
    assert [i.metadata for i in collection.images()] == [
        {"sku": "001"},
        {"sku": "1,234"},
        {"old": "kept"},
    ]
    assert [(row.name, row.reason.split(".")[0]) for row in result.unmatched_rows] == [
        ("a.jpg", "Line 5 fits 2 images"),
        ("none.jpg", "Line 6 matches no image"),
        ("x/a.jpg", "Line 7 contradicts line 2, which was used"),
    ]
    assert "Write 1234 or 1.234" in result.warnings[0].reason
    assert (result.metadata_updated, sum(embedded)) == (3, 3)
    assert collection.index([], options).metadata_updated == 0


@pytest.mark.parametrize(
    ("text", "number"),
    {
        "00123": 123,
        "-1e3": -1000,
        "12,5": 12.5,
        "\uff19.5": 9.5,
        "1\u202f234": 1234,
        "0,125": 0.125,
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "1 234,5": 1234.5,
        "1,234,567": 1234567,
        "1,234": None,
        "$9.50": 9.5,
        "-R$ 1.234,50": -1234.5,
        "1.40 EUR": 1.4,
        "99,- kr": 99,
        "SKU 12": None,
        "$5 EUR": None,
        "nan": None,
        "1e999": None,
        "1_0": None,
        "12 kg": None,
        "": None,
        "1,2,3": None,
    }.items(),
)
def test_numbers_in_text(text, number):
    assert as_number(text) == number


def test_filters(either):
    rows = [
        {"n": "00123", "c": "red"},
        {"n": 123, "c": "blue"},
        {"n": 9.5, "c": "a|b"},
        {"n": "x", "on": True},
    ]
    for number, metadata in enumerate(rows):
        either.add(jpeg(0), f"{'%_'[number % 2]}/{number}", metadata)
    for conditions, prefix, ids in [
        (["n=00123"], "", [1]),
        (["n=123"], "", [2]),
        (["n=9.50"], "", [3]),
        (["n>=100"], "", [1, 2]),
        (["n<=100"], "", [3]),
        (["c=red|blue", "n>=123"], "_", [2]),
        (["c=a\\|b"], "", [3]),
        (["on=true"], "", [4]),
        (["c=red", "c=blue"], "", []),
        ([], "%", [1, 3]),
    ]:
        assert [image.id for image in either.images(Filter.parse(conditions, prefix))] == ids


def test_a_filter_judges_an_image_at_hand_as_the_store_does(either):
    values = ["00123", 123, 123.0, 9.5, "9,5", "1,234", True, None, "", "x", -1]
    either.index([], JobOptions(local_features=False))
    images = [either.add(jpeg(0), f"{n}", {"f": value}).image for n, value in enumerate(values)]
    images.append(either.add(jpeg(0), "without").image)
    texts = [f"f={text}" for text in ("00123", "123", "9.50|x", "9,5", "true", "null", "")]
    for text in [*texts, "f>=9.5", "f<=9.5", "g=x"]:
        for keep in (
            Filter.parse([text]),
            Filter.parse([text], "1"),
            Filter.parse([text]).named("3"),
        ):
            matching = [image for image in images if keep.matches(image.name, image.metadata)]
            assert matching == either.images(keep)
    assert either.filter_warnings(Filter.parse(["f=1", "g=1"]), group_by="g") == [
        "No image has the metadata field 'g'. Check its spelling."
    ]


@pytest.mark.parametrize("text", ["colour", "=red", "n>five", "n>=many", "n!5"])
def test_wrong_filters(text):
    with pytest.raises(InvalidInput, match="filter"):
        Filter.parse([text])


@given(
    value=st.text(st.characters(exclude_categories=["Cs"], exclude_characters="|"))
    | st.just("' OR 1=1 --")
)
def test_any_text_stays_text(either, value):
    first, _ = (either.add(jpeg(0), name, {"f": "other text"}).image for name in "ab")
    assert either.update_metadata(first.id, {"f": value}).metadata == {"f": value}
    assert [image.id for image in either.images(Filter.parse([f"f={value}"]))] == [first.id]
