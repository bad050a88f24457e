"""Phase I: the observed updates as a cosine graph, and edges that join attackers to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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

    def shifted(self, amount: float) -> "Edges":
        return Edges(self.to_nodes + amount, (self.among + amount).fill_diagonal_(1))

    def clamped(self, low: "Edges", high: "Edges") -> "Edges":
        return Edges(self.to_nodes.clamp(low.to_nodes, high.to_nodes), self.among.clamp(low.among, high.among))

    def values(self) -> Tensor:
        """Each edge once."""
        first, second = torch.triu_indices(len(self.among), len(self.among), offset=1)
        return torch.cat([self.to_nodes.flatten(), self.among[first, second]])


class Aim(NamedTuple):
    """The edges and lengths [f] that the attackers expect to send, and the bounds within which each edge is to end."""

    edges: Edges
    norms: Tensor
    low: Edges
    high: Edges


@dataclass(frozen=True)
class UpdateGraph:
    """Small float64 matrices on the CPU. C is the adjacency, and N [m, d] the updates at unit length."""

    ids: tuple[int, ...]
    adjacency: Tensor  # [m, m]
    norms: Tensor  # [m]

    @classmethod
    def of(cls, updates: RoundUpdates) -> "UpdateGraph":
        if isinstance(updates, Predicted):
            return updates.graph
        if not updates.gram.isfinite().all():
            raise InputError("Honest training diverged to non-finite updates. Lower training.learning_rate.")
        return cls(updates.ids, updates.cosines, updates.norms)

    @cached_property
    def edges(self) -> Tensor:
        """The off-diagonal cosines."""
        return self.adjacency[~torch.eye(len(self.ids), dtype=torch.bool)]

    @property
    def known(self) -> Tensor:
        """The inner products [m, m] of what the attackers know of the rows of N."""
        return self.adjacency

    @cached_property
    def inverse(self) -> Tensor:
        """V L^-1 V' in the graph Fourier basis C = V L V', without the frequencies that a singular C lacks."""
        inverse: Tensor = torch.linalg.pinv(self.known, atol=RANK_TOLERANCE, hermitian=True)
        return inverse

    def remainder(self, edges: Edges) -> Tensor:
        """S = E - A C^-1 A' [f, f]: the Gram matrix of the attackers' parts that lie off the graph."""
        return edges.among - edges.to_nodes @ self.inverse @ edges.to_nodes.T

    def realisable(self, edges: Edges) -> Edges:
        """`edges` if some unit vectors have them as cosines, or else nearby edges of which that is true."""
        to_nodes = edges.to_nodes @ self.inverse @ self.known
        on_graph = (to_nodes @ self.inverse * to_nodes).sum(dim=1, keepdim=True)
        to_nodes = to_nodes / on_graph.sqrt().clamp(min=1)
        shared = to_nodes @ self.inverse @ to_nodes.T
        root = square_root(edges.among - shared)
        root *= (1 - shared.diagonal()[:, None]).relu().sqrt() / root.norm(dim=1, keepdim=True).clamp(min=1e-12)
        return Edges(to_nodes, shared + root @ root.T)

    def boldest(self, attackers: int) -> Aim:
        """Anywhere within the honest range. The solver then makes the attackers as alike as any two nodes are."""
        low, mean, high = (float(each) for each in (self.edges.min(), self.edges.mean(), self.edges.max()))
        edges = Edges.uniform(attackers, len(self.ids), mean, high)
        bounds = (Edges.uniform(attackers, len(self.ids), each, each) for each in (low, high))
        return Aim(edges, self.norms.quantile(0.5).repeat(attackers), *bounds)

    def typical(self, attackers: int, slack: float, generator: np.random.Generator) -> Aim:
        """Drawn as those of further honest clients would be, give or take `slack` deviations of the edges.

        An edge is the mean, plus an effect of each of its ends, plus noise. An attacker takes a place in the better
        half: filters reject some of the honest clients in the other.
        """
        count, mean = len(self.ids), self.edges.mean()
        centred = (self.adjacency - mean).fill_diagonal_(0)
        effects = centred.sum(dim=1) / (count - 2)
        noise = (centred - effects[:, None] - effects).fill_diagonal_(0).norm() / max(1, count * (count - 3)) ** 0.5
        draws = torch.from_numpy(generator.normal(size=(attackers, count + attackers + 2)))
        own, scatter = draws[:, -1].abs() * effects.std() / 2, noise * draws[:, :-2]
        scatter[:, :count] -= scatter[:, :count].mean(dim=1, keepdim=True)
        scatter[:, count:].abs_()
        values = (mean + own[:, None] + torch.cat([effects, own]) + scatter).clamp(-1, 1)
        among = values[:, count:].triu(1)
        edges = self.realisable(Edges(values[:, :count], among + among.T + torch.eye(attackers)))
        lengths, width = self.norms.clamp(min=1e-30).log(), slack * float(self.edges.std())
        norms = (lengths.mean() + lengths.std() * draws[:, -2]).exp()
        return Aim(edges, norms, edges.shifted(-width), edges.shifted(width))

    def mean_update(self, aim: Aim) -> tuple[Tensor, float]:
        """The attackers' mean update once disguised: its weights [m] on the nodes, and its length off the graph."""
        edges, parts = self.realisable(aim.edges), aim.norms / len(aim.norms)
        weights = (parts @ edges.to_nodes @ self.inverse / self.norms).nan_to_num(0, 0, 0)
        return weights, float((parts @ self.remainder(edges) @ parts).relu().sqrt())

    def expected_update(self, attackers: int) -> tuple[Tensor, float]:
        return self.mean_update(self.boldest(attackers))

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Predicted(RoundUpdates):
    """What can be foreseen of updates that are not seen, and the graph that they are expected to have in full."""

    graph: UpdateGraph

    @property
    def median_norm(self) -> float:
        return float(self.graph.norms.quantile(0.5))


def square_root(matrix: Tensor) -> Tensor:
    """The symmetric root of the nearest positive semidefinite matrix."""
    values, vectors = torch.linalg.eigh(matrix)
    root: Tensor = vectors * values.relu().sqrt() @ vectors.T
    return root
