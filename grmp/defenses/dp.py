"""Client-level differential privacy: a fixed clip bound and Gaussian noise."""

from dataclasses import dataclass, field
from functools import cache
from typing import Annotated

from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import Positive, Within
from grmp.defenses.weighting import add_noise, clip_factors, weighted_sum

_MEANINGFUL_EPSILON = 10


@cache
def _epsilon(noise_multiplier: float, rounds: int, delta: float) -> float:
    from dp_accounting import get_epsilon_gaussian

    # Gaussian mechanisms compose exactly into one with less noise.
    return float(get_epsilon_gaussian(noise_multiplier / rounds**0.5, delta))


@dataclass
class ClientPrivacy(Defense):
    """mean_i clip(u_i, S) + N(0, (z S / n)^2) on each coordinate; S is `bound`, z `noise_multiplier`.

    The recorded epsilon is that of the client who has taken part most often, against its updates being
    replaced by zeros. Who takes part counts as public, so sampling amplifies nothing. It holds only
    while no other update depends on that client's, so a run withdraws it once an attack has used what it overheard.
    Source: McMahan et al. 2018. It is outside its guarantee if one round spends an epsilon above 10.
    """

    bound: Positive
    noise_multiplier: Annotated[float, Within(1e-6)]
    delta: Annotated[float, Within(0, 0.5, above=True)]
    rounds: dict[str, int] = field(default_factory=dict, init=False)  # By client id.

    remembers = ("rounds",)
    privacy_claims = ("epsilon",)

    def check(self, clients: int) -> str | None:
        epsilon = _epsilon(self.noise_multiplier, 1, self.delta)
        if epsilon <= _MEANINGFUL_EPSILON:
            return None
        return f"epsilon <= {_MEANINGFUL_EPSILON} (one round spends {epsilon:,.0f}: noise, but no privacy)"

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        self.rounds |= {client: self.rounds.get(client, 0) + 1 for client in map(str, updates.ids)}
        epsilon = _epsilon(self.noise_multiplier, max(self.rounds.values()), self.delta)
        deviation = self.noise_multiplier * self.bound / len(updates)
        result = weighted_sum(
            updates,
            clip_factors(updates.norms, self.bound) / len(updates),
            diagnostics={"epsilon": epsilon, "noise_norm": deviation * len(updates.like) ** 0.5},
        )
        add_noise(result.delta, deviation, updates, "dp")
        return result
