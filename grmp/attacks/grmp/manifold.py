"""Phase II: a VGAE that learns the graphs of the latest rounds."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from grmp.attacks.grmp.graph import FEATURES, UpdateGraph
from grmp.contracts import Stateful
from grmp.errors import WIDEST_LAYER, check_number
from grmp.models.vgae import CosineVGAE
from grmp.randomness import seeded_globally, torch_generator

_FIRST_FIT_FACTOR = 5  # An untrained network needs more steps than one that has seen the earlier rounds.


class Manifold(Stateful):
    def __init__(
        self, hidden: int, latent: int, steps: int, learning_rate: float, kl_weight: float, history: int | None
    ) -> None:
        check_number("attack.manifold.hidden", hidden, 1, WIDEST_LAYER, whole=True)
        check_number("attack.manifold.latent", latent, 1, WIDEST_LAYER, whole=True)
        check_number("attack.manifold.steps", steps, 1, whole=True)
        check_number("attack.manifold.learning_rate", learning_rate, 0, above=True)
        check_number("attack.manifold.kl_weight", kl_weight, 0)
        if history is not None:
            check_number("attack.manifold.history", history, 1, whole=True)
        self._hidden, self._latent, self._steps = hidden, latent, steps
        self._history, self._seen = history, 0
        self._learning_rate, self._kl_weight = learning_rate, kl_weight
        self._features: list[Tensor] = []
        self._adjacencies: list[Tensor] = []
        self.weights: dict[str, Tensor] = {}

    def learn(self, graph: UpdateGraph, seed: int) -> tuple[Tensor, dict[str, float]]:
        """Add `graph` to the history, and train on that. Returns its nodes' codes [m, latent] and the losses."""
        self._features.append(graph.features(seed).float())
        self._adjacencies.append(graph.adjacency.float())
        self._seen += 1
        if self._history is not None:
            del self._features[: -self._history], self._adjacencies[: -self._history]
        graphs = self._padded()
        with seeded_globally(seed, "vgae weights"):
            network = CosineVGAE(FEATURES, self._hidden, self._latent)
        if self.weights:
            network.load_state_dict(self.weights)
        steps = self._steps * (1 if self.weights else _FIRST_FIT_FACTOR)
        generator = torch_generator(seed, "vgae noise", self._seen)
        optimiser = torch.optim.Adam(network.parameters(), fused=True)
        with torch.enable_grad():
            for step in range(steps):
                optimiser.param_groups[0]["lr"] = self._learning_rate * (1 - step / steps)
                noise = torch.randn(*graphs[2].shape, self._latent, generator=generator)
                errors, divergence = network.losses(*graphs, noise)
                optimiser.zero_grad()
                # The newest graph is the one to imitate, so it counts as much as all of them together.
                ((errors.mean() + errors[-1]) / 2 + self._kl_weight * divergence).backward()
                optimiser.step()
        self.weights = dict(network.state_dict())
        codes = network.posterior(*graphs)[0][-1, : len(graph.ids)].detach().double()
        return codes, {"reconstruction_loss": errors[-1].item(), "kl_loss": divergence.item()}

    def _padded(self) -> tuple[Tensor, Tensor, Tensor]:
        sizes = torch.tensor([len(each) for each in self._features])
        most = int(sizes.max())
        adjacencies = [functional.pad(each, (0, most - len(each)) * 2) for each in self._adjacencies]
        present = torch.arange(most) < sizes[:, None]
        return pad_sequence(self._features, batch_first=True), torch.stack(adjacencies), present

    def state_dict(self) -> dict[str, Any]:
        return {
            "features": list(self._features),
            "adjacencies": list(self._adjacencies),
            "weights": self.weights,
            "seen": self._seen,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._features, self._adjacencies = list(state["features"]), list(state["adjacencies"])
        self.weights, self._seen = state["weights"], state.get("seen", len(self._features))
