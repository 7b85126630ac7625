"""A shop's spreadsheet, with a row for each product."""

from dataclasses import replace

import pytest

from tests.support.jobs import small
from tests.support.media import pdf
from tests.support.pictures import write
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions

FILES = ["mug.jpg", "mug, back.jpg", "tasse é.jpg", "12/1.jpg", "1_a.jpg", "1-2_a.jpg", "123.jpg"]
SHEET = """Export of May
SKU;Name;Price;Image 1;Image 2
0012;Mug;9,50;mug.jpg;mug, back.jpg
0013;Cup;4;"https://shop.example/i/tasse%20%C3%A9.jpg?v=2, C:\\Photos\\123.jpg";
0014;Gone;1;gone.jpg;
"""


@pytest.fixture
def shop(collection, tmp_path):
    files = {name: small(number) for number, name in enumerate(FILES)}
    collection.index([write(tmp_path / "p", files)], JobOptions(local_features=False))

    def apply(text, name="shop.csv", **options):
        (tmp_path / name).write_text(text)
        return collection.index([], JobOptions(metadata=tmp_path / name, **options))

    return apply


def values(collection, field):
    images = collection.images()
    return {image.name[2:]: image.metadata[field] for image in images if field in image.metadata}


def test_image_columns_hold_names_urls_and_paths(collection, shop):
    result = shop(SHEET, image_columns=["image 1", "Image 2"])
    mug = {"SKU": "0012", "Name": "Mug", "Price": "9,50"}
    assert collection.named("p/mug, back.jpg").metadata == mug
    names = {"mug.jpg": "Mug", "mug, back.jpg": "Mug", "tasse é.jpg": "Cup", "123.jpg": "Cup"}
    assert values(collection, "Name") == names
    assert [problem.name for problem in result.unmatched_rows] == ["gone.jpg"]


def test_a_key_is_a_folder_or_the_longest_start_of_a_name(collection, shop):
    result = shop("SKU,Name\n1,a\n1-2,b\n12,c\nMUG,d\n,e\n99,f\n", key_column="sku")
    keys = {"1_a.jpg": "1", "1-2_a.jpg": "1-2", "12/1.jpg": "12"}
    assert values(collection, "SKU") == keys | {"mug.jpg": "MUG", "mug, back.jpg": "MUG"}
    assert (result.matched_rows, len(result.unmatched_rows)) == (4, 2)


def test_when_nothing_matches_it_says_what_would(shop):
    (warning,) = shop(SHEET).warnings
    assert "--image-column 'Image 1' --image-column 'Image 2'" in warning.reason
    assert "--key-column 'SKU'" in shop("SKU,Name\n12,Twelve\n").warnings[0].reason
    with pytest.raises(InvalidInput, match="--image-column 'Photo'"):
        shop("SKU,Photo\n1,not indexed yet.jpg\n")


def test_replacing_clears_only_what_that_file_has_set(collection, shop):
    shop("name,price,sale\nmug.jpg,9,yes\n123.jpg,4,no\n")
    shop("name,text\nmug.jpg,Tall\n", name="texts.csv")
    for nothing in "name,price\n", "name,price\nother.jpg,1\n":
        assert shop(nothing, replace_metadata=True).metadata_updated == 0
    shop("name,price\nmug.jpg,10\n", replace_metadata=True)
    assert collection.named("p/mug.jpg").metadata == {"price": "10", "text": "Tall"}
    assert collection.named("p/123.jpg").metadata == {}
    collection.update_metadata(collection.named("p/mug.jpg").id, {"sale": "mine"})
    assert shop("name,price\nmug.jpg,10\n", replace_metadata=True).metadata_updated == 0


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("a/shop.csv", "b/shop.csv")])
def test_tables_with_the_same_columns_leave_each_other_alone(collection, shop, tmp_path, names):
    write(tmp_path, dict.fromkeys(names, b""))
    shop("name,price\nmug.jpg,9\n12/1.jpg,5\n", names[0], replace_metadata=True)
    shop("name,price\n123.jpg,4\n1_a.jpg,3\n", names[1], replace_metadata=True)
    collection.update_metadata(collection.named("p/1_a.jpg").id, {"price": "by hand"})
    assert len(values(collection, "price")) == 4
    shop("name,price\n1-2_a.jpg,1\n", names[1], replace_metadata=True)
    write(tmp_path, {f"downloads/{names[0]}": b""})
    shop("name,price\nmug.jpg,8\n", f"downloads/{names[0]}", replace_metadata=True)
    assert values(collection, "price") == {"mug.jpg": "8", "1_a.jpg": "by hand", "1-2_a.jpg": "1"}


def test_a_dry_run_reports_what_the_table_will_do(collection, shop, tmp_path):
    shop("name,price\nmug.jpg,9\n123.jpg,4\n1_a.jpg,3\n12/1.jpg,2\n")
    (tmp_path / "p/mug.jpg").rename(tmp_path / "p/cup.jpg")
    (tmp_path / "p/1_a.jpg").unlink()
    write(tmp_path / "p", {"new.pdf": pdf(1, 2)})
    write(tmp_path, {"shop.csv": b"name,price\ncup.jpg,9\nnew.pdf,7\nmug.jpg,1\n12/1.jpg,6\n"})
    options = JobOptions(prune=True, metadata=tmp_path / "shop.csv", replace_metadata=True)
    before = collection.images()
    foretold = collection.rescan(replace(options, dry_run=True))
    assert (collection.images(), foretold.metadata_updated) == (before, 4)
    done = collection.rescan(options)
    assert replace(foretold, seconds=0, dry_run=False) == replace(done, seconds=0)


def test_many_unmatched_rows_are_summarised(shop, caplog):
    rows = "".join(f"other-{number}.jpg,1\n" for number in range(500))
    assert len(shop(f"name,price\nmug.jpg,9\n{rows}").unmatched_rows) == 500
    assert caplog.messages[10:] == ["490 more rows of shop.csv were not used."]


def test_dates_and_prices_of_a_spreadsheet_match_ranges(collection, shop):
    result = shop("name;sold;price\nmug.jpg;31/05/2024;$9.50\n123.jpg;01/06/2024;$12\n")
    for condition in "sold<=2024-05", "price<10":
        assert [image.name for image in collection.images(Filter.parse([condition]))] == [
            "p/mug.jpg"
        ]
    assert (result.warnings, values(collection, "price")["mug.jpg"]) == ([], "$9.50")


def test_a_files_row_covers_its_pages(collection, shop, tmp_path):
    collection.index([write(tmp_path / "p", {"book.pdf": pdf(1, 2, 3)})])
    shop("name,topic\nbook.pdf,maps\nbook.pdf#page=3,index\n")
    assert list(values(collection, "topic").values()) == ["maps", "maps", "index"]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"key_column": "EAN"}, "no header row"), ({"key_column": "a", "image_columns": "b"}, "both")],
)
def test_wrong_columns_are_refused(shop, options, words):
    with pytest.raises(InvalidInput, match=words):
        shop(SHEET, **options)
