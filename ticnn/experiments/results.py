"""What an experiment finds: tables of rows, and the charts to draw of them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]

# The 97.5th percentile of Student's t for 2, 3, ... pairs. The last also serves for more.
STUDENT_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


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


def paired_difference(name: str, first: Sequence[float], second: Sequence[float]) -> Row:
    """The mean of `first` minus `second`, seed by seed, as `name`, with its 95% interval."""
    differences = [one - other for one, other in zip(first, second, strict=True)]
    count = len(differences)
    mean = statistics.fmean(differences)
    margin = STUDENT_T[: count - 1][-1] * statistics.stdev(differences) / count**0.5
    return {name: round(mean, 2), "interval": (round(mean - margin, 2), round(mean + margin, 2))}
