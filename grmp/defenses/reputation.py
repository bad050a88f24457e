"""Trust that is learned from another rule's verdicts: what an attacker's trust phase exploits."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Share, SomeShare, Within
from grmp.defenses.weighting import clip_factors, median_of, shares, weighted_sum
from grmp.defenses.wrapper import Wrapper


@dataclass
class Reputation(Wrapper):
    """Weights clients by their record with the inner rule, and forgives those with a good one.

    In each round that a client takes part, t_i = memory t_i + (1 - memory) [the inner rule passes u_i].
    The client is accepted if it passes, or if t_i is still above `forgive_above`. The result is the mean of
    the accepted updates by t_i x row count, each clipped to the median norm: the inner rule only judges.
    This project's own rule. The inner rule's conditions apply; its guarantee covers no forgiven update.
    """

    initial_trust: SomeShare
    memory: Share
    forgive_above: Share
    tolerance: Annotated[float, Within(1)]
    trust: dict[str, float] = field(default_factory=dict, init=False)  # By client id.

    remembers = ("inner", "trust")
    remembers_clients = True

    def vectors_held(self, updates: int, clients: int, rounds: int) -> int:
        return self.inner.vectors_held(updates, clients, rounds)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        judgement = self.ask_inner(updates)
        passed = self._near(judgement.delta, updates) if judgement.accepted is None else judgement.accepted
        clients = list(map(str, updates.ids))
        trust = torch.tensor([self.trust.get(client, self.initial_trust) for client in clients], dtype=torch.float64)
        trust = self.memory * trust + (1 - self.memory) * passed.double()
        self.trust.update(zip(clients, trust.tolist(), strict=True))
        accepted = passed | (trust > self.forgive_above)
        clipping = clip_factors(updates.norms, updates.median_norm)
        forgiven = [updates.ids[index] for index in (accepted & ~passed).nonzero().flatten().tolist()]
        return weighted_sum(
            updates,
            shares(trust * updates.sizes * accepted) * clipping,
            scores=trust,
            accepted=accepted,
            diagnostics=judgement.diagnostics | {"forgiven": forgiven},
        )

    def _near(self, delta: Tensor, updates: RoundUpdates) -> Tensor:
        """The verdicts [n] of a rule that gives none: whose update lies near its result."""
        distances = geometry.gram_about(delta, updates.deltas).diagonal().sqrt()
        return distances <= self.tolerance * median_of(distances)
