"""The fitted score: from a candidate's evidence to the log odds that it shows the very thing.

It is a small network that is monotonic: more evidence for a match never lowers its score, and
more against it never raises it. That keeps it sensible on photos unlike those it was fitted on.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from indexer.search.score.evidence import Evidence, Values

FILE = Path(__file__).with_name("confidence.json")
NAMES = tuple(field.name for field in fields(Evidence))
LARGEST_GAP = 4.0  # between two scores; a wider one says no more


@dataclass(frozen=True)
class ScoreModel:
    """A score is `evidence @ direct + bias`, plus hidden units that each add a bent line.

    The log odds also weigh how far a score is ahead of the query's other candidates, or behind
    the best. That changes no order.
    """

    direct: Values  # (len(NAMES),)
    hidden: Values  # (len(NAMES), H)
    hidden_bias: Values  # (H,)
    output: Values  # (H,)
    bias: float
    calibration: Values  # (4,): the weights of `standings`

    def log_odds(self, evidence: Sequence[Evidence]) -> Values:
        """For the candidates of one query."""
        return self.of_rows(as_rows(evidence))

    def of_rows(self, values: Values) -> Values:
        return standings(self.scores(values)) @ self.calibration

    def scores(self, values: Values) -> Values:
        units = np.logaddexp(0, values @ self.hidden + self.hidden_bias)
        return np.asarray(values @ self.direct + units @ self.output + self.bias)

    def save(self, path: Path) -> None:
        def listed(array: Values) -> object:
            return np.round(array, 4).tolist()

        weights = np.column_stack([self.direct, self.hidden])
        rows = {
            **dict(zip(NAMES, map(listed, weights), strict=True)),
            "bias": listed(np.append(self.bias, self.hidden_bias)),
            "output": listed(self.output),
            "calibration": listed(self.calibration),
        }
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items())
        path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        rows = json.loads(path.read_text(encoding="utf-8"))
        weights = np.array([rows[name] for name in NAMES])
        bias, *hidden_bias = rows["bias"]
        output = np.array(rows["output"])
        return cls(
            weights[:, 0],
            weights[:, 1:],
            np.array(hidden_bias),
            output,
            bias,
            np.array(rows["calibration"]),
        )


@cache
def shipped() -> ScoreModel:
    return ScoreModel.load(FILE)


def standings(scores: Values) -> Values:
    """(N, 4): each score, its lead over all others, its lag behind the best, and 1."""
    best, second = np.sort(np.append(scores, [-np.inf, -np.inf]))[:-3:-1]
    lead = np.where(scores == best, min(best - second, LARGEST_GAP), 0)
    lag = np.maximum(scores - best, -LARGEST_GAP)
    return np.column_stack([scores, lead, lag, np.ones(len(scores))])


def as_rows(evidence: Sequence[Evidence]) -> Values:
    """(N, len(NAMES))"""
    return np.array([list(vars(item).values()) for item in evidence]).reshape(-1, len(NAMES))


def probability(log_odds: float) -> float:
    return round(float(np.exp(-np.logaddexp(0, -log_odds))), 4)
