"""The fitted score: from a candidate's evidence to the log odds that it shows the very thing.

Three experts each give log odds, and their odds add up, so any one can vouch for an image. Two go
by the verified match. The third goes by looks, for things that have no texture to match.

An expert is a weighted sum, less a penalty for each of its conditions that is not met. All are
monotonic: more evidence for a match never lowers the score, and more against it never raises it.
That keeps it sensible on photos unlike those it was fitted on.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from indexer.search.score.closeness import Values
from indexer.search.score.evidence import NAMES, Evidence

FULL_FILE = Path(__file__).with_name("full.json")
LIGHT_FILE = Path(__file__).with_name("light.json")  # without the large model's evidence


@dataclass(frozen=True)
class ScoreModel:
    """It reads the first F fields of the evidence. Term 0 is the sum, and the rest conditions."""

    weights: Values  # (F, experts, terms)
    biases: Values  # (experts, terms)

    def __call__(self, rows: Values) -> Values:
        """(N, len(NAMES)) to (N,)."""
        terms = np.tensordot(rows[:, : len(self.weights)], self.weights, 1) + self.biases
        experts = terms[..., 0] - np.logaddexp(0, -terms[..., 1:]).sum(axis=2)
        return np.asarray(np.logaddexp.reduce(experts, axis=1))

    def save(self, path: Path) -> None:
        rows = {**dict(zip(NAMES, self.weights, strict=False)), "bias": self.biases}
        lines = [f'  "{name}": {(row.round(4) + 0.0).tolist()}' for name, row in rows.items()]
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        rows = json.loads(path.read_text(encoding="utf-8"))
        return cls(np.array([rows[name] for name in NAMES if name in rows]), np.array(rows["bias"]))


@cache
def shipped(*, light: bool) -> ScoreModel:
    return ScoreModel.load(LIGHT_FILE if light else FULL_FILE)


def as_rows(evidence: Sequence[Evidence]) -> Values:
    """(N, len(NAMES))"""
    return np.array([list(vars(item).values()) for item in evidence]).reshape(-1, len(NAMES))


def probability(log_odds: float) -> float:
    return round(float(np.exp(-np.logaddexp(0, -log_odds))), 4)
