"""FLAME: cluster by direction, clip, add noise."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Amount
from grmp.defenses.conditions import Robust, require
from grmp.defenses.weighting import add_noise, clip_factors, shares, weighted_sum

_TIE_BITS = 36  # Distances that agree in so many leading bits are equal.


@dataclass
class Flame(Robust):
    """The mean of clip(u_i, S) over the majority cluster, plus N(0, (noise x S)^2) on each coordinate.

    HDBSCAN finds the cluster by the cosine distances between the clients' models w + u_i, or between the
    updates u_i if `clusters` says so. S is the median of all n update norms. The score is the distance to the
    cluster's nearest other member.
    Source: Nguyen et al. 2022, Algorithm 1, which clusters models. Its guarantee needs n > 2f.
    """

    noise: Amount
    clusters: Literal["models", "updates"] = "models"

    finite_by = "gram"

    def check(self, clients: int) -> str | None:
        require("FLAME", clients, 2)
        return super().check(clients)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        from sklearn.cluster import HDBSCAN

        if self.clusters == "models" and updates.broadcast is not None:
            distances = _between_models(updates, updates.broadcast)
        else:
            distances = (1 - updates.cosines).round(decimals=12)  # Equal directions must tie.
        clustering = HDBSCAN(
            len(updates) // 2 + 1, min_samples=1, metric="precomputed", allow_single_cluster=True, copy=True
        )
        accepted = torch.from_numpy(clustering.fit_predict(distances.fill_diagonal_(0).numpy()) >= 0)
        bound = updates.median_norm
        result = weighted_sum(
            updates,
            shares(accepted) * clip_factors(updates.norms, bound),
            scores=distances.fill_diagonal_(2).where(accepted, 2).amin(1),
            accepted=accepted,
            low_score_is_suspect=False,
            diagnostics={"clip_bound": bound},
        )
        add_noise(result.delta, self.noise * bound, updates, "flame")
        return result


def _between_models(updates: RoundUpdates, weights: Tensor) -> Tensor:
    """Cosine distances [n, n] between the models m_i = `weights` + u_i, in float64.

    Fine-tuned models are nearly parallel, so 1 - cos would keep few digits. It equals
    (|u_i - u_j|^2 - (|m_i| - |m_j|)^2) / (2 |m_i| |m_j|), in which nothing large cancels.
    """
    products = geometry.gram(weights[None], updates.deltas)
    growth = 2 * products[0, 1:] + products.diagonal()[1:]  # |m_i|^2 - |w|^2
    lengths = (products[0, 0] + growth).relu().sqrt()
    radial = ((growth[:, None] - growth) / (lengths[:, None] + lengths)).square()
    apart, scale = updates.squared_distances, 2 * lengths.outer(lengths)
    across = (apart - radial).where(apart - radial > apart * 2.0**-_TIE_BITS, 0.0)
    plain = 1 - (products[0, 0] + products[0, 1:, None] + products[0, 1:] + products[1:, 1:]) * 2 / scale
    # Between models of very unlike lengths it is the plain form that keeps its digits.
    mantissa, exponent = (across / scale).where(radial <= scale, plain).where(scale > 0, 1.0).clamp(0, 2).frexp()
    return (mantissa * 2.0**_TIE_BITS).round().ldexp(exponent - _TIE_BITS)
