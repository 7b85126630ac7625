"""How the score does on families and products that it was not fitted on."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from indexer.search.score.evidence import NAMES
from tools.fitting.cases import SAME_THING
from tools.fitting.examples import Example
from tools.fitting.score import fit_score

SURE = math.log(9)  # a confidence of 0.9


@dataclass(frozen=True)
class _Answer:
    example: Example
    is_right: bool
    is_sure: bool


def cross_validate(examples: list[Example], folds: int, seed: int, *, light: bool) -> Iterator[str]:
    """A table's lines. Those of made pictures say nothing about real snapshots."""
    families = sorted({example.family for example in examples})
    by_kind = defaultdict(list)
    for fold in range(folds):
        is_held = [example.family in families[fold::folds] for example in examples]
        fitted_on = [example for example, held in zip(examples, is_held, strict=True) if not held]
        score = fit_score(fitted_on, seed, light=light)
        for example, held in zip(examples, is_held, strict=True):
            if held and example.is_light == light and not example.is_small:
                scores = score(example.evidence)
                is_right = example.grades[scores.argmax()] >= SAME_THING
                by_kind[example.kind].append(_Answer(example, is_right, scores.max() >= SURE))

    alone = "likeness" if not light else "closeness"
    yield f"Kind | First | By {alone} alone | Sure | Right, of those | Absent, yet sure"
    for kind, answers in sorted(by_kind.items()):
        present = [answer for answer in answers if not answer.example.is_absent]
        shares = [
            [answer.is_right for answer in present],
            [_is_first_by(alone, answer.example) for answer in present],
            [answer.is_sure for answer in present],
            [answer.is_right for answer in present if answer.is_sure],
            [answer.is_sure for answer in answers if answer.example.is_absent],
        ]
        yield " | ".join([kind, *(f"{np.mean(each):.1%}" if each else "-" for each in shares)])


def _is_first_by(name: str, example: Example) -> bool:
    return bool(example.grades[example.evidence[:, NAMES.index(name)].argmax()] >= SAME_THING)
