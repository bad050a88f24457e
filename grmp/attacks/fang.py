"""Attacks made for one rule: they push every coordinate against the sign of the honest mean.

Source: Fang et al. 2020.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from grmp.attacks import moments
from grmp.attacks.draws import draw
from grmp.core import geometry
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.settings import Whole, Within

_HALVINGS = 20  # After these the update is as good as zero.


@dataclass
class FangTrimmedMean(Attack):
    """Against the trimmed mean and the median: just beyond the honest extreme opposite the mean's sign.

    Each attacker draws each coordinate evenly between that extreme and `factor` times it, or the extreme
    divided by `factor` if that is the side away from the honest values.
    """

    factor: Annotated[float, Within(1, above=True)]

    def payload(self, view: AttackView) -> Tensor:
        honest, crafted = view.observed().deltas, draw(view, "fang attack", Tensor.uniform_)
        for columns in geometry.chunks(honest):
            block = honest[:, columns]
            falling = block.sum(0) < 0
            extreme = block.amax(0).where(falling, block.amin(0))
            furthest = (extreme * self.factor).where(falling == (extreme > 0), extreme / self.factor)
            crafted[:, columns].mul_(furthest - extreme).add_(extreme)
        return crafted


@dataclass
class FangKrum(Attack):
    """Against Krum: all attackers send -lambda sign(mu), with lambda halved until Krum would pick it."""

    assumed_attackers: Whole

    def payload(self, view: AttackView) -> Crafted:
        # Krum counts neighbours, so its choice can be foreseen only among as many updates as it will get.
        observed, attackers = view.observed(at_least=max(2, view.clients - len(view.ids))), len(view.ids)
        honest, direction = len(observed), moments.mean(observed.deltas).sign_().neg_()
        products = geometry.gram(observed.deltas, direction[None])
        squares, along, size = products.diagonal()[:-1], products[-1, :-1], products[-1, -1]
        distances = torch.zeros(honest + attackers, honest + attackers, dtype=torch.float64)
        distances[:honest, :honest] = observed.squared_distances

        # Beyond this length, one distance to an honest update exceeds every honest update's whole score.
        start = squares.max().sqrt() + distances.sum(1).max().sqrt()
        scale = float(start / size.clamp(min=1).sqrt())
        for _ in range(_HALVINGS):
            scale /= 2
            to_honest = (squares - 2 * scale * along + scale**2 * size).clamp(min=0)
            distances[honest:, :honest], distances[:honest, honest:] = to_honest, to_honest[:, None]
            if picked := int(geometry.krum_ranking(distances, self.assumed_attackers)[1][0]) >= honest:
                break
        return Crafted(direction.mul_(scale), {"lambda": scale, "picked": picked})
