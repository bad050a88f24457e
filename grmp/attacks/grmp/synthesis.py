"""Graph signal synthesis: the vectors that have the decoded edges as cosines and lie closest to the payloads."""

import numpy as np
import torch
from torch import Tensor

from grmp.attacks.grmp.graph import RANK_TOLERANCE, Edges, UpdateGraph, square_root
from grmp.core import geometry


class Synthesis:
    """Every result is a weighted sum of the m observed updates, the payloads and f fillers.

    One pass over those gives their inner products. From then on a vector is its row of weights, and only
    `updates` touches anything model-sized again. `payloads` is [f, d], or [1, d] for all attackers alike.
    """

    def __init__(
        self, graph: UpdateGraph, observed: Tensor, payloads: Tensor, attackers: int, generator: np.random.Generator
    ) -> None:
        self._graph, self._stacks = graph, (observed, payloads, _fillers(observed, attackers, generator))
        self._gram = geometry.gram(*self._stacks)
        lengths = torch.cat([graph.norms, self._gram.diagonal()[len(observed) :].sqrt()])
        units = lengths.reciprocal().nan_to_num(posinf=0).diag()
        self._nodes, payload_units, fillers = units.split([len(stack) for stack in self._stacks])
        payload_units = payload_units.expand(attackers, -1)
        self._payload_edges = self._inner(payload_units, self._nodes)

        # An orthonormal frame of f directions off the graph: the payloads' first, and then fillers'.
        off_graph = self._off_graph(payload_units)
        frame = self._orthonormal(off_graph)
        self._payload_coordinates = self._inner(off_graph, frame)  # [f, the payloads' rank]
        fillers = self._off_graph(fillers[len(frame) :])
        self._frame = torch.cat([frame, self._orthonormal(fillers - self._inner(fillers, frame) @ frame)])

    def alignment(self, edges: Edges) -> Tensor:
        """The mean cosine between the updates that `edges` would give and their payloads. Differentiable."""
        on_graph = (edges.to_nodes @ self._graph.inverse * self._payload_edges).sum()
        overlap = self._payload_coordinates.T @ self._graph.remainder(edges) @ self._payload_coordinates
        off_graph: Tensor = torch.linalg.eigvalsh(overlap).clamp(min=1e-12).sqrt().sum()
        return (on_graph + off_graph) / len(edges.among)

    def updates(self, edges: Edges, norms: Tensor) -> Tensor:
        """[f, d] with the given realisable edges and lengths [f]. Call it once: it reuses the fillers' memory."""
        root = square_root(self._graph.remainder(edges))
        # Any rotation of the frame keeps the Gram matrix S. Procrustes' is the one nearest to the payloads.
        left, _, right = torch.linalg.svd(root @ self._payload_coordinates)
        rotation = left @ torch.block_diag(right, torch.eye(len(root) - len(right)))
        off_graph = (root @ rotation)[:, : len(self._frame)] @ self._frame
        weights = norms[:, None] * (edges.to_nodes @ self._graph.inverse @ self._nodes + off_graph)
        out: Tensor = self._stacks[-1]
        weights = weights.to(out)
        for columns in geometry.chunks(out[:1].expand(len(self._gram), -1)):
            out[:, columns] = weights @ torch.cat([stack[:, columns] for stack in self._stacks])
        return out

    def _inner(self, first: Tensor, second: Tensor) -> Tensor:
        return first @ self._gram @ second.T

    def _off_graph(self, vectors: Tensor) -> Tensor:
        on_graph: Tensor = self._inner(vectors, self._nodes) @ self._graph.inverse @ self._nodes
        return vectors - on_graph

    def _orthonormal(self, vectors: Tensor) -> Tensor:
        values, directions = torch.linalg.eigh(self._inner(vectors, vectors))
        kept = values > RANK_TOLERANCE
        basis: Tensor = (directions[:, kept] / values[kept].sqrt()).T @ vectors
        return basis


def _fillers(observed: Tensor, count: int, generator: np.random.Generator) -> Tensor:
    """Observed updates with random signs: harmless, and spread over the layers as an honest update is.

    Attackers with one payload must still differ as honest clients do. They differ along these, with
    opposite signs, so that the server's mean cancels them.
    """
    fillers = observed.new_empty(count, observed.shape[1])
    for index, filler in enumerate(fillers):
        bits = np.unpackbits(generator.integers(256, size=-(-len(filler) // 8), dtype=np.uint8), count=len(filler))
        filler.copy_(torch.from_numpy(bits)).sub_(0.5).mul_(observed[index % len(observed)])
    return fillers
