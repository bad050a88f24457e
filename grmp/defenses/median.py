"""The coordinate-wise median."""

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.defenses import ranks
from grmp.defenses.conditions import Robust


class Median(Robust):
    """Per coordinate, the middle value; for even n, the mean of the middle two.

    Source: Yin et al. 2018. Its guarantee needs n > 2f.
    """

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        return Aggregation(ranks.median(updates.deltas))
