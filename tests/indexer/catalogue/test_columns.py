"""A column's dates and numbers are read as a whole, or not at all."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.catalogue.columns import read_columns
from indexer.catalogue.tables import Row


def read(*cells):
    rows = [Row(line, f"{line}.jpg", {"c": cell}) for line, cell in enumerate(cells, start=2)]
    rows, warnings = read_columns(rows)
    return [row.cells["c"] for row in rows], warnings


@given(
    st.lists(st.dates(date(1900, 1, 1), date(2100, 1, 1)), max_size=5),
    st.sampled_from(["%d/%m/%Y", "%d.%m.%Y", "%m/%d/%Y", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y"]),
)
def test_one_clear_date_decides_for_its_column(days, form):
    days = [*days, date(2024, 5, 31)]
    assert read(*(day.strftime(form) for day in days)) == ([str(day) for day in days], [])


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["5/31/24", "6/1/24", ""], ["2024-05-31", "2024-06-01", ""]),
        (["31-May-24", "2024-06-01"], ["2024-05-31", "2024-06-01"]),
        (["5/31/2024 1:05 PM"], ["2024-05-31T13:05"]),
        (["05/05/2024"], ["2024-05-05"]),
        (["1.234 €", "9,50 €"], ["1234 €", "9,50 €"]),
        (["1,234", "9.5"], ["1234", "9.5"]),
        (["1,234", "9,5"], ["1.234", "9,5"]),
        (["$1,299", "$5"], ["$1299", "$5"]),
        (["1.13.10", "12-10-11", "1.234"], ["1.13.10", "12-10-11", "1.234"]),
        (["31/05/2024", "red", "2 red mugs"], ["31/05/2024", "red", "2 red mugs"]),
    ],
)
def test_clear_columns(cells, wanted):
    assert read(*cells) == (wanted, [])


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024' in line 2 may be 2024-01-02 or 2024-02-01"),
        (["31/05/24"], "may be 2024-05-31 or 2031-05-24"),
        (["31/05/2024", "5/31/2024"], "different orders, as '5/31/2024' in line 3"),
        (["30/02/2024"], "'30/02/2024' in line 2 is no date"),
        (["31 Mai 2024"], "'31 Mai 2024' in line 2 is no date"),
        (["1,234", "7"], "Write 1234 or 1.234"),
        (["1.234 €"], "Write 1234 or 1.234"),
        (["$5", "5 EUR"], "it has several"),
        (["12 kg"], "Leave the unit out"),
    ],
)
def test_an_unclear_column_is_named_and_left_as_it_is(cells, why):
    kept, (warning,) = read(*cells)
    assert (kept, "the column 'c'" in warning, why in warning) == (cells, True, True), warning
