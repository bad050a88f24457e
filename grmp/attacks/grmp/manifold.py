"""Phase II: a VGAE that learns the graphs of the latest rounds."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from grmp.attacks.grmp.graph import FEATURES, UpdateGraph
from grmp.core.randomness import seeded_globally, torch_generator
from grmp.core.settings import Amount, Checked, Count, Positive, Width
from grmp.core.state import Stateful
from grmp.models.vgae import CosineVGAE

_FIRST_FIT_FACTOR = 5  # An untrained network needs more steps than one that has seen the earlier rounds.


@dataclass
class Manifold(Checked, Stateful):
    hidden: Width
    latent: Width
    steps: Count
    learning_rate: Positive
    kl_weight: Amount
    history: Count | None
    features: list[Tensor] = field(default_factory=list, init=False)
    adjacencies: list[Tensor] = field(default_factory=list, init=False)
    weights: dict[str, Tensor] = field(default_factory=dict, init=False)
    seen: int = field(default=0, init=False)  # How many graphs. Checkpoints of format 1 hold them all, and no count.

    settings_key = "attack.manifold."
    remembers = ("features", "adjacencies", "weights", "seen")

    def learn(self, graph: UpdateGraph, seed: int) -> tuple[Tensor, dict[str, float]]:
        """Add `graph` to the history, and train on that. Returns its nodes' codes [m, latent] and the losses."""
        self.features.append(graph.features(seed).float())
        self.adjacencies.append(graph.adjacency.float())
        self.seen = max(self.seen + 1, len(self.features))
        if self.history is not None:
            del self.features[: -self.history], self.adjacencies[: -self.history]
        graphs = self._padded()
        with seeded_globally(seed, "vgae weights"):
            network = CosineVGAE(FEATURES, self.hidden, self.latent)
        if self.weights:
            network.load_state_dict(self.weights)
        steps = self.steps * (1 if self.weights else _FIRST_FIT_FACTOR)
        generator = torch_generator(seed, "vgae noise", self.seen)
        optimiser = torch.optim.Adam(network.parameters(), fused=True)
        with torch.enable_grad():
            for step in range(steps):
                optimiser.param_groups[0]["lr"] = self.learning_rate * (1 - step / steps)
                noise = torch.randn(*graphs[2].shape, self.latent, generator=generator)
                errors, divergence = network.losses(*graphs, noise)
                optimiser.zero_grad()
                # The newest graph is the one to imitate, so it counts as much as all of them together.
                ((errors.mean() + errors[-1]) / 2 + self.kl_weight * divergence).backward()
                optimiser.step()
        self.weights = dict(network.state_dict())
        codes = network.posterior(*graphs)[0][-1, : len(graph.ids)].detach().double()
        return codes, {"reconstruction_loss": errors[-1].item(), "kl_loss": divergence.item()}

    def _padded(self) -> tuple[Tensor, Tensor, Tensor]:
        sizes = torch.tensor([len(each) for each in self.features])
        most = int(sizes.max())
        adjacencies = [functional.pad(each, (0, most - len(each)) * 2) for each in self.adjacencies]
        present = torch.arange(most) < sizes[:, None]
        return pad_sequence(self.features, batch_first=True), torch.stack(adjacencies), present
