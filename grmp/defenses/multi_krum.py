"""Multi-Krum: the mean of the updates that Krum ranks best."""

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.defenses.krum import Krum
from grmp.defenses.weighting import first, shares, weighted_sum


class MultiKrum(Krum):
    """The mean of the n - f updates with the lowest Krum scores.

    Source: Blanchard et al. 2017. Defined for n >= f + 3; its guarantee needs n >= 2f + 3.
    """

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        scores, order = self.ranking(updates)
        kept = first(order, len(updates) - self.assumed_attackers)
        return weighted_sum(updates, shares(kept), scores=scores, accepted=kept, low_score_is_suspect=False)
