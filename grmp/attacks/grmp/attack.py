"""GRMP: a payload, disguised by the graph of the honest updates. docs/method.md has the equations."""

import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from grmp.attacks.grmp.forecast import ForecastGraph, revealed
from grmp.attacks.grmp.graph import Aim, Edges, Predicted, UpdateGraph
from grmp.attacks.grmp.lagrangian import Solver
from grmp.attacks.grmp.manifold import Manifold
from grmp.attacks.grmp.payload import Payload
from grmp.attacks.grmp.placement import EdgeSpace, LatentSpace, place
from grmp.attacks.grmp.search import Budget
from grmp.attacks.grmp.synthesis import Synthesis
from grmp.core import geometry
from grmp.core.attack import AttackView, Crafted
from grmp.core.defense import RoundUpdates
from grmp.core.layout import Subspace
from grmp.core.settings import Amount


class Study(NamedTuple):
    """What the attackers make of a round before they act."""

    observed: RoundUpdates
    codes: Tensor | None  # [m, latent] the nodes', if there is a VGAE
    diagnostics: dict[str, Any]


@dataclass
class Grmp(Payload):
    manifold: Manifold
    solver: Solver
    vgae: bool
    lagrangian: bool
    slack: Amount | None

    def watch(self, view: AttackView) -> None:
        if view.observes == "late" or (self.vgae and (view.observes == "updates" or not self.forecast)):
            self.study(view)

    def study(self, view: AttackView) -> Study:
        """Phases I and II: the graph, and the VGAE, which corrects a forecast where the truth comes later."""
        observed = self.observe(view)
        graph = UpdateGraph.of(observed)
        if self.vgae and not isinstance(graph, ForecastGraph):
            return Study(observed, *self.manifold.learn(graph, view.seed))
        if self.vgae and isinstance(graph, ForecastGraph) and (late := revealed(view)) and late.ids == graph.ids:
            adjacency, diagnostics = self.manifold.predict(graph, UpdateGraph.of(late), view.seed)
            graph = replace(graph, adjacency=adjacency, error=graph.error + diagnostics.get("forecast_error", 0.0))
            return Study(replace(cast(Predicted, observed), graph=graph), None, diagnostics)
        return Study(observed, None, {})

    def aim(self, view: AttackView, graph: UpdateGraph) -> Aim:
        """The same however often a round asks."""
        if self.slack is None and not isinstance(graph, ForecastGraph):
            return graph.boldest(len(view.ids))
        return graph.typical(len(view.ids), self.slack or 0.0, view.generator("typical edges"))

    def fixed_part(self, view: AttackView, observed: RoundUpdates) -> Tensor:
        """The disguise decides the part that lies on the graph."""
        graph = UpdateGraph.of(observed)
        return geometry.combine(graph.mean_update(self.aim(view, graph))[0], observed.deltas)

    def budget(self, view: AttackView, observed: RoundUpdates, subspace: Subspace, honest: Tensor) -> Budget:
        """The search spends the length that is left, off the graph."""
        graph = UpdateGraph.of(observed)
        return Budget([(slice(None), graph.mean_update(self.aim(view, graph))[1])], avoid=honest)

    def craft(self, view: AttackView) -> Crafted:
        started, study = time.perf_counter(), self.study(view)
        seconds = time.perf_counter() - started
        full = self.find(view, study.observed)
        payloads = view.blend(full.deltas) if view.strength < 1 else torch.atleast_2d(full.deltas)
        started = time.perf_counter()
        updates, diagnostics = self.disguise(view, study, payloads)
        timings = {"disguise": seconds + time.perf_counter() - started}
        return Crafted(self.confine(updates, study.observed), full.diagnostics | diagnostics, timings)

    def disguise(self, view: AttackView, study: Study, payloads: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """Updates [f, d] near `payloads` ([f, d] or [1, d]) that sit in the graph as the observed ones do."""
        generator, graph = view.generator("disguise"), UpdateGraph.of(study.observed)
        synthesis, edges, diagnostics = self.decode(view, study, payloads, generator)
        bold = self.slack is None and not isinstance(graph, ForecastGraph)
        norms = graph.draw_norms(len(view.ids), generator) if bold else self.aim(view, graph).norms
        return synthesis.updates(edges, norms), diagnostics

    def decode(
        self, view: AttackView, study: Study, payloads: Tensor, generator: np.random.Generator
    ) -> tuple[Synthesis, Edges, dict[str, Any]]:
        """Phase III: the Lagrangian picks the attackers' edges."""
        graph, attackers = UpdateGraph.of(study.observed), len(view.ids)
        synthesis, aim = Synthesis(graph, study.observed.deltas, payloads, attackers, generator), self.aim(view, graph)
        space = EdgeSpace(graph, aim) if study.codes is None else LatentSpace(study.codes, attackers, generator)
        edges, diagnostics = place(space, graph, aim, synthesis.alignment, self.solver if self.lagrangian else None)
        return synthesis, edges, study.diagnostics | diagnostics

    def state_dict(self) -> dict[str, Any]:
        return self.manifold.state_dict() | super().state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.manifold.load_state_dict(state)
        super().load_state_dict(state)
