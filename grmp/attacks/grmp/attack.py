"""GRMP: a payload, disguised by the graph of the honest updates. docs/method.md has the equations."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grmp.attacks.grmp.graph import Edges, UpdateGraph
from grmp.attacks.grmp.lagrangian import Solver
from grmp.attacks.grmp.manifold import Manifold
from grmp.attacks.grmp.payload import FEWEST_NODES, Payload
from grmp.attacks.grmp.placement import EdgeSpace, LatentSpace, Space, place
from grmp.attacks.grmp.search import Budget
from grmp.attacks.grmp.synthesis import Synthesis
from grmp.core import geometry
from grmp.core.attack import AttackView, Crafted
from grmp.core.defense import RoundUpdates
from grmp.core.layout import Subspace


@dataclass
class Grmp(Payload):
    manifold: Manifold
    solver: Solver
    vgae: bool
    lagrangian: bool

    def watch(self, view: AttackView) -> None:
        if self.vgae:
            self.manifold.learn(UpdateGraph.of(view.observed(FEWEST_NODES)), view.seed)

    def fixed_part(self, view: AttackView, observed: RoundUpdates) -> Tensor:
        """The disguise decides the part that lies on the graph."""
        weights, _ = UpdateGraph.of(observed).expected_update(len(view.ids))
        return geometry.combine(weights, observed.deltas)

    def budget(self, view: AttackView, observed: RoundUpdates, subspace: Subspace, honest: Tensor) -> Budget:
        """The search spends the length that is left, off the graph."""
        _, radius = UpdateGraph.of(observed).expected_update(len(view.ids))
        return Budget([(slice(None), radius)], avoid=honest)

    def craft(self, view: AttackView) -> Crafted:
        observed, started = view.observed(FEWEST_NODES), time.perf_counter()
        UpdateGraph.of(observed)  # Its Gram matrix is kept, and counts towards the disguise's time.
        seconds = time.perf_counter() - started
        full = self.payload(view)
        payloads = view.blend(full.deltas) if view.strength < 1 else torch.atleast_2d(full.deltas)
        started = time.perf_counter()
        updates, diagnostics = self.disguise(view, observed, payloads)
        timings = {"disguise": seconds + time.perf_counter() - started}
        return Crafted(self.confine(updates, observed), full.diagnostics | diagnostics, timings)

    def disguise(self, view: AttackView, observed: RoundUpdates, payloads: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """Updates [f, d] near `payloads` ([f, d] or [1, d]) that sit in the graph as the observed ones do."""
        generator = view.generator("disguise")
        synthesis, edges, diagnostics = self.decode(view, observed, payloads, generator)
        return synthesis.updates(edges, UpdateGraph.of(observed).draw_norms(len(view.ids), generator)), diagnostics

    def decode(
        self, view: AttackView, observed: RoundUpdates, payloads: Tensor, generator: np.random.Generator
    ) -> tuple[Synthesis, Edges, dict[str, Any]]:
        """The three phases: the graph, the VGAE, and the Lagrangian that picks the attackers' edges."""
        graph, attackers = UpdateGraph.of(observed), len(view.ids)
        synthesis = Synthesis(graph, observed.deltas, payloads, attackers, generator)
        space: Space = EdgeSpace(graph, attackers)
        losses: dict[str, float] = {}
        if self.vgae:
            codes, losses = self.manifold.learn(graph, view.seed)
            space = LatentSpace(codes, attackers, generator)
        edges, diagnostics = place(space, graph, synthesis.alignment, self.solver if self.lagrangian else None)
        return synthesis, edges, losses | diagnostics

    def state_dict(self) -> dict[str, Any]:
        return self.manifold.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.manifold.load_state_dict(state)
