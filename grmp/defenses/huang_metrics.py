"""The Multi-Metrics defense of Huang et al.: three distances between the models, whitened."""

from dataclasses import dataclass

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import SomeShare
from grmp.defenses.conditions import require
from grmp.defenses.model_distances import between_models
from grmp.defenses.weighting import first, shares, weighted_sum


@dataclass
class HuangMetrics(Defense):
    """The mean by row count of the `kept` share of the updates with the lowest x_i' cov(x)^-1 x_i.

    x_i sums, over the other models, the squared cosine distance, the Manhattan distance and the difference of
    length. It is not centred. Source: Huang et al. 2023 (arXiv 2303.06601). Defined for n >= 4.
    """

    kept: SomeShare

    finite_by = "gram"

    def check(self, clients: int) -> None:
        require("Multi-Metrics", clients, 4)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        weights = torch.zeros_like(updates.deltas[0]) if updates.broadcast is None else updates.broadcast
        angles, lengths = between_models(updates, weights)
        cues = torch.stack([angles.square().sum(1), _manhattan_sums(updates.deltas), lengths.sum(1)], dim=1)
        cues = (cues / cues.amax(0)).nan_to_num(0.0)  # The score ignores their units, but the inverse's cut would not.
        scores = (cues @ torch.linalg.pinv(cues.T.cov(), atol=1e-24, rtol=1e-10, hermitian=True) * cues).sum(1)
        accepted = first(scores.argsort(stable=True), max(1, int(self.kept * len(updates) + 1e-9)))
        return weighted_sum(
            updates, shares(updates.sizes * accepted), scores=scores, accepted=accepted, low_score_is_suspect=False
        )


def _manhattan_sums(deltas: Tensor) -> Tensor:
    """[n]: each update's summed distance to the others."""
    count = len(deltas)
    pairs = sum(torch.pdist(geometry.widened(deltas[:, columns]), p=1) for columns in geometry.chunks(deltas))
    ends = torch.triu_indices(count, count, offset=1).flatten()
    return torch.zeros(count, dtype=torch.float64).index_add_(0, ends, torch.as_tensor(pairs).cpu().repeat(2))
