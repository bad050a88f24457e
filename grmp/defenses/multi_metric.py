"""An outlier test over several distances at once."""

from dataclasses import dataclass

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Amount
from grmp.defenses import ranks
from grmp.defenses.conditions import Robust, require
from grmp.defenses.weighting import shares, weighted_sum

_METRICS = ("euclidean", "manhattan", "cosine")
_MAD_TO_DEVIATION = 1.4826  # For normal data.
_LARGEST_SCORE = 1e100  # Where most updates are equal, the spread is 0. Records hold finite numbers only.


@dataclass
class MultiMetric(Robust):
    """Rejects an update that is unusually far from the coordinate-wise median, by any of three distances.

    For the Euclidean, Manhattan and cosine distance d, z_i = (d_i - median d) / s, where s is the larger of
    1.4826 MAD(d) and min_spread x median d. The score is the largest z. Those up to `threshold` are averaged
    by row count. Defined for n >= 3; it needs n > 2f.
    This project's own rule: it is not the Multi-Metrics defense of Huang et al. 2023.
    """

    threshold: Amount
    min_spread: Amount

    def check(self, clients: int) -> str | None:
        require("The multi-metric test", clients, 3)
        return super().check(clients)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        distances = _distances_to_median(updates)
        typical = distances.quantile(0.5, dim=0)
        excess = distances - typical
        spread = (_MAD_TO_DEVIATION * excess.abs().quantile(0.5, dim=0)).maximum(self.min_spread * typical)
        deviations = (excess / spread).nan_to_num(0.0).clamp(-_LARGEST_SCORE, _LARGEST_SCORE)
        scores = deviations.amax(1)
        accepted = scores <= self.threshold
        return weighted_sum(
            updates,
            shares(updates.sizes * accepted),
            scores=scores,
            accepted=accepted,
            threshold=self.threshold,
            low_score_is_suspect=False,
            diagnostics={"flagged": dict(zip(_METRICS, (deviations > self.threshold).sum(0).tolist(), strict=True))},
        )


def _distances_to_median(updates: RoundUpdates) -> Tensor:
    """[n, 3], in the order of `_METRICS`."""
    median = ranks.median(updates.deltas)
    sums = geometry.widened(median.new_zeros(3, len(updates)))
    for columns in geometry.chunks(updates.deltas):
        block, centre = geometry.widened(updates.deltas[:, columns]), geometry.widened(median[columns])
        gaps = (block - centre).abs_()
        sums += torch.stack([gaps.sum(1), gaps.square_().sum(1), block @ centre])
    manhattan, squares, products = sums.cpu()
    cosines = (products / (updates.norms * geometry.norm(median))).nan_to_num(0.0, 0.0, 0.0)
    # Among updates that all point the same way, mere rounding must not make an outlier.
    return torch.stack([squares.sqrt(), manhattan, (1 - cosines).clamp(min=1e-9)], dim=1)
