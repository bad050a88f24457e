"""AlignIns: reject updates that are oddly aligned with the model, or with the majority's signs."""

from dataclasses import dataclass

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import Positive, SomeShare
from grmp.defenses.conditions import require
from grmp.defenses.ranks import least_of_largest
from grmp.defenses.weighting import clip_factors, deviations_from_median, median_of, shares, weighted_sum


@dataclass
class AlignIns(Defense):
    """Keeps an update if two cues both lie within `radius` deviations of their medians.

    The cues are cos(u_i, w), and how often the `largest` share of its coordinates has the majority's sign.
    Those kept are clipped to their median norm and averaged by row count.
    Source: Xu et al. 2025 (arXiv 2503.07978). It needs an honest majority, and the weights w.
    """

    largest: SomeShare
    radius: Positive

    def check(self, clients: int) -> None:
        require("AlignIns", clients, 3)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        cues = torch.stack([_cosines_to_model(updates), self._agreement(updates.deltas)], dim=1)
        scores = deviations_from_median(cues).amax(1)
        accepted = scores < self.radius
        bound = median_of(updates.norms[accepted]) if accepted.any() else 0.0
        return weighted_sum(
            updates,
            shares(updates.sizes * accepted) * clip_factors(updates.norms, bound),
            scores=scores,
            accepted=accepted,
            threshold=self.radius,
            low_score_is_suspect=False,
        )

    def _agreement(self, deltas: Tensor) -> Tensor:
        """[n]. A zero is never among the largest: a text model's update is zero in most embeddings."""
        least = torch.tensor([least_of_largest(row, self.largest) for row in deltas], dtype=deltas.dtype)
        library, (rows, bounds) = geometry.as_arrays(deltas, least[:, None].to(deltas))

        def count(columns: slice) -> Tensor:
            signs = library.sign(block := rows[:, columns])
            large = (abs(block) >= bounds) & (signs != 0)
            agreeing = large & (signs == library.sign(signs.sum(0)))
            return torch.as_tensor(library.stack([agreeing.sum(1), large.sum(1)]))

        agreeing, large = torch.stack(list(geometry.map_chunks(count, deltas, library))).sum(0).cpu().double()
        return torch.nan_to_num(agreeing / large, 0.0)


def _cosines_to_model(updates: RoundUpdates) -> Tensor:
    if updates.broadcast is None:
        return torch.zeros_like(updates.sizes)
    return geometry.cosines(geometry.gram(updates.broadcast[None], updates.deltas))[0, 1:]
