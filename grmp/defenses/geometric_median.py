"""The geometric median, found on the Gram matrix alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Count, SomeShare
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

    finite_by = "gram"

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        row_shares = shares(updates.sizes)
        squares, order = updates.squared_distances.sort(1)
        in_majority = row_shares[order].cumsum(1) > 0.5 + 1e-12
        squared_radii = squares.where(in_majority, torch.inf).amin(1)
        centre = int(squared_radii.argmin())
        squared_radius = float(squared_radii[centre])

        gram = updates.gram
        if squared_radius < geometry.CANCELLATION * gram[centre, centre]:
            gram = geometry.gram_about(updates.deltas[centre], updates.deltas)
        else:
            gram = gram - gram[centre] - gram[centre, :, None] + gram[centre, centre]

        weights = shares(row_shares * (updates.squared_distances[centre] <= squared_radius))
        iterations, converged = 0, squared_radius == 0  # A majority that agrees exactly is the median.
        while not converged and iterations < self.max_iterations:
            distances = distances_to_sum(gram, weights).clamp(min=self.smoothing * squared_radius**0.5)
            weights, previous = shares(row_shares / distances), weights
            iterations, converged = iterations + 1, torch.allclose(weights, previous, rtol=1e-9, atol=0)
        return weighted_sum(
            updates,
            weights,
            scores=distances_to_sum(gram, weights),
            low_score_is_suspect=False,
            diagnostics={"iterations": iterations, "converged": converged},
        )
