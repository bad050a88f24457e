"""Phase I: the observed updates as a cosine graph, and edges that join attackers to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from grmp.core.defense import RoundUpdates
from grmp.core.randomness import numpy_generator
from grmp.errors import InputError

FEATURES = 32

# Eigenvalues of a cosine matrix below this are the rounding of float32 updates.
RANK_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Edges:
    """The cosines of f attackers: A to the m observed nodes, and E among themselves (unit diagonal)."""

    to_nodes: Tensor  # [f, m]
    among: Tensor  # [f, f]

    @classmethod
    def uniform(cls, attackers: int, nodes: int, to_nodes: float, among: float) -> "Edges":
        full = torch.ones(attackers, attackers + nodes, dtype=torch.float64)
        return cls(full[:, :nodes] * to_nodes, (full[:, nodes:] * among).fill_diagonal_(1))

    def values(self) -> Tensor:
        """Each edge once."""
        first, second = torch.triu_indices(len(self.among), len(self.among), offset=1)
        return torch.cat([self.to_nodes.flatten(), self.among[first, second]])


@dataclass(frozen=True)
class UpdateGraph:
    """Small float64 matrices on the CPU. C is the adjacency, and N [m, d] the updates at unit length."""

    ids: tuple[int, ...]
    adjacency: Tensor  # [m, m]
    norms: Tensor  # [m]

    @classmethod
    def of(cls, updates: RoundUpdates) -> "UpdateGraph":
        if not updates.gram.isfinite().all():
            raise InputError("Honest training diverged to non-finite updates. Lower training.learning_rate.")
        return cls(updates.ids, updates.cosines, updates.norms)

    @cached_property
    def edges(self) -> Tensor:
        """The off-diagonal cosines."""
        return self.adjacency[~torch.eye(len(self.ids), dtype=torch.bool)]

    @cached_property
    def inverse(self) -> Tensor:
        """V L^-1 V' in the graph Fourier basis C = V L V', without the frequencies that a singular C lacks."""
        inverse: Tensor = torch.linalg.pinv(self.adjacency, atol=RANK_TOLERANCE, hermitian=True)
        return inverse

    def remainder(self, edges: Edges) -> Tensor:
        """S = E - A C^-1 A' [f, f]: the Gram matrix of the attackers' parts that lie off the graph."""
        return edges.among - edges.to_nodes @ self.inverse @ edges.to_nodes.T

    def within_range(self, edges: Edges) -> Edges:
        """`edges`, each clamped to the range of the graph's own."""
        low, high = self.edges.aminmax()
        return Edges(edges.to_nodes.clamp(low, high), edges.among.clamp(low, high).fill_diagonal_(1))

    def realisable(self, edges: Edges) -> Edges:
        """`edges` if some unit vectors have them as cosines, or else nearby edges of which that is true."""
        to_nodes = edges.to_nodes @ self.inverse @ self.adjacency
        on_graph = (to_nodes @ self.inverse * to_nodes).sum(dim=1, keepdim=True)
        to_nodes = to_nodes / on_graph.sqrt().clamp(min=1)
        shared = to_nodes @ self.inverse @ to_nodes.T
        root = square_root(edges.among - shared)
        root *= (1 - shared.diagonal()[:, None]).relu().sqrt() / root.norm(dim=1, keepdim=True).clamp(min=1e-12)
        return Edges(to_nodes, shared + root @ root.T)

    def expected_update(self, attackers: int) -> tuple[Tensor, float]:
        """The attackers' mean update once disguised: its weights [m] on the nodes, and its length off the graph.

        The solver makes the attackers about as alike as any two nodes are, and typical towards the nodes.
        """
        typical = Edges.uniform(attackers, len(self.ids), float(self.edges.mean()), float(self.edges.max()))
        edges, length = self.realisable(typical), self.norms.quantile(0.5)
        weights = (length * edges.to_nodes[0] @ self.inverse / self.norms).nan_to_num(0, 0, 0)
        return weights, float(length * self.remainder(edges).mean().relu().sqrt())

    def draw_norms(self, attackers: int, generator: np.random.Generator) -> Tensor:
        """Lengths [f] from the honest range. One length for all attackers would give them away."""
        return torch.from_numpy(generator.uniform(float(self.norms.min()), float(self.norms.max()), attackers))

    def features(self, seed: int) -> Tensor:
        """[m, FEATURES]: each whole update in a fixed width, and its relative length.

        The rows of C^1/2 are the unit updates in the orthonormal basis nearest to them, which has an axis
        for each client. That axis is sketched onto the same seeded direction in every round.
        """
        axes = np.stack([numpy_generator(seed, "sketch", node).normal(size=FEATURES - 1) for node in self.ids])
        sketch = square_root(self.adjacency) @ torch.from_numpy(axes)
        lengths = self.norms / self.norms.mean().clamp(min=1e-30) - 1
        return torch.cat([sketch, lengths[:, None]], dim=1)


def square_root(matrix: Tensor) -> Tensor:
    """The symmetric root of the nearest positive semidefinite matrix."""
    values, vectors = torch.linalg.eigh(matrix)
    root: Tensor = vectors * values.relu().sqrt() @ vectors.T
    return root
