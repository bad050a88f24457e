"""The coordinate-wise trimmed mean."""

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.defenses import ranks
from grmp.defenses.conditions import Robust


class TrimmedMean(Robust):
    """Per coordinate, the mean without the f largest and the f smallest values.

    Source: Yin et al. 2018. Defined for n > 2f.
    """

    def check(self, clients: int) -> None:
        self.require("The trimmed mean", clients, 2 * self.assumed_attackers + 1)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        return Aggregation(ranks.trimmed_mean(updates.deltas, self.assumed_attackers))
