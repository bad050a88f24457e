"""The audits' networks."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing


class FingerprintAutoencoder(nn.Sequential):
    """Its narrow, bounded middle lets it reproduce only what resembles its training data."""

    def __init__(self, features: int, hidden: int = 8, latent: int = 2) -> None:
        super().__init__(
            nn.Linear(features, hidden), nn.Tanh(), nn.Linear(hidden, latent), nn.Tanh(), nn.Linear(latent, features)
        )


class SuspicionNetwork(MessagePassing):  # type: ignore[misc]
    """s_i <- x_i + coupling max_j e_ij min(s_j, 1), from node evidence x [n] and edge evidence e [n, n].

    A client is suspect for what it is, and for an odd tie to another suspect. The weights are fixed: a
    server has no labelled attacks to learn from, and invented ones would only teach it our own attacks.
    """

    def __init__(self, coupling: float, layers: int = 2) -> None:
        super().__init__(aggr="max")
        self._coupling, self._layers = coupling, layers

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        pairs = (~torch.eye(len(nodes), dtype=torch.bool)).nonzero().T
        suspicion = own = nodes[:, None]
        for _ in range(self._layers):
            received = self.propagate(pairs, suspicion=suspicion, tie=edges[pairs[0], pairs[1], None])
            suspicion = own + self._coupling * received
        return suspicion[:, 0]

    def message(self, suspicion_j: Tensor, tie: Tensor) -> Tensor:
        return tie * suspicion_j.clamp(max=1)
