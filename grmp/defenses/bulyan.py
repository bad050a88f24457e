"""Bulyan: repeated Krum, then a coordinate-wise mean around the median."""

import numpy as np
import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.defenses import ranks
from grmp.defenses.conditions import Robust


class Bulyan(Robust):
    """Picks n - 2f updates by Krum with removal; per coordinate, averages the n - 4f nearest their median.

    The scores are those of the first pick. Source: El Mhamdi et al. 2018. Defined for n >= 4f + 3.
    """

    finite_by = "gram"

    def check(self, clients: int) -> None:
        self.require("Bulyan", clients, 4 * self.assumed_attackers + 3)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        attackers, distances = self.assumed_attackers, updates.squared_distances
        picked = pick_by_krum(distances, attackers, len(updates) - 2 * attackers)
        chosen = picked.nonzero().flatten().tolist()
        delta = ranks.mean_near_median(updates.deltas, chosen, len(updates) - 4 * attackers)
        scores, _ = geometry.krum_ranking(distances, attackers)
        return Aggregation(delta, scores, accepted=picked, low_score_is_suspect=False)


def pick_by_krum(squared_distances: Tensor, attackers: int, count: int) -> Tensor:
    """A mask [n] of the `count` updates that Krum picks in turn, each time among those left.

    A pick takes one term out of every score, so the scores are kept as running sums. These only rule out:
    whoever could be best within their rounding is scored anew, and so the picks are those of plain Krum.
    """
    distances, size = squared_distances.numpy(), len(squared_distances)
    nearest = distances.argsort(kind="stable")
    places, everyone = nearest.argsort(), np.arange(size)
    twins = (distances == 0).argmax(1)  # Equal updates tie, and the first of them wins.
    last = np.full(size, max(0, size - attackers - 2))  # The place of each one's furthest neighbour that counts.
    scores = distances.sum(1, where=places <= last[:, None])
    rounding, left = 4 * size * np.finfo(float).eps * scores, np.ones(size, bool)
    for _ in range(count):
        rivals = remaining = np.flatnonzero(left)
        shrinking = len(remaining) - attackers - 2 > 1  # After that, one neighbour counts whoever leaves.
        if shrinking:
            rivals = rivals[(scores - rounding)[rivals] <= (scores + rounding)[rivals].min()]
        rivals = rivals[np.sort(np.unique(twins[rivals], return_index=True)[1])]
        exact, order = geometry.krum_ranking(torch.from_numpy(distances[np.ix_(rivals, remaining)]), attackers)
        scores[rivals] = exact.numpy()
        rounding[rivals] = 4 * size * np.finfo(float).eps * scores[rivals]
        left[best := rivals[int(order[0])]] = False
        if shrinking:
            leaving = np.minimum(places[:, best], last)
            scores -= distances[everyone, nearest[everyone, leaving]]
            moving = np.flatnonzero(left & (leaving == last))
            while len(moving):
                last[moving] -= 1
                moving = moving[~left[nearest[moving, last[moving]]]]
    return torch.from_numpy(~left)
