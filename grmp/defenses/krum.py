"""Krum: the one update that lies closest to its neighbours."""

import numpy as np
import torch
from torch import Tensor

from grmp import geometry
from grmp.contracts import Aggregation, RoundUpdates
from grmp.defenses.conditions import Robust
from grmp.defenses.weighting import first, shares


def rank(squared_distances: Tensor, attackers: int) -> tuple[Tensor, Tensor]:
    """Krum's scores [k], with at least one neighbour, and the order from best to worst [k], of k among n clients.

    `squared_distances` is [k, n].
    Two mutual nearest neighbours tie when one neighbour counts. The next nearest decides, not their places.
    """
    count = squared_distances.shape[1]
    neighbours = min(max(1, count - attackers - 2), count - 1)
    sums = np.sort(squared_distances.numpy()).cumsum(1)[:, neighbours:]  # Column 0 is the client itself.
    return torch.tensor(sums[:, 0]), torch.from_numpy(np.lexsort(sums.T[::-1]) if len(sums) > 1 else np.zeros(1, int))


class Krum(Robust):
    """The update with the lowest sum of squared distances to its n - f - 2 nearest others.

    Source: Blanchard et al. 2017. Defined for n >= f + 3; its guarantee needs n >= 2f + 3.
    """

    reads_gram = True

    def check(self, clients: int) -> str | None:
        self.require("Krum", clients, self.assumed_attackers + 3)
        return self.unless(clients >= 2 * self.assumed_attackers + 3, "n >= 2f + 3", clients)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        scores, order = rank(updates.squared_distances, self.assumed_attackers)
        accepted = first(order, 1)
        # Unlike `clone`, this copies on all threads and into huge pages.
        delta = geometry.combine(torch.ones(1), updates.deltas[int(order[0]), None])
        return Aggregation(delta, scores, shares(accepted), accepted, low_score_is_suspect=False)
