"""The cosine filter that the GRMP paper attacks."""

from dataclasses import dataclass
from typing import Annotated

from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import Amount, Share, Within
from grmp.defenses.conditions import require
from grmp.defenses.weighting import shares, weighted_sum


@dataclass
class CosineFilter(Defense):
    """Rejects updates that resemble the others too little, and averages the rest by row count.

    score_i = w (mean cosine to the others) + (1 - w) (cosine to the mean update), and the threshold is
    max(floor, mean - k std) of the scores. Source: the GRMP paper's released code. No guarantee: two of n
    scores cannot both lie more than sqrt((n - 2) / 2) deviations below the mean.
    """

    pairwise_weight: Share
    floor: Annotated[float, Within(-1, 1)]
    deviations: Amount

    finite_by = "gram"

    def check(self, clients: int) -> None:
        require("The cosine filter", clients, 2)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        to_others = updates.cosines.fill_diagonal_(0).sum(1) / (len(updates) - 1)
        to_mean = updates.gram.sum(1) / (updates.norms * updates.gram.sum().sqrt())
        to_mean = to_mean.nan_to_num(0.0, 0.0, 0.0).clamp(-1, 1)
        scores = self.pairwise_weight * to_others + (1 - self.pairwise_weight) * to_mean
        statistical = float(scores.mean() - self.deviations * scores.std(correction=0))
        threshold = max(self.floor, statistical)
        accepted = scores >= threshold - 1e-12  # Equal scores must not be told apart by their rounding.
        return weighted_sum(
            updates,
            shares(updates.sizes * accepted),
            scores=scores,
            accepted=accepted,
            threshold=threshold,
            diagnostics={"bound": "statistical" if statistical > self.floor else "floor"},
        )
