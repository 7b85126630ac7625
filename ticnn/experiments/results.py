"""What an experiment finds, and the checks that every plan's settings get."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from model.errors import InvalidInput, unknown_choice

Row = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    """`y` against `x` for each value of `series`, in one panel for each value of `panels`."""

    name: str
    rows: list[Row]
    x: str
    y: str
    series: str | None = None
    panels: tuple[str, ...] = ()
    lines: bool = False


@dataclass(frozen=True)
class Results:
    tables: dict[str, list[Row]]  # the main one is "rows"
    charts: list[Chart]
    facts: dict[str, Any] = field(default_factory=dict)  # of the data that was used


def over_seeds(name: str, values: Sequence[float], digits: int = 2) -> Row:
    """The mean as `name`, the standard deviation as `spread`, and each seed's own value."""
    return {
        name: round(statistics.fmean(values), digits),
        "spread": round(statistics.stdev(values), digits) if len(values) > 1 else None,
        "by_seed": [round(value, digits) for value in values],
    }


def check_plan(plan: Any, *, may_be_zero: Iterable[str] = (), **choices: Sequence[object]) -> None:
    """Numbers must be positive, and the fields named in `choices` must keep to them."""
    for name in (item.name for item in fields(plan)):
        given = getattr(plan, name)
        for value in given if isinstance(given, tuple) else [given]:
            if name in choices and value not in choices[name]:
                raise unknown_choice(f"choice of {name},", value, choices[name])
            if type(value) in (int, float) and not (
                0 < value < 1e12 or (value == 0 and name in may_be_zero)
            ):
                raise InvalidInput(f"The setting {name} must be a positive number, not {value}.")
        if given == () and name not in may_be_zero:
            raise InvalidInput(f"The setting {name} needs at least one value.")
