"""From the scores of an item's pictures to the item's own."""

import numpy as np

from indexer.search.score.closeness import Values

FURTHER_WEIGHT = 1.0


def together(log_odds: Values) -> float:
    """The odds of the pictures add up, so any one can vouch for the item."""
    best, *further = np.sort(log_odds)[::-1]
    return float(best + np.log1p(FURTHER_WEIGHT * np.exp(np.array(further) - best).sum()))
