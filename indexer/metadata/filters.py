"""Filters on metadata and names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from indexer.metadata.values import Metadata, as_number, as_text
from model.errors import InvalidInput

MAX_CONDITIONS = 32
MAX_ALTERNATIVES = 256


@dataclass(frozen=True)
class Condition:
    field: str
    operator: str  # "=", ">=" or "<="
    values: tuple[str, ...]

    def holds(self, metadata: Metadata) -> bool:
        if self.field not in metadata:
            return False
        value = metadata[self.field]
        number = as_number(value)
        if self.operator == "=":
            if isinstance(value, float):  # 9.5 equals 9.50, while text must match to the letter
                return number in map(as_number, self.values)
            return as_text(value) in self.values
        bound = as_number(self.values[0])
        if number is None or bound is None:
            return False
        return number >= bound if self.operator == ">=" else number <= bound


@dataclass(frozen=True)
class Filter:
    """Keeps the images whose name starts with `prefix` and that meet every condition."""

    conditions: tuple[Condition, ...] = ()
    prefix: str = ""
    name: str | None = None  # only the image of this name

    def __bool__(self) -> bool:
        return bool(self.conditions or self.prefix or self.name)

    def named(self, name: str | None) -> "Filter":
        return replace(self, name=name)

    def matches(self, name: str, metadata: Metadata) -> bool:
        """The verdict of the store's query, for an image that is at hand."""
        if (self.name and name != self.name) or not name.startswith(self.prefix):
            return False
        return all(condition.holds(metadata) for condition in self.conditions)

    @classmethod
    def parse(cls, texts: Iterable[str] = (), prefix: str = "") -> "Filter":
        """Read `field=value`, `field=a|b`, `field>=n` and `field<=n`. `\\|` is a plain bar."""
        conditions = tuple(map(_condition, texts))
        if len(conditions) > MAX_CONDITIONS:
            raise InvalidInput(f"A search takes at most {MAX_CONDITIONS} filters.")
        return cls(conditions, prefix)


def _condition(text: str) -> Condition:
    parts = re.fullmatch(r"([^=]*[^=<>!])(>=|<=|=)(.*)", text, re.DOTALL)
    if parts is None:
        raise InvalidInput(
            f"The filter {text!r} is not of the form field=value, field=a|b, field>=n or field<=n."
        )
    field, operator, value = parts.groups()
    if operator != "=":
        if as_number(value) is None:
            raise InvalidInput(
                f"The filter {text!r} needs a number, such as 12.5, to compare with."
            )
        return Condition(field.strip(), operator, (value,))
    values = tuple(part.replace("\\|", "|") for part in re.split(r"(?<!\\)\|", value))
    if len(values) > MAX_ALTERNATIVES:
        raise InvalidInput(f"A filter takes at most {MAX_ALTERNATIVES} alternatives.")
    return Condition(field.strip(), operator, values)
