"""PoisonedFL: the same signs in every round, so that whatever gets through adds up."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.randomness import torch_generator
from grmp.core.settings import Positive

_WINDOW, _DECAY, _LEAST_SCALE = 50, 0.7, 0.5


@dataclass
class PoisonedFL(Attack):
    """All attackers send c |g| s v / |v|, with fixed random signs s and v = |g - m |g| / |m||.

    g is the last global step and m their last update. c starts at `scale`, and shrinks after each 50 rounds in which
    the model has not moved along s. Source: Xie et al. 2025. It needs the broadcast models alone.
    """

    scale: Positive
    last: Tensor | None = field(default=None, init=False, repr=False)
    window_start: Tensor | None = field(default=None, init=False, repr=False)
    rounds: int = field(default=0, init=False)

    remembers = ("scale", "last", "window_start", "rounds")

    def payload(self, view: AttackView) -> Crafted:
        generator = torch_generator(view.seed, "signs", device=view.broadcast.device)
        signs = torch.empty_like(view.broadcast).bernoulli_(generator=generator).mul_(2).sub_(1)
        if self.rounds % _WINDOW == 0:
            if self.window_start is not None:
                along = int(((view.broadcast - self.window_start) * signs > 0).count_nonzero())
                if along < len(signs) / 2 + 1.163 * math.sqrt(len(signs)):
                    self.scale = max(self.scale * _DECAY, min(self.scale, _LEAST_SCALE))
            self.window_start = view.broadcast
        step = view.last_step if view.last_step is not None and view.last_step.any() else view.own_updates[0]
        length = geometry.norm(step)
        sizes = step.abs() if self.last is None else step.sub(self.last, alpha=length / _length(self.last)).abs_()
        self.last, self.rounds = sizes.mul_(signs).mul_(self.scale * length / _length(sizes)), self.rounds + 1
        return Crafted(self.last, {"scale": self.scale})


def _length(vector: Tensor) -> float:
    return max(geometry.norm(vector), 1e-30)
