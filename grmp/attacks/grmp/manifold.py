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
_OFFSET = 0.3  # Added to a miss: the products of codes cannot all be negative.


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
    truths: list[Tensor] = field(default_factory=list, init=False)  # Of all the forecasts but the newest.
    foreseen: Tensor | None = field(default=None, init=False)  # What it made of that one.
    foreseen_for: list[int] = field(default_factory=list, init=False)
    weights: dict[str, Tensor] = field(default_factory=dict, init=False)
    seen: int = field(default=0, init=False)  # How many graphs. Checkpoints of format 1 hold them all, and no count.

    settings_key = "attack.manifold."
    remembers = ("features", "adjacencies", "weights", "seen", "truths", "foreseen", "foreseen_for")

    def learn(self, graph: UpdateGraph, seed: int) -> tuple[Tensor, dict[str, float]]:
        """Add `graph` to the history, and train on that. Returns its nodes' codes [m, latent] and the losses."""
        self._add(graph, seed)
        return self._fit(self.adjacencies, seed)

    def predict(self, forecast: UpdateGraph, last: UpdateGraph, seed: int) -> tuple[Tensor, dict[str, float]]:
        """The adjacency [m, m] that `forecast` will turn out to have, as earlier ones did. `last` is the last truth.

        The diagnostics have the errors of the last prediction, of the last forecast, and of the truth before it.
        """
        errors = {}
        if self.foreseen is not None and self.foreseen_for == list(last.ids):
            guesses = {"forecast_error": self.foreseen, "simple_error": self.adjacencies[-1]}
            if self.truths and self.truths[-1].shape == last.adjacency.shape:
                guesses["last_graph_error"] = self.truths[-1]
            pairs = ~torch.eye(len(last.ids), dtype=torch.bool)
            errors = {name: float((each[pairs] - last.edges).square().mean().sqrt()) for name, each in guesses.items()}
            self.truths.append(last.adjacency.float())
        else:  # The last forecast's truth never came.
            del self.features[len(self.truths) :], self.adjacencies[len(self.truths) :]
        self._add(forecast, seed)
        del self.truths[: len(self.truths) + 1 - len(self.adjacencies)]
        self.foreseen, self.foreseen_for = forecast.adjacency, list(forecast.ids)
        losses: dict[str, float] = {}
        if self.truths:
            # It learns what a forecast misses, so that with little to learn from it stays near that.
            misses = [truth - each for truth, each in zip(self.truths, self.adjacencies, strict=False)]
            codes, losses = self._fit([each + _OFFSET for each in misses], seed)
            self.foreseen = (
                (forecast.adjacency + CosineVGAE.edges(codes, codes) - _OFFSET).clamp(-1, 1).fill_diagonal_(1)
            )
        return self.foreseen, losses | errors

    def _add(self, graph: UpdateGraph, seed: int) -> None:
        self.features.append(graph.features(seed).float())
        self.adjacencies.append(graph.adjacency.float())
        self.seen = max(self.seen + 1, len(self.features))
        if self.history is not None:
            del self.features[: -self.history], self.adjacencies[: -self.history]

    def _fit(self, wanted: list[Tensor], seed: int) -> tuple[Tensor, dict[str, float]]:
        """Train the first graphs to decode to the `wanted` edges. Returns the newest's codes, and the losses."""
        sizes = torch.tensor([len(each) for each in self.features])
        most = int(sizes.max())
        graphs = (
            pad_sequence(self.features, batch_first=True),
            _padded(self.adjacencies, most),
            torch.arange(most) < sizes[:, None],
        )
        taught, edges = [each[: len(wanted)] for each in graphs], _padded(wanted, most)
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
                noise = torch.randn(*taught[2].shape, self.latent, generator=generator)
                errors, divergence = network.losses(taught[0], taught[1], taught[2], noise, edges)
                optimiser.zero_grad()
                # The newest graph is the one to imitate, so it counts as much as all of them together.
                ((errors.mean() + errors[-1]) / 2 + self.kl_weight * divergence).backward()
                optimiser.step()
        self.weights = dict(network.state_dict())
        codes = network.posterior(*graphs)[0][-1, : sizes[-1]].detach().double()
        return codes, {"reconstruction_loss": errors[-1].item(), "kl_loss": divergence.item()}


def _padded(matrices: list[Tensor], size: int) -> Tensor:
    return torch.stack([functional.pad(each, (0, size - len(each)) * 2) for each in matrices])
