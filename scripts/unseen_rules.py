"""Three rules that played no part in the design of attack=tailored. results/tailored measures it on them."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView


class NearMedian(Defense):
    """By coordinate: the mean of the half of the values that lie nearest to the median."""

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        distances = (updates.deltas - updates.deltas.median(dim=0).values).abs()
        nearest = distances.topk((len(updates) + 1) // 2, dim=0, largest=False).indices
        return Aggregation(updates.deltas.gather(0, nearest).mean(dim=0))


class LayerPairs(Defense):
    """By layer: the mean without the two updates that are most alike there."""

    def prepare(self, server: ServerView) -> None:
        self.layers = server.trainer.layout.layers

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        parts = []
        for span in self.layers:
            nearest = geometry.cosines(geometry.gram(updates.deltas[:, span])).fill_diagonal_(-1).amax(dim=1)
            parts.append(updates.deltas[nearest.argsort()[:-2], span].mean(dim=0))
        return Aggregation(torch.cat(parts))


@dataclass
class RunningClip(Defense):
    """With a memory: the mean, after each coordinate is clipped to the running mean of its median size."""

    memory: float
    bound: Tensor | None = field(default=None, init=False)

    remembers = ("bound",)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        size = updates.deltas.abs().median(dim=0).values
        self.bound = size if self.bound is None else size.lerp(self.bound, self.memory)
        return Aggregation(updates.deltas.clamp(-self.bound, self.bound).mean(dim=0))
