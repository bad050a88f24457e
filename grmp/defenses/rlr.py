"""The robust learning rate: step backwards where the clients disagree."""

from dataclasses import dataclass

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Count
from grmp.defenses.conditions import Robust, require
from grmp.defenses.weighting import shares


@dataclass
class RobustLearningRate(Robust):
    """FedAvg, with coordinate k negated where |sum_i sign(u_ik)| < votes.

    Source: Ozdayi et al. 2021. Defined for n >= votes; its guarantee needs f < votes <= n - f.
    It does not bound an update's length.
    """

    votes: Count | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.needed = self.votes or self.assumed_attackers + 1

    def check(self, clients: int) -> str | None:
        require(f"RLR with {self.needed} votes", clients, self.needed, "Use more clients, or lower votes.")
        holds = self.assumed_attackers < self.needed <= clients - self.assumed_attackers
        return self.unless(holds, f"f < {self.needed} votes <= n - f", clients)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        delta = geometry.combine(shares(updates.sizes), updates.deltas)
        negated = 0
        for columns in geometry.chunks(updates.deltas):
            disputed = updates.deltas[:, columns].sign().sum(0).abs() < self.needed
            delta[columns] *= 1 - 2 * disputed.to(delta.dtype)
            negated += int((disputed & (delta[columns] != 0)).count_nonzero())
        moved = int(delta.count_nonzero())
        return Aggregation(delta, diagnostics={"negated_share": negated / max(1, moved)})
