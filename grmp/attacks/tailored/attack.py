"""Each round: find what the rule lets through, search for the payload there, and send the best that was tried."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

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
from grmp.attacks.poisoned_rows import require_victims
from grmp.attacks.tailored.box import Box
from grmp.attacks.tailored.trials import SHARES, Trials
from grmp.core import geometry
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.defense import RoundUpdates
from grmp.core.examples import Examples
from grmp.core.settings import Positive

_SCALES = (*SHARES, 1.2, 1.5, 2, 4, 8, 16)
_TRUSTS = (0.0, 0.45, 0.7)  # Cosines to what the honest updates agree on.
_STRATEGIES = {"ball", "cone", "synthesis", "layers", "layer_synthesis", "own_model", "box"}
_LEADING, _ALL_EVERY = 2, 4


@dataclass
class Tailored(Attack):
    """It treats `view.rule` as a black box. docs/evaluation.md describes its strategies."""

    goal: Literal["targeted", "untargeted"]
    box_pace: Positive
    search: Search
    solver: Solver
    leading: list[str] = field(default_factory=list, init=False)
    rounds: int = field(default=0, init=False)

    remembers = ("leading", "rounds")

    def check(self, view: AttackView) -> None:
        view.require_rule()
        if self.goal == "targeted":
            require_victims(view)

    def effort(self, attackers: int) -> tuple[float, int]:
        return 3 * self.search.effort + attackers, 25

    def payload(self, view: AttackView) -> Crafted:
        observed, lessons = view.observed(FEWEST_NODES), self._lessons(view)
        subspace, trials = view.trainer.subspace(lessons.rows), Trials(view, lessons)
        search, wanted = partial(self.search, view, lessons, subspace), self._strategies(view)

        mean = observed.mean()
        # The mean, without the coordinates in which it is small beside the spread.
        agreed = mean / (1 + (moments.deviation(observed.deltas, mean) / mean).square().nan_to_num(0)).square()

        def in_balls(parts: Sequence[RoundUpdates], spans: Sequence[slice]) -> tuple[Tensor, Tensor]:
            """In each part, an anchor among the honest updates, which earns trust, and a payload across it."""
            expected = [UpdateGraph.of(part).expected_update(len(view.ids)) for part in parts]
            anchor = torch.cat(
                [geometry.combine(each[0], part.deltas) for each, part in zip(expected, parts, strict=True)]
            )
            start = subspace.gather(view.broadcast.add(mean.lerp(anchor, view.share), alpha=view.server_rate))
            spheres = [(span, radius) for span, (_, radius) in zip(spans, expected, strict=True)]
            found, _ = search(start, Budget(spheres, avoid=subspace.gather(agreed)))
            return anchor, subspace.scatter(found, torch.empty_like(mean))

        anchor, payload = in_balls([observed], [slice(None)])
        if "ball" in wanted:
            trials.climb("ball", partial(_along, anchor, payload), _SCALES)
        for trust in _TRUSTS if "cone" in wanted else ():
            trials("cone", observed.median_norm * (trust * _unit(agreed) + math.sqrt(1 - trust**2) * _unit(payload)))
        synthesis, edges = self._synthesis(view, observed, anchor + payload)
        if "synthesis" in wanted:
            trials.retreat("synthesis", synthesis)

        if wanted & {"layers", "layer_synthesis"}:
            anchor, payload = in_balls(by_layer(view, observed), subspace.layers)
            trials.climb("layers", partial(_along, anchor, payload), _SCALES)
            trials.retreat("layer_synthesis", synthesise_layers(view, observed, (anchor + payload)[None], edges))

        if "own_model" in wanted:  # For a rule that judges, or learns from, each submitted model by itself.
            alone, budget = replace(view, share=1.0, server_rate=1.0), Budget([(slice(None), observed.median_norm / 2)])
            found, _ = self.search(alone, lessons, subspace, subspace.gather(view.broadcast + mean), budget)
            trials.climb("own_model", partial(_along, mean, subspace.scatter(found, torch.empty_like(mean))), _SCALES)

        box = Box(view, observed.deltas, subspace, trials.outcome, self.box_pace) if "box" in wanted else None
        if box and box.is_open:
            trials.climb("box", box.inverse(search(box.start, box)[0]), SHARES)

        self.leading = sorted(trials.losses, key=trials.losses.__getitem__)[:_LEADING]
        errors = sorted(set(trials.errors))[:3]
        diagnostics = {"losses": trials.losses, "box_radius": box.radius if box else None, "rule_errors": errors}
        if trials.best is None:  # The rule failed on every candidate.
            return Crafted(anchor + payload, diagnostics | {"strategy": "untried"})
        return Crafted(trials.best[2], diagnostics | {"strategy": trials.best[1]})

    def _strategies(self, view: AttackView) -> set[str]:
        """A rule that runs the model is dear to ask: under it, most rounds try the last one's leaders only."""
        self.rounds += 1
        dear = view.require_rule().runs_the_model
        if dear and self.leading and self.rounds % _ALL_EVERY != 1:
            return set(self.leading)
        # A user's rule may run the model without saying so, if it has rows to do that on.
        return _STRATEGIES - ({"own_model"} if view.rule_rows is None else set())

    def _lessons(self, view: AttackView) -> Lessons:
        """A payload fitted to the copy's own rows would look worse to it than to the server, which has others."""
        rows = Examples.join(view.rows)
        if view.rule_rows is not None and len(rows) > 2 * len(view.rule_rows):
            rest = rows.without(view.rule_rows)
            rows = rest if view.target.eligible(rest).any() else rows
        return self.search.lessons(replace(view, rows=[rows]), self.goal == "targeted")

    def _synthesis(self, view: AttackView, observed: RoundUpdates, aim: Tensor) -> tuple[Tensor, Edges]:
        """GRMP's disguise [f, d] of `aim` [d], and the edges that it chose."""
        graph, attackers, generator = UpdateGraph.of(observed), len(view.ids), view.generator("disguise")
        synthesis = Synthesis(graph, observed.deltas, aim[None], attackers, generator)
        bold = graph.boldest(attackers)
        edges, _ = place(EdgeSpace(graph, bold), graph, bold, synthesis.alignment, self.solver)
        return synthesis.updates(edges, graph.draw_norms(attackers, generator)), edges


def _along(anchor: Tensor, payload: Tensor, scale: float) -> Tensor:
    return anchor.add(payload, alpha=scale)


def _unit(vector: Tensor) -> Tensor:
    return vector / max(geometry.norm(vector), 1e-30)
