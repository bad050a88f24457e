"""The covariance-bound agnostic filter: down-weight updates along the main direction of spread, repeatedly."""

import math

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.defenses.conditions import Robust
from grmp.defenses.weighting import shares, weighted_sum


class CovarianceFilter(Robust):
    """From c_i = 1, while sum c > n - 2f: c_i *= 1 - t_i / max t, with t_i = <u_i - m, v>^2.

    m and v are the c-weighted mean and top eigenvector, and the maximum is over c_i > 0. The result is the m
    whose top eigenvalue was least. Source: Allouah et al. 2025 (arXiv 2505.01874). Defined for n > 2f.
    """

    finite_by = "gram"

    def check(self, clients: int) -> None:
        self.require("CAF", clients, 2 * self.assumed_attackers + 1)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        trust = torch.ones(len(updates), dtype=torch.float64)
        least, best = math.inf, shares(trust)
        while trust.sum() > len(updates) - 2 * self.assumed_attackers:
            left = trust > 0
            spread, projections = _main_spread(updates.squared_distances[left][:, left], shares(trust[left]))
            if spread < least:
                least, best = spread, shares(trust)
            if not projections.any():
                break
            trust[left] *= 1 - (projections / projections.abs().max()).square()
        return weighted_sum(updates, best, scores=best * len(updates), accepted=best > 0)


def _main_spread(squared_distances: Tensor, weights: Tensor) -> tuple[float, Tensor]:
    """The weighted covariance's top eigenvalue, and the centred updates' projections [k] on its vector, scaled."""
    centring, roots = torch.eye(len(weights)) - weights, weights.sqrt()
    products = -centring @ squared_distances @ centring.T / 2
    values, vectors = torch.linalg.eigh(roots[:, None] * products * roots)
    return float(values[-1]), products @ (roots * vectors[:, -1])
