"""An aggregator that learns whom to trust, by reinforcement on the server's rows."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView
from grmp.core.randomness import seeded_globally, torch_generator
from grmp.core.settings import Amount, Share, Width, Within
from grmp.defenses.conditions import require
from grmp.defenses.weighting import clip_factors, shares, weighted_sum
from grmp.errors import InputError

_CUES, _LARGEST_CUE, _STEPS = 4, 3.0, 20


@dataclass
class LearnedTrust(Defense):
    """The mean of the updates, clipped to the median norm, by row count times the trust that a policy gives each.

    The policy is one small network for all clients, from a client's cues and their history to the chance of
    including it. Each round it tries `trials` sets of clients, is rewarded by the loss that their mean would have
    on the server's rows, and learns by the policy gradient. After AdaAggRL (Wang et al. 2025) and FedAA (He et al.
    2025), whose rewards come from test rows and from server accuracy. No guarantee.
    """

    hidden: Width
    trials: Annotated[int, Within(2)]
    learning_rate: Amount  # 0 leaves the policy untrained.
    memory: Share
    policy: dict[str, Tensor] = field(default_factory=dict, init=False, repr=False)
    history: dict[str, Tensor] = field(default_factory=dict, init=False, repr=False)  # Mean cues, by client id.
    _server: ServerView | None = field(default=None, init=False, repr=False)

    remembers = ("policy", "history")
    remembers_clients = runs_the_model = True

    def check(self, clients: int) -> None:
        require("Learned trust", clients, 3)

    def prepare(self, server: ServerView) -> None:
        self._server = server if len(server.rows) else None
        self._loss(server.trainer.initial_weights(), 0.0)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        factors = clip_factors(updates.norms, updates.median_norm)

        def loss_of(amounts: Tensor) -> float:
            return self._loss(updates.broadcast, geometry.combine(shares(amounts) * factors, updates.deltas))

        with seeded_globally(updates.seed, "policy"):
            layers = torch.nn.Linear(2 * _CUES, self.hidden), torch.nn.Tanh(), torch.nn.Linear(self.hidden, 1)
        network = torch.nn.Sequential(*layers, torch.nn.Flatten(0))
        network.load_state_dict(self.policy or network.state_dict())
        cues = self._cues(updates, torch.tensor([loss_of(alone) for alone in torch.eye(len(updates))]))
        if self.learning_rate:
            chances = _chances(network(cues).detach()).expand(self.trials, -1)
            tried = chances.bernoulli(generator=torch_generator(updates.seed, "trials", updates.round))
            rewards = -torch.tensor([loss_of(updates.sizes * each) for each in tried]).nan_to_num(torch.inf)
            self._learn(network, cues, tried, rewards)
        self.policy = dict(network.state_dict())
        trust = network(cues).detach().double().sigmoid()
        accepted = trust >= trust.quantile(0.5) / 2
        weights = shares(updates.sizes * trust * accepted) * factors
        return weighted_sum(updates, weights, scores=trust, accepted=accepted, threshold=float(trust.quantile(0.5) / 2))

    def _loss(self, weights: Tensor | None, delta: Tensor | float) -> float:
        if self._server is None or weights is None:
            raise InputError("Learned trust needs a run whose server owns rows (data.server_size).")
        return self._server.trainer.loss(weights + self._server.rate * delta, self._server.rows)

    def _cues(self, updates: RoundUpdates, losses: Tensor) -> Tensor:
        """[n, 2 x cues]: norm, mean and nearest cosine and server loss against the median client's, and their past."""
        cosines = updates.cosines.fill_diagonal_(0)
        raw = [updates.norms.log(), 4 * cosines.sum(1) / (len(updates) - 1), 4 * cosines.amax(1), losses.double().log()]
        now = torch.stack(raw, dim=1).nan_to_num(1e3, 1e3, -1e3)
        now = (2 * (now - now.quantile(0.5, dim=0))).clamp(-_LARGEST_CUE, _LARGEST_CUE).float()
        clients = list(map(str, updates.ids))
        past = torch.stack([self.history.get(client, torch.zeros(_CUES)) for client in clients])
        self.history.update(zip(clients, now.lerp(past, self.memory), strict=True))
        return torch.cat([now, past], dim=1)

    @torch.enable_grad()
    def _learn(self, network: torch.nn.Module, cues: Tensor, tried: Tensor, rewards: Tensor) -> None:
        """REINFORCE, with the round's mean as the baseline. Rewards count in shares of the least loss, up to 1."""
        regrets = (rewards / rewards.max() - 1).nan_to_num(1.0).clamp(max=1)
        optimiser = torch.optim.SGD(network.parameters(), lr=self.learning_rate)
        advantages = regrets.mean() - regrets
        for _ in range(_STEPS):
            likelihoods = torch.distributions.Bernoulli(_chances(network(cues))).log_prob(tried).sum(dim=1)
            optimiser.zero_grad()
            (-advantages * likelihoods).mean().backward()
            optimiser.step()


def _chances(logits: Tensor) -> Tensor:
    """Never certain, so that a client who was left out can be tried again."""
    return 0.1 + 0.8 * logits.sigmoid()
