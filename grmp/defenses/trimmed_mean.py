"""The coordinate-wise trimmed mean."""

from dataclasses import dataclass
from typing import Annotated

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Within
from grmp.defenses import ranks
from grmp.defenses.conditions import Robust


@dataclass
class TrimmedMean(Robust):
    """Per coordinate, the mean without the f largest and the f smallest values.

    Source: Yin et al. 2018. Defined for n > 2f.
    """

    share: Annotated[float, Within(0, 0.499)] | None = None  # Of the updates, rounded down, in place of f.

    def check(self, clients: int) -> None:
        if self.share is None:
            self.require("The trimmed mean", clients, 2 * self.assumed_attackers + 1)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        trimmed = self.assumed_attackers if self.share is None else int(self.share * len(updates) + 1e-9)
        return Aggregation(ranks.trimmed_mean(updates.deltas, trimmed))
