"""Divide and conquer: remove the updates that stand out along the main direction of spread."""

from dataclasses import dataclass

import torch

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Count
from grmp.defenses.conditions import Robust
from grmp.defenses.weighting import first, shares, weighted_sum


@dataclass
class DnC(Robust):
    """The mean of the n - f updates with the lowest squared projection on the top singular vector.

    The vector is that of a centred random sample of the coordinates, drawn anew in each round.
    Source: Shejwalkar and Houmansadr 2021. Defined for n > f; its guarantee needs n > 2f.
    """

    coordinates: Count

    def check(self, clients: int) -> str | None:
        self.require("DnC", clients, self.assumed_attackers + 1)
        return super().check(clients)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        size = updates.deltas.shape[1]
        generator = numpy_generator(updates.seed, "dnc", updates.round)
        columns = torch.from_numpy(generator.choice(size, min(size, self.coordinates), replace=False))
        sample = updates.deltas[:, columns].cpu().double()
        sample -= sample.median(0).values  # First, so that a large common offset does not round the mean.
        sample -= sample.mean(0)
        values, vectors = torch.linalg.eigh(sample @ sample.T)
        scores = values[-1] * vectors[:, -1].square()
        kept = first(scores.argsort(stable=True), len(updates) - self.assumed_attackers)
        return weighted_sum(updates, shares(kept), scores=scores, accepted=kept, low_score_is_suspect=False)
