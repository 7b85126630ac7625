"""What the large model, SigLIP 2, says of a candidate: its whitened descriptor and its patches."""

from dataclasses import dataclass

import numpy as np

from model.descriptor import Descriptors
from model.features.patches import PatchSimilarity

MARGINS = ("likeness_margin", "best_patches_margin", "shared_patches_margin")
# Their values for an unrelated image, which stands in for the rivals that a small collection lacks.
UNRELATED = (0.1, 0.4, 0.35)

FIELD = 6  # the rank of the image that stands for the field of candidates
SAME_PICTURE = 0.98  # the cosine from which an image is a copy of the query
VIEWS = (0.65, 0.9)  # over these cosines, two images turn from rivals into views of one thing


@dataclass(frozen=True)
class Look:
    """One image as the large model sees it, beside the query."""

    descriptor: Descriptors  # (D,), whitened
    cosine: float  # with the query's
    patches: PatchSimilarity


def likeness(own: Look, others: list[Look]) -> dict[str, float]:
    """The large model's fields of `Evidence`. `others` are the query's nearest, the best first."""
    cosines = np.array([other.cosine for other in others])
    to_own = np.array([other.descriptor @ own.descriptor for other in others])
    is_view = np.interp(to_own, VIEWS, (0, 1))
    rival = (cosines * (1 - is_view)).max(initial=UNRELATED[0])
    field = [_values(other) for other in others] + [UNRELATED] * FIELD
    margins = _values(own) - np.sort(field, axis=0)[-FIELD]
    return {
        "likeness": own.cosine,
        "likeness_lead": own.cosine - float(rival),
        "best_patches": own.patches.best,
        **dict(zip(MARGINS, margins.tolist(), strict=True)),
    }


def _values(look: Look) -> tuple[float, float, float]:
    """In the order of `MARGINS`."""
    return look.cosine, look.patches.best, look.patches.shared
