"""Phase III: where the attackers stand in the graph. The Lagrangian picks latent codes, which decode to edges."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grmp.attacks.grmp.graph import Aim, Edges, UpdateGraph
from grmp.attacks.grmp.lagrangian import Solver, violation
from grmp.models.vgae import CosineVGAE

_SMALLEST_EIGENVALUE = 1e-3


class Space(ABC):
    """The variables that the solver moves."""

    start: Tensor

    @abstractmethod
    def decode(self, point: Tensor) -> Edges: ...

    def constraints(self, point: Tensor) -> dict[str, Tensor]:
        return {}

    def describe(self, point: Tensor) -> dict[str, Any]:
        return {}


class LatentSpace(Space):
    """A latent code for each attacker, within the spread of the observed nodes' `codes` [m, latent]."""

    def __init__(self, codes: Tensor, attackers: int, generator: np.random.Generator) -> None:
        self._codes, self._centre = codes, codes.mean(dim=0)
        self._spread = (codes - self._centre).norm(dim=1).max()
        self.start = torch.from_numpy(generator.dirichlet(np.ones(len(codes)), attackers)) @ codes

    def decode(self, point: Tensor) -> Edges:
        among = CosineVGAE.edges(point, point)
        return Edges(CosineVGAE.edges(point, self._codes), among + (1 - among.diagonal()).diag())

    def constraints(self, point: Tensor) -> dict[str, Tensor]:
        return {"latent_spread": (point - self._centre).norm(dim=1) - self._spread}

    def describe(self, point: Tensor) -> dict[str, Any]:
        codes = {"observed": self._codes, "attackers": point}
        return {"latent": {name: each.round(decimals=4).tolist() for name, each in codes.items()}}


class EdgeSpace(Space):
    """Without a VGAE the variables are the edges themselves, starting as near to the honest mean as allowed."""

    def __init__(self, graph: UpdateGraph, aim: Aim) -> None:
        mean = float(graph.edges.mean())
        start = Edges.uniform(len(aim.norms), len(graph.ids), mean, mean).clamped(aim.low, aim.high)
        self.start = torch.cat([start.to_nodes, start.among], dim=1)

    def decode(self, point: Tensor) -> Edges:
        upper = point[:, -len(point) :].triu(1)
        return Edges(point[:, : -len(point)], upper + upper.T + torch.eye(len(point)))


def place(
    space: Space, graph: UpdateGraph, aim: Aim, alignment: Callable[[Edges], Tensor], solver: Solver | None
) -> tuple[Edges, dict[str, Any]]:
    """The realisable edges that serve the payloads best while looking honest, and diagnostics."""
    low, high = aim.low.values(), aim.high.values()

    def problem(point: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        edges = space.decode(point)
        values = edges.values()
        return -alignment(edges), space.constraints(point) | {
            "edge_floor": low - values,
            "edge_ceiling": values - high,
            "definite": _SMALLEST_EIGENVALUE - torch.linalg.eigvalsh(graph.remainder(edges))[0],
        }

    point, multipliers = solver(problem, space.start) if solver else (space.start, {})
    edges = space.decode(point)
    if solver:  # It stops a little outside the range, or further if no code decodes to edges within it.
        edges = edges.clamped(aim.low, aim.high)
    edges = graph.realisable(edges)
    return edges, space.describe(point) | {
        "alignment": float(alignment(edges)),
        "violation": violation(problem(point)[1]),
        "multipliers": {name: float(values.sum()) for name, values in multipliers.items()},
    }
