"""No defense: the mean, by row count."""

from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.defenses.weighting import shares, weighted_sum


class FedAvg(Defense):
    """sum_i p_i u_i, where p_i is client i's share of the rows.

    Source: McMahan et al. 2017. It withstands no attacker.
    """

    finite_by = "result"

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        return weighted_sum(updates, shares(updates.sizes))
