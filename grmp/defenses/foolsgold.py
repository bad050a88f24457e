"""FoolsGold: less weight for clients whose histories look alike."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import Amount, Positive
from grmp.defenses.weighting import shares, weighted_sum


@dataclass
class FoolsGold(Defense):
    """Weights each update by how little its client's history resembles any other.

    c_ij is the cosine between the sums of two clients' updates so far, and v_i = max_j c_ij. Where v_i < v_j,
    c_ij is scaled by v_i / v_j. a_i = 1 - max_j c_ij, divided by the largest; the weight is
    confidence x (logit(a_i) + offset) within [0, 1], normalised. Source: Fung et al. 2020. It needs two or
    more attackers who are more alike than the honest clients, and does not bound an update's length.
    """

    confidence: Positive
    offset: Amount = 0.5
    normalise: bool = True
    # By client id. A mean has the sum's direction, and cannot overflow.
    means: dict[str, Tensor] = field(default_factory=dict, init=False, repr=False)
    rounds: dict[str, int] = field(default_factory=dict, init=False)

    remembers = ("means", "rounds")
    remembers_clients = True

    def vectors_held(self, updates: int, clients: int, rounds: int) -> int:
        return min(clients, updates * rounds)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        histories = [self._remember(str(i), delta) for i, delta in zip(updates.ids, updates.deltas, strict=True)]
        cosines = geometry.cosines(geometry.gram(*(history[None] for history in histories))).fill_diagonal_(0)
        nearest = cosines.amax(1)
        pardon = torch.where(nearest[:, None] < nearest, nearest[:, None] / nearest, 1.0)
        scores = (cosines * pardon).amax(1)
        novelty = (1 - scores).round(decimals=12)  # The division below must not magnify mere rounding.
        novelty = (novelty / novelty.max()).nan_to_num(0.0).clamp(max=0.99)
        rates = (self.confidence * (novelty.logit() + self.offset)).clamp(0, 1)
        weights = shares(rates) if self.normalise else rates
        return weighted_sum(updates, weights, scores=scores, accepted=rates > 0, low_score_is_suspect=False)

    def _remember(self, client: str, delta: Tensor) -> Tensor:
        rounds = self.rounds[client] = self.rounds.get(client, 0) + 1
        mean = delta / rounds
        if client in self.means:
            mean.add_(self.means[client].to(delta), alpha=1 - 1 / rounds)
        self.means[client] = mean
        return mean
