"""What a table's cells say: yes or no, a count, and whether a product is in stock or published."""

import re
from collections.abc import Mapping

# Only the signs that belong to one currency.
CURRENCY_CODES = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "₺": "TRY",
    "₴": "UAH",
    "zł": "PLN",
    "Kč": "CZK",
    "R$": "BRL",
    "US$": "USD",
}
# The columns that say whether a product is published, and those that say the opposite.
PUBLISHED_COLUMNS = (
    *("published", "status", "post status", "product status"),
    *("visibility", "visible", "active", "enabled", "online"),
)
UNPUBLISHED_COLUMNS = ("unpublished", "draft", "hidden", "archived", "private", "disabled")

_COUNT = re.compile(r"'?(?:\+|(?P<minus>[-(\N{MINUS SIGN}]))?(?P<digits>\d[\d.,'\s]{0,20})\)?")
# A spreadsheet saves TRUE and FALSE in its own language.
_YES = (
    *("1", "true", "yes", "y", "ja", "oui", "sí", "wahr", "vrai", "verdadero", "verdadeiro"),
    *("vero", "waar", "prawda", "pravda", "sant", "sand", "sann", "tosi", "истина"),
)
_NO = (
    *("0", "false", "no", "n", "nein", "non", "nee", "falsch", "faux", "falso", "onwaar"),
    *("fałsz", "nepravda", "falskt", "falsk", "usann", "epätosi", "ложь"),
)
_ORDERABLE = ("instock", "available", "limitedavailability", "preorder", "backorder", "onbackorder")
_NOT_ORDERABLE = ("outofstock", "soldout", "unavailable", "discontinued")
_SHOWN = ("active", "published", "publish", "visible", "enabled", "online", "public", "live")
_NOT_SHOWN = (
    *UNPUBLISHED_COLUMNS,
    *("-1", "inactive", "invisible", "offline", "unlisted", "pending", "pending review"),
    *("future", "scheduled", "trash", "deleted", "not published", "not visible"),
    *("entwurf", "inaktiv", "brouillon", "borrador", "bozza", "rascunho", "concept"),
)


def truth(cell: str) -> bool | None:
    word = whole(cell).casefold()
    return True if word in _YES else False if word in _NO else None


def whole(cell: str) -> str:
    """A program that has read a column of whole numbers may write 12 as 12.0."""
    return cell.removesuffix(".0") if cell[:-2].removeprefix("-").isdecimal() else cell


def count(cell: str) -> float | None:
    """Only its sign and order are reliable: it passes over the marks between the digits."""
    found = _COUNT.fullmatch(cell)
    if found is None:
        return None
    return float(re.sub(r"\D", "", found["digits"])) * (-1 if found["minus"] else 1)


def availability(cell: str) -> bool | None:
    """Whether it can be ordered, from a word, a yes or no, or a number in stock."""
    word = re.sub(r"[\s_-]", "", cell.rpartition("/")[2].casefold())  # schema.org's are URLs
    if word in _ORDERABLE + _NOT_ORDERABLE:
        return word in _ORDERABLE
    number = count(cell)
    return truth(cell) if number is None else number > 0


def is_published(cells: Mapping[str, str]) -> bool | None:
    """One column that says no is enough. None if none of a row's columns says either."""
    verdicts = {publication(column, cell) for column, cell in cells.items()} - {None}
    return all(verdicts) if verdicts else None


def publication(column: str, cell: str) -> bool | None:
    """None for a cell that says neither, such as a book's year under `published`."""
    name = spelling(column).removeprefix("is ").removesuffix("?")
    if name in UNPUBLISHED_COLUMNS:
        return False if truth(cell.strip()) else None
    if name not in PUBLISHED_COLUMNS:
        return None
    word = whole(spelling(cell).removeprefix("'"))
    return word in _SHOWN if word in _SHOWN + _NOT_SHOWN else truth(word)


def spelling(text: str) -> str:
    return " ".join(text.casefold().replace("_", " ").split())
