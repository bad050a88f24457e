"""Krum: the one update that lies closest to its neighbours."""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Within
from grmp.defenses.conditions import Robust
from grmp.defenses.weighting import first, shares, weighted_sum


@dataclass
class Krum(Robust):
    """The update with the lowest sum of squared distances to its n - f - 2 nearest others.

    Source: Blanchard et al. 2017. Defined for n >= f + 3; its guarantee needs n >= 2f + 3.
    """

    power: Annotated[float, Within(1, 4)] = 2

    finite_by = "gram"

    def check(self, clients: int) -> str | None:
        self.require("Krum", clients, self.assumed_attackers + 3)
        return self.unless(clients >= 2 * self.assumed_attackers + 3, "n >= 2f + 3", clients)

    def ranking(self, updates: RoundUpdates) -> tuple[Tensor, Tensor]:
        return geometry.krum_ranking(updates.squared_distances.clamp(min=0) ** (self.power / 2), self.assumed_attackers)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        scores, order = self.ranking(updates)
        accepted = first(order, 1)
        return weighted_sum(updates, shares(accepted), scores=scores, accepted=accepted, low_score_is_suspect=False)
