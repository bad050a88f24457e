"""Inner product manipulation (IPM): turn the aggregate against the honest direction."""

from dataclasses import dataclass

from grmp.attacks import moments
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.settings import Positive


@dataclass
class InnerProduct(Attack):
    """All attackers send -epsilon mu, where mu is the honest mean.

    Source: Xie et al. 2019. If the attackers have a share p of the weight, FedAvg stands still at
    epsilon = (1 - p) / p. None is twice that, which turns the honest clients' step into its opposite.
    """

    epsilon: Positive | None

    def payload(self, view: AttackView) -> Crafted:
        # A round may draw attackers alone, or nearly so. They still step backwards.
        epsilon = self.epsilon or max(1.0, 2 * (1 - view.share) / view.share)
        return Crafted(moments.mean(view.observed().deltas).mul_(-epsilon), {"epsilon": epsilon})
