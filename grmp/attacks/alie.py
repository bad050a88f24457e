"""A little is enough (ALIE): a shift in every coordinate that the honest spread hides."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from grmp.attacks import moments
from grmp.core.attack import Attack, AttackView
from grmp.core.settings import Positive


@dataclass
class Alie(Attack):
    """All attackers send mu - z sigma, from the honest updates' mean and deviation in each coordinate.

    Source: Baruch et al. 2019. Its formula for z gives 0, and so no attack, for 2 attackers among 6 or 12.
    With `side` opposite, each coordinate is shifted against the sign of its mean, not downwards.
    """

    z: Positive
    side: Literal["below", "opposite"]

    def payload(self, view: AttackView) -> Tensor:
        honest = view.observed(at_least=2).deltas
        mean = moments.mean(honest)
        shift = moments.deviation(honest, mean)
        if self.side == "opposite":
            shift *= mean.sign()
        return mean.sub_(shift, alpha=self.z)
