"""Constrain-and-scale: model replacement whose poisoned model stays near the global one."""

from dataclasses import dataclass

from torch import Tensor

from grmp.attacks.model_replacement import ModelReplacement
from grmp.core.attack import AttackView, Crafted
from grmp.core.settings import SomeShare


@dataclass
class ConstrainAndScale(ModelReplacement):
    """The attackers train on alpha (the loss) + (1 - alpha) |x - w| before they boost.

    Source: Bagdasaryan et al. 2020.
    """

    alpha: SomeShare

    def train(self, view: AttackView, frozen: Tensor | None = None, pull: float = 0.0) -> Crafted:
        return super().train(view, frozen, (1 - self.alpha) / self.alpha)
