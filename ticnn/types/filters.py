"""Filters on metadata, on what files say of themselves, and on names."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from ticnn.types.errors import InvalidInput
from ticnn.types.metadata import (
    MAX_NAME_LENGTH,
    Metadata,
    Scalar,
    as_number,
    as_text,
    composed,
    folded,
    members,
)

MAX_CONDITIONS = 32
MAX_ALTERNATIVES = 256
TAKEN = "file.taken"  # always a date, so `=` takes a year, a month or a day
FIRST_IS = "first is"  # for grouping, where a list counts as its first member
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}

_WITH_EQUALS = re.compile(r"([^=]*[^=<>!])(>=|<=|!=|=)(.*)", re.DOTALL)
_WITHOUT_EQUALS = re.compile(r"([^=<>]+)([<>])([^=]*)")
_DATE = re.compile(r"\d{4}(-\d\d(-\d\d(T\d\d:\d\d(:\d\d)?)?)?)?", re.ASCII)
_LIKE_A_DATE = re.compile(r"[0-9]...-..(-...*)?", re.DOTALL)  # as the store's query sees it


@dataclass(frozen=True)
class Condition:
    field: str
    operator: str  # "=", "!=", one of COMPARISONS, or FIRST_IS
    values: tuple[str, ...]

    def holds(self, *fields: Metadata) -> bool:
        """A list meets it by any member, and `!=` holds wherever `=` does not."""
        if self.operator == "!=":
            return not replace(self, operator="=").holds(*fields)
        field = composed(self.field)
        pairs = (pair for metadata in fields for pair in metadata.items())
        held = [members(value) for name, value in pairs if composed(name) == field]
        count = 1 if self.operator == FIRST_IS else None
        return any(self._holds_for(member) for each in held for member in each[:count])

    @property
    def dates(self) -> list[str]:
        """Those of its values that are compared as dates."""
        if self.operator in COMPARISONS or (self.field == TAKEN and self.operator == "="):
            return list(filter(None, map(as_date, self.values)))
        return []

    def _holds_for(self, value: Scalar) -> bool:
        number = as_number(value)
        text = composed(as_text(value))
        compare = COMPARISONS.get(self.operator, operator.eq)
        is_date = self.field == TAKEN or _LIKE_A_DATE.fullmatch(text)
        moment = text.replace(" ", "T")
        if is_date and any(compare(moment[: len(date)], date) for date in self.dates):
            return True
        if self.operator in COMPARISONS:
            bound = as_number(self.values[0])
            return number is not None and bound is not None and compare(number, bound)
        if isinstance(value, float):  # 9.5 equals 9.50, while text must match to the letter
            return number in map(as_number, self.values)
        return text in map(composed, self.values)


@dataclass(frozen=True)
class Filter:
    """Keeps the images that meet all that it has. Unicode's forms of a letter count as one."""

    conditions: tuple[Condition, ...] = ()
    prefix: str = ""
    name: str | None = None  # only the image of this name
    contains: str = ""  # any part of the name, in any case
    public: bool = False  # only pictures of published items, and conditions see only items' fields
    without_views: bool = False  # none of the shoppers' photos that were confirmed as items

    def __post_init__(self) -> None:
        if len(self.contains) > MAX_NAME_LENGTH:
            raise InvalidInput(f"`contains` takes at most {MAX_NAME_LENGTH:,} characters.")

    def __bool__(self) -> bool:
        by_name = self.prefix or self.name or self.contains
        return bool(self.conditions or by_name or self.public or self.without_views)

    def named(self, name: str | None) -> "Filter":
        return replace(self, name=name)

    def matches(self, name: str, *fields: Metadata) -> bool:
        """The verdict of the store's query, for an image's name, its fields and its item's."""
        if self.name and composed(name) != composed(self.name):
            return False
        if not (name.startswith(self.prefix) or composed(name).startswith(composed(self.prefix))):
            return False
        if folded(self.contains) not in folded(name):
            return False
        return all(condition.holds(*fields) for condition in self.conditions)

    @classmethod
    def parse(cls, texts: Iterable[str] = (), prefix: str = "", contains: str = "") -> "Filter":
        """Read `field=a|b`, `field!=a|b`, `field>=n`, `field<date` and the like.

        `\\|` is a plain bar.
        """
        conditions = tuple(map(_condition, texts))
        if len(conditions) > MAX_CONDITIONS:
            raise InvalidInput(f"A search takes at most {MAX_CONDITIONS} filters.")
        return cls(conditions, prefix, contains=contains)


def as_date(text: str) -> str | None:
    """An ISO date from a year to a second, without its time zone. Dates sort as text."""
    given = text.strip().replace(" ", "T", 1)
    found = _DATE.match(given)
    try:
        datetime.fromisoformat(given + {4: "-01-01", 7: "-01"}.get(len(given), ""))
    except ValueError:
        return None
    return found[0] if found and (found[3] or found[0] == given) else None


def _condition(text: str) -> Condition:
    parts = _WITH_EQUALS.fullmatch(text) or _WITHOUT_EQUALS.fullmatch(text)
    if parts is None:
        raise InvalidInput(
            f"The filter {text!r} is not of the form field=value, field=a|b, field!=value, "
            "or field>=n with >=, <=, > or <."
        )
    field, sign, value = parts.groups()
    if sign in COMPARISONS:
        if as_number(value) is None and as_date(value) is None:
            raise InvalidInput(
                f"The filter {text!r} needs a number, such as 12.5, or a date, such as "
                "2024-05-31, to compare with."
            )
        return Condition(field.strip(), sign, (value,))
    values = tuple(part.replace("\\|", "|") for part in re.split(r"(?<!\\)\|", value))
    if len(values) > MAX_ALTERNATIVES:
        raise InvalidInput(f"A filter takes at most {MAX_ALTERNATIVES} alternatives.")
    return Condition(field.strip(), sign, values)
