"""From an audit's scores to its result, by a threshold that follows the federation's own scores."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Checked, Positive, Within
from grmp.defenses.weighting import median_of, shares, weighted_sum

HISTORY = 256


@dataclass
class Threshold(Checked):
    """`floor`, or `margin` times the median of this round's scores and the accepted history, if that is more.

    A minority cannot move a median far, so attackers who stay just below it cannot ratchet it up.
    """

    floor: Positive
    margin: Annotated[float, Within(1)]
    accepted: list[float] = field(default_factory=list, init=False)

    settings_key = "threshold."

    def __call__(self, scores: Tensor) -> float:
        """The threshold for this round's `scores` [n], which join the history if they lie below it."""
        threshold = self.over(torch.tensor(self.accepted + scores.tolist()))
        self.accepted = (self.accepted + scores[scores < threshold].tolist())[-HISTORY:]
        return threshold

    def over(self, scores: Tensor) -> float:
        """The threshold that these `scores` alone give. Nothing is remembered."""
        return max(self.floor, self.margin * median_of(scores))


def verdict(
    updates: RoundUpdates, scores: Tensor, threshold: float, diagnostics: dict[str, Any], trust: Tensor | float = 1.0
) -> Aggregation:
    """The mean, by row count times `trust`, of the updates that score below the threshold."""
    accepted = scores < threshold
    return weighted_sum(
        updates,
        shares(updates.sizes * trust * accepted),
        scores=scores,
        accepted=accepted,
        threshold=threshold,
        low_score_is_suspect=False,
        diagnostics=diagnostics,
    )
