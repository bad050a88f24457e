"""Three rules that attack=tailored was never tried on while it was written. results/tailored measures it on them."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView


class NearMedian(Defense):
    """By coordinate: the mean of the half of the values that lie nearest to the median."""

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        distances = (updates.deltas - updates.deltas.median(dim=0).values).abs()
        nearest = distances.topk((len(updates) + 1) // 2, dim=0, largest=False).indices
        return Aggregation(updates.deltas.gather(0, nearest).mean(dim=0))


@dataclass
class LayerNorms(Defense):
    """By layer: the mean of the updates whose length there is within `factor` of the median length."""

    factor: float

    def prepare(self, server: ServerView) -> None:
        self.layers = server.trainer.layout.layers

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        parts = []
        for span in self.layers:
            lengths = updates.deltas[:, span].norm(dim=1)
            usual = (lengths <= self.factor * lengths.median()) & (self.factor * lengths >= lengths.median())
            parts.append(updates.deltas[usual, span].mean(dim=0))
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
