"""SignGuard: cluster the updates by their shares of positive, zero and negative values."""

from dataclasses import dataclass

import numpy as np
import torch

from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Amount, Positive, SomeShare
from grmp.defenses.conditions import require
from grmp.defenses.weighting import clip_factors, shares, weighted_sum


@dataclass
class SignGuard(Defense):
    """The mean of clip(u_i, median norm) over the updates in the largest cluster whose norm is in range.

    Mean shift clusters the shares of +, 0 and - in a random `sample` of the coordinates, each over its largest.
    The range is from `shortest` to `longest` median norms. The score is the distance to that cluster's centre.
    Source: Xu et al. 2022 (arXiv 2109.05872). It needs an honest majority.
    """

    sample: SomeShare
    shortest: Amount
    longest: Positive

    def check(self, clients: int) -> None:
        require("SignGuard", clients, 3)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        from sklearn.cluster import MeanShift, estimate_bandwidth

        # Scattered: one stretch of a text model would hold nothing but unused embeddings.
        stride = min(round(1 / self.sample), size := updates.deltas.shape[1])
        starts = np.arange(0, size - stride + 1, stride)
        columns = starts + numpy_generator(updates.seed, "signguard", updates.round).integers(stride, size=len(starts))
        sample = updates.deltas.index_select(1, torch.from_numpy(columns).to(updates.deltas.device))
        counts = torch.stack([each.count_nonzero(1) for each in (sample > 0, sample == 0, sample < 0)], dim=1).cpu()
        cues = (counts.double() / counts.amax(0).clamp(min=1)).numpy()

        clustering = MeanShift(bandwidth=max(estimate_bandwidth(cues, quantile=0.5), 1e-6), cluster_all=False).fit(cues)
        largest = np.bincount(clustering.labels_[clustering.labels_ >= 0], minlength=1).argmax()
        norms, median = updates.norms, updates.median_norm
        in_range = (norms >= self.shortest * median) & (norms <= self.longest * median)
        accepted = torch.from_numpy(clustering.labels_ == largest) & in_range
        return weighted_sum(
            updates,
            shares(accepted) * clip_factors(norms, median),
            scores=torch.from_numpy(np.linalg.norm(cues - clustering.cluster_centers_[largest], axis=1)),
            accepted=accepted,
            low_score_is_suspect=False,
        )
