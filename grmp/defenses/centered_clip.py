"""Centered clipping: short steps from the last aggregate towards the updates."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Positive, Within
from grmp.defenses.conditions import Robust
from grmp.defenses.geometric_median import distances_to_sum
from grmp.defenses.weighting import clip_factors, median_of


@dataclass
class CenteredClip(Robust):
    """`iterations` times, v += mean_i clip(u_i - v, bound). v starts at 0 and is kept between rounds.

    Without a `bound`, it is the median distance from the updates to v at the start of the round.
    Source: Karimireddy et al. 2021. Its guarantee needs about n >= 10f.
    """

    bound: Positive | None
    iterations: Annotated[int, Within(1, 10_000)]
    centre: Tensor | None = field(default=None, init=False, repr=False)

    remembers = ("centre",)

    def check(self, clients: int) -> str | None:
        return self.unless(clients >= 10 * self.assumed_attackers, "n >= 10f", clients)

    def vectors_held(self, updates: int, clients: int, rounds: int) -> int:
        return 1

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        start = None if self.centre is None else self.centre.to(updates.deltas)
        gram = updates.gram if start is None else geometry.gram_about(start, updates.deltas)
        bound = self.bound or median_of(gram.diagonal().sqrt())
        weights = torch.zeros(len(updates), dtype=torch.float64)  # v = start + sum_i w_i (u_i - start)
        for _ in range(self.iterations):
            steps = clip_factors(distances_to_sum(gram, weights), bound) / len(updates)
            weights = weights * (1 - steps.sum()) + steps
        delta = geometry.combine(weights, updates.deltas)
        if start is not None:
            delta.add_(start, alpha=1 - float(weights.sum()))
        self.centre = delta.clone()
        scores = distances_to_sum(gram, weights)
        return Aggregation(delta, scores, weights, low_score_is_suspect=False, diagnostics={"clip_bound": bound})
