"""FLAME: cluster by direction, clip, add noise."""

from dataclasses import dataclass
from typing import Literal

import torch

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Amount
from grmp.defenses.conditions import Robust, require
from grmp.defenses.model_distances import between_models
from grmp.defenses.weighting import add_noise, clip_factors, shares, weighted_sum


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
            distances = between_models(updates, updates.broadcast)[0]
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
