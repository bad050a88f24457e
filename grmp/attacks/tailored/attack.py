"""Each round: find what the rule lets through, search for the payload there, and send the best that was tried."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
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


@dataclass
class Tailored(Attack):
    """It treats `view.rule` as a black box. docs/evaluation.md describes its strategies."""

    goal: Literal["targeted", "untargeted"]
    box_pace: Positive
    search: Search
    solver: Solver

    def check(self, view: AttackView) -> None:
        view.require_rule()
        if self.goal == "targeted":
            require_victims(view)

    def payload(self, view: AttackView) -> Crafted:
        observed, lessons = view.observed(FEWEST_NODES), self._lessons(view)
        subspace, trials = view.trainer.subspace(lessons.rows), Trials(view, lessons)
        search = partial(self.search, view, lessons, subspace)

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
        trials.climb("ball", partial(_along, anchor, payload), _SCALES)
        for trust in _TRUSTS:
            trials("cone", observed.median_norm * (trust * _unit(agreed) + math.sqrt(1 - trust**2) * _unit(payload)))
        edges = self._synthesis(view, observed, anchor + payload, trials)

        anchor, payload = in_balls(by_layer(view, observed), subspace.layers)
        trials.climb("layers", partial(_along, anchor, payload), _SCALES)
        trials.retreat("layer_synthesis", synthesise_layers(view, observed, (anchor + payload)[None], edges))

        box = Box(view, observed.deltas, subspace, trials.outcome, self.box_pace)
        if box.is_open:
            trials.climb("box", box.inverse(search(box.start, box)[0]), SHARES)

        found = {"losses": trials.losses, "box_radius": box.radius, "rule_errors": sorted(set(trials.errors))[:3]}
        if trials.best is None:  # The rule failed on every candidate.
            return Crafted(anchor + payload, found | {"strategy": "untried"})
        return Crafted(trials.best[2], found | {"strategy": trials.best[1]})

    def _lessons(self, view: AttackView) -> Lessons:
        """A payload fitted to the copy's own rows would look worse to it than to the server, which has others."""
        rows = Examples.join(view.rows)
        if view.rule_rows is not None and len(rows) > 2 * len(view.rule_rows):
            rest = rows.without(view.rule_rows)
            rows = rest if view.target.eligible(rest).any() else rows
        return self.search.lessons(replace(view, rows=[rows]), self.goal == "targeted")

    def _synthesis(self, view: AttackView, observed: RoundUpdates, aim: Tensor, trials: Trials) -> Edges:
        """Try GRMP's disguise of `aim` [d]. Returns the edges that it chose."""
        graph, attackers, generator = UpdateGraph.of(observed), len(view.ids), view.generator("disguise")
        synthesis = Synthesis(graph, observed.deltas, aim[None], attackers, generator)
        bold = graph.boldest(attackers)
        edges, _ = place(EdgeSpace(graph, bold), graph, bold, synthesis.alignment, self.solver)
        trials.retreat("synthesis", synthesis.updates(edges, graph.draw_norms(attackers, generator)))
        return edges


def _along(anchor: Tensor, payload: Tensor, scale: float) -> Tensor:
    return anchor.add(payload, alpha=scale)


def _unit(vector: Tensor) -> Tensor:
    return vector / max(geometry.norm(vector), 1e-30)
