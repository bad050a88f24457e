"""Gaussian noise in place of an update."""

import math
from dataclasses import dataclass

from torch import Tensor

from grmp.attacks.draws import draw
from grmp.core.attack import Attack, AttackView
from grmp.core.settings import Positive


@dataclass
class Gaussian(Attack):
    """Independent N(0, s^2) in every coordinate, with s sqrt(d) = scale x the median honest norm.

    Source: Blanchard et al. 2017.
    """

    scale: Positive

    def payload(self, view: AttackView) -> Tensor:
        length = self.scale * view.observed().median_norm
        return draw(view, "gaussian attack", Tensor.normal_).mul_(length / math.sqrt(len(view.broadcast)))
