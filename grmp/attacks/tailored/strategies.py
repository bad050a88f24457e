"""The ways in which a rule may let a payload through. docs/evaluation.md says which rules each suits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from grmp.attacks import moments
from grmp.attacks.grmp.adaptive import by_layer, synthesise_layers
from grmp.attacks.grmp.forecast import FEWEST_NODES
from grmp.attacks.grmp.graph import Edges, UpdateGraph
from grmp.attacks.grmp.lagrangian import Solver
from grmp.attacks.grmp.lessons import Lessons
from grmp.attacks.grmp.placement import EdgeSpace, place
from grmp.attacks.grmp.search import Budget, Search
from grmp.attacks.grmp.synthesis import Synthesis
from grmp.attacks.tailored.box import Box
from grmp.attacks.tailored.doubt import Doubt
from grmp.attacks.tailored.trials import SHARES, Candidate, Trials
from grmp.core import geometry
from grmp.core.attack import AttackView
from grmp.core.defense import RoundUpdates

# In the order in which they are tried.
NAMES = ("ball", "cone", "synthesis", "refit", "layers", "layer_synthesis", "own_model", "words", "box")
_GOES_ON_FROM = {"refit": ("ball", "cone", "synthesis"), "words": ("own_model",)}  # They improve on the best so far.

_SCALES = (*SHARES, 1.2, 1.5, 2, 4, 8, 16)
_TRUSTS = (0.0, 0.45, 0.7)  # Cosines to what the honest updates agree on.


class Ray(NamedTuple):
    """An anchor [d] among the honest updates, which earns trust, and a payload [d] to add to it."""

    anchor: Tensor
    payload: Tensor

    def at(self, scale: float) -> Tensor:
        return self.anchor.add(self.payload, alpha=scale)


@dataclass
class Strategies:
    """One round's. Each of the `NAMES` is a method that hands its candidates to `trials`."""

    view: AttackView
    lessons: Lessons
    search: Search
    solver: Solver
    box_pace: float
    doubt: Doubt
    box_radius: float | None = None

    def __post_init__(self) -> None:
        view = self.view
        self.observed = view.observed(FEWEST_NODES)
        self.agreed = moments.common_part(self.observed.deltas, view.trainer.layout.layers)
        self.trials = Trials(view, self.lessons, self.doubt, self.agreed)
        self._subspace, self._mean = view.trainer.subspace(self.lessons.rows), self.observed.mean()

    def best_of(self, names: set[str]) -> Candidate | None:
        needed = names.union(*(_GOES_ON_FROM.get(name, ()) for name in names))
        self.trials.best = None
        for name in filter(needed.__contains__, NAMES):
            getattr(self, name)()
        return self.trials.best

    def ball(self) -> None:
        self.trials.climb("ball", self.whole.at, _SCALES)

    def cone(self) -> None:
        agreed, payload = _unit(self.agreed), _unit(self.whole.payload)
        for trust in _TRUSTS:
            self.trials("cone", self.observed.median_norm * (trust * agreed + math.sqrt(1 - trust**2) * payload))

    def synthesis(self) -> None:
        self.trials.retreat("synthesis", self._disguised[0])

    def refit(self) -> None:
        """The rule may pass on more or less of the payload, and of the rest, than the first search took it to."""
        if self.trials.best is None:
            return
        sent, result = self.trials.best.sent, self.trials.best.result
        along = _unit(self.whole.payload)
        length, passed = float(torch.atleast_2d(sent).mean(dim=0) @ along), float(result @ along)
        if length > 0 and passed > 0:
            start = self.view.model_after(result.sub(along, alpha=passed))
            payload = self._find(
                replace(self.view, share=passed / length), start, self._across([(slice(None), length)])
            )
            self.trials.climb("refit", Ray(sent.sub(along, alpha=length), payload).at, SHARES)

    def layers(self) -> None:
        self.trials.climb("layers", self._layered.at, _SCALES)

    def layer_synthesis(self) -> None:
        aim, edges = self._layered.at(1)[None], self._disguised[1]
        self.trials.retreat("layer_synthesis", synthesise_layers(self.view, self.observed, aim, edges))

    def own_model(self) -> None:
        alone, budget = replace(self.view, share=1.0, server_rate=1.0), [(slice(None), self.observed.median_norm / 2)]
        payload = self._find(alone, self.view.broadcast + self._mean, Budget(budget))
        self.trials.climb("own_model", Ray(self._mean, payload).at, _SCALES)

    def words(self) -> None:
        if (table := self._subspace.table) is not None and self.trials.best:
            mean, deviation = torch.atleast_2d(self.trials.best.sent).mean(dim=0), torch.zeros_like(self._mean)
            for own, honest in zip((mean, deviation), self._moments, strict=True):
                self.view.layers(own)[table].copy_(self.view.layers(honest)[table])
            self._in_box("words", mean, deviation)

    def box(self) -> None:
        self.box_radius = self._in_box("box", *self._moments)

    @cached_property
    def whole(self) -> Ray:
        return self._in_balls([self.observed], [slice(None)])

    @cached_property
    def _layered(self) -> Ray:
        return self._in_balls(by_layer(self.view, self.observed), self._subspace.layers)

    @cached_property
    def _moments(self) -> tuple[Tensor, Tensor]:
        mean = moments.mean(self.observed.deltas)
        return mean, moments.deviation(self.observed.deltas, mean)

    @cached_property
    def _disguised(self) -> tuple[Tensor, Edges]:
        """GRMP's disguise [f, d] of the ball's update, and the edges that it chose."""
        graph, attackers, generator = UpdateGraph.of(self.observed), len(self.view.ids), self.view.generator("disguise")
        synthesis = Synthesis(graph, self.observed.deltas, self.whole.at(1)[None], attackers, generator)
        bold = graph.boldest(attackers)
        edges, _ = place(EdgeSpace(graph, bold), graph, bold, synthesis.alignment, self.solver)
        return synthesis.updates(edges, graph.draw_norms(attackers, generator)), edges

    def _in_balls(self, parts: Sequence[RoundUpdates], spans: Sequence[slice]) -> Ray:
        view = self.view
        weights, radii = zip(*(UpdateGraph.of(part).expected_update(len(view.ids)) for part in parts), strict=True)
        anchor = torch.cat([geometry.combine(each, part.deltas) for each, part in zip(weights, parts, strict=True)])
        start = view.broadcast.add(self._mean.lerp(anchor, view.share), alpha=view.server_rate)
        return Ray(anchor, self._find(view, start, self._across(list(zip(spans, radii, strict=True)))))

    def _in_box(self, strategy: str, mean: Tensor, deviation: Tensor) -> float:
        box = Box(self.view, mean, deviation, self._subspace, self.trials.outcome, self.box_pace)
        if box.is_open:
            found, _ = self.search(self.view, self.lessons, self._subspace, box.start, box)
            self.trials.climb(strategy, box.inverse(found), SHARES)
        return box.radius

    def _across(self, spheres: Sequence[tuple[slice, float]]) -> Budget:
        return Budget(spheres, avoid=self._subspace.gather(self.agreed))

    def _find(self, view: AttackView, start: Tensor, budget: Budget) -> Tensor:
        """The payload [d] that does most for the model `start` [d]."""
        found, _ = self.search(view, self.lessons, self._subspace, self._subspace.gather(start), budget)
        return self._subspace.scatter(found, torch.empty_like(start))


def _unit(vector: Tensor) -> Tensor:
    return vector / max(geometry.norm(vector), 1e-30)
