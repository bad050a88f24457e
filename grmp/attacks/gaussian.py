"""Gaussian noise in place of an update."""

import math
from dataclasses import dataclass

from torch import Tensor

from grmp.attacks.draws import draw
from grmp.contracts import Attack
from grmp.errors import check_number
from grmp.threat import AttackView


@dataclass
class Gaussian(Attack):
    """Independent N(0, s^2) in every coordinate, with s sqrt(d) = scale x the median honest norm.

    Source: Blanchard et al. 2017.
    """

    scale: float

    def __post_init__(self) -> None:
        check_number("attack.scale", self.scale, 0, above=True)

    def payload(self, view: AttackView) -> Tensor:
        length = self.scale * view.observed().median_norm
        return draw(view, "gaussian attack", Tensor.normal_).mul_(length / math.sqrt(len(view.broadcast)))
