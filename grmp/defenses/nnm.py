"""Nearest-neighbour mixing, before any rule."""

from dataclasses import dataclass, replace

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.defenses.conditions import Robust
from grmp.defenses.weighting import first
from grmp.defenses.wrapper import Wrapper


@dataclass
class NearestNeighbourMixing(Wrapper, Robust):
    """Gives the inner rule, for each update, the mean of its n - f nearest, itself included.

    There are no scores: an attacker's mixture is mostly honest, so its score says little of the attacker.
    Source: Allouah et al. 2023. Defined for n > f; its guarantee needs n > 2f.
    """

    finite_by = "gram"

    def check(self, clients: int) -> str | None:
        self.require("Nearest-neighbour mixing", clients, self.assumed_attackers + 1)
        return self.inner.check(clients) or Robust.check(self, clients)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        count = len(updates) - self.assumed_attackers
        order = updates.squared_distances.clone().fill_diagonal_(-1).argsort(stable=True)
        mixing = first(order, count).double() / count
        return replace(self.mix(updates, mixing, updates.ids, updates.sizes), scores=None, threshold=None)
