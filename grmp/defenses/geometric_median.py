"""The geometric median, found on the Gram matrix alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Count, Positive, SomeShare
from grmp.defenses.conditions import Robust
from grmp.defenses.weighting import shares, weighted_sum


def distances_to_sum(gram: Tensor, weights: Tensor) -> Tensor:
    """Distances [n] from each vector to their sum with `weights` [n], given their Gram matrix."""
    products = gram @ weights
    return (gram.diagonal() - 2 * products + weights @ products).clamp(min=0).sqrt()


@dataclass
class GeometricMedian(Robust):
    """The v that minimises sum_i p_i |v - u_i|, where p_i is client i's share of the rows.

    Weiszfeld's steps: b_i = p_i / max(smoothing r, |v - u_i|), then v = sum_i b_i u_i / sum_i b_i. They start
    at the mean of the smallest ball around an update that holds most of the rows; r is its radius.
    Source: Pillutla et al. 2022. Its guarantee needs n > 2f, and most rows with honest clients.
    """

    smoothing: SomeShare
    max_iterations: Count
    floor: Positive | None = None  # In place of smoothing r. The steps then start at 0.

    finite_by = "gram"

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        row_shares, origin = shares(updates.sizes), torch.zeros(len(updates), dtype=torch.float64)
        gram, weights, floor = (updates.gram, origin, self.floor) if self.floor else self._start(updates, row_shares)
        iterations, converged = 0, floor == 0  # A majority that agrees exactly is the median.
        while not converged and iterations < self.max_iterations:
            weights, previous = shares(row_shares / distances_to_sum(gram, weights).clamp(min=floor)), weights
            iterations, converged = iterations + 1, torch.allclose(weights, previous, rtol=1e-9, atol=0)
        return weighted_sum(
            updates,
            weights,
            scores=distances_to_sum(gram, weights),
            low_score_is_suspect=False,
            diagnostics={"iterations": iterations, "converged": converged},
        )

    def _start(self, updates: RoundUpdates, row_shares: Tensor) -> tuple[Tensor, Tensor, float]:
        """The Gram matrix about the ball's centre, the weights of its mean, and the least distance."""
        squares, order = updates.squared_distances.sort(1)
        in_majority = row_shares[order].cumsum(1) > 0.5 + 1e-12
        squared_radii = squares.where(in_majority, torch.inf).amin(1)
        centre = int(squared_radii.argmin())
        squared_radius = float(squared_radii[centre])
        weights = shares(row_shares * (updates.squared_distances[centre] <= squared_radius))
        return updates.gram_about(centre, squared_radius), weights, self.smoothing * squared_radius**0.5
