"""Krum: the one update that lies closest to its neighbours."""

import torch

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.defenses.conditions import Robust
from grmp.defenses.weighting import first, shares


class Krum(Robust):
    """The update with the lowest sum of squared distances to its n - f - 2 nearest others.

    Source: Blanchard et al. 2017. Defined for n >= f + 3; its guarantee needs n >= 2f + 3.
    """

    finite_by = "gram"

    def check(self, clients: int) -> str | None:
        self.require("Krum", clients, self.assumed_attackers + 3)
        return self.unless(clients >= 2 * self.assumed_attackers + 3, "n >= 2f + 3", clients)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        scores, order = geometry.krum_ranking(updates.squared_distances, self.assumed_attackers)
        accepted = first(order, 1)
        # Unlike `clone`, this copies on all threads and into huge pages.
        delta = geometry.combine(torch.ones(1), updates.deltas[int(order[0]), None])
        return Aggregation(delta, scores, shares(accepted), accepted, low_score_is_suspect=False)
