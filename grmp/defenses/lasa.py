"""LASA: sparsify each update, then filter the clients layer by layer."""

from dataclasses import dataclass

import torch

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import Positive, SomeShare
from grmp.defenses.conditions import require
from grmp.defenses.ranks import least_of_largest
from grmp.defenses.weighting import clip_factors, deviations_from_median, shares


@dataclass
class Lasa(Defense):
    """Each parameter gets the mean of the clients whose norm and share of positive values there are typical.

    First each update is clipped to the median norm, and all but the `largest` share of its matrices' entries
    are zeroed. Typical is within `radius` deviations of the median; if nobody is, all count. The score is the
    share of the parameters in which a client was left out.
    Source: Xu et al. 2025 (arXiv 2409.01435). It needs an honest majority.
    """

    largest: SomeShare
    radius: Positive

    def check(self, clients: int) -> None:
        require("LASA", clients, 3)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        layers = list(updates.layers.values())
        is_matrix = [each.ndim > 2 or len(layers) == 1 for each in layers]
        flat = [each.reshape(len(updates), -1) for each in layers]
        matrices = [each for each, matrix in zip(flat, is_matrix, strict=True) if matrix] or flat
        least = [least_of_largest(torch.cat(parts), self.largest) for parts in zip(*matrices, strict=True)]
        bounds = torch.tensor(least, dtype=torch.float64)[:, None].to(updates.deltas)
        factors = clip_factors(updates.norms, updates.median_norm)
        parts, left_out = [], torch.zeros_like(factors)
        for layer, matrix in zip(flat, is_matrix, strict=True):
            sparse = layer.where(layer.abs() >= bounds, 0) if matrix else layer
            positive = (sparse > 0).count_nonzero(1).cpu().double() / sparse.count_nonzero(1).cpu().clamp(min=1)
            cues = torch.stack([geometry.gram(sparse).diagonal().sqrt() * factors, positive], dim=1)
            kept = deviations_from_median(cues).amax(1) < self.radius
            kept |= ~kept.any()
            parts.append(geometry.combine(shares(kept) * factors, sparse))
            left_out += ~kept
        return Aggregation(torch.cat(parts), scores=left_out / len(layers), low_score_is_suspect=False)
