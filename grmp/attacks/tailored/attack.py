"""Each round: find what the rule lets through, search for the payload there, and send the best that was tried."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from grmp.attacks import moments
from grmp.attacks.grmp.adaptive import synthesise_layers
from grmp.attacks.grmp.graph import UpdateGraph
from grmp.attacks.grmp.lagrangian import Solver
from grmp.attacks.grmp.lessons import Lessons
from grmp.attacks.grmp.payload import FEWEST_NODES
from grmp.attacks.grmp.placement import EdgeSpace, place
from grmp.attacks.grmp.search import Budget, Search
from grmp.attacks.grmp.synthesis import Synthesis
from grmp.attacks.poisoned_rows import require_victims
from grmp.attacks.tailored.box import Box
from grmp.attacks.tailored.trials import Trials
from grmp.core import geometry
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.defense import RoundUpdates
from grmp.core.examples import Examples
from grmp.core.layout import Subspace
from grmp.core.settings import Positive

_SCALES = (0.15, 0.3, 0.5, 0.7, 1, 1.4, 2, 4, 8, 16)
_SHARES = _SCALES[: _SCALES.index(1) + 1]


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

        box = Box(view, observed.deltas, subspace, trials.outcome, self.box_pace)
        aims = [self._in_ball(view, observed, subspace, search, trials)]
        if box.is_open:
            update = box.inverse(search(box.start, box)[0])
            trials.climb("box", update, _SHARES)
            aims.append(update(1))
        self._disguised(view, observed, aims, trials)

        found = {"losses": trials.losses, "box_radius": box.radius, "rule_errors": sorted(set(trials.errors))[:3]}
        if trials.best is None:  # The rule failed on every candidate.
            return Crafted(aims[0], found | {"strategy": "untried"})
        return Crafted(trials.best[2], found | {"strategy": trials.best[1]})

    def _lessons(self, view: AttackView) -> Lessons:
        """A payload fitted to the copy's own rows would look worse to it than to the server, which has others."""
        rows = Examples.join(view.rows)
        if view.rule_rows is not None and len(rows) > 2 * len(view.rule_rows):
            rest = rows.without(view.rule_rows)
            rows = rest if view.target.eligible(rest).any() else rows
        return self.search.lessons(replace(view, rows=[rows]), self.goal == "targeted")

    @staticmethod
    def _in_ball(
        view: AttackView,
        observed: RoundUpdates,
        subspace: Subspace,
        search: Callable[[Tensor, Budget], tuple[Tensor, float]],
        trials: Trials,
    ) -> Tensor:
        """An anchor along the honest updates, which earns trust, plus a payload orthogonal to what they agree on."""
        weights, radius = UpdateGraph.of(observed).expected_update(len(view.ids))
        anchor, mean = geometry.combine(weights, observed.deltas), observed.mean()
        # The mean, without the coordinates in which it is small beside the spread.
        agreed = mean / (1 + (moments.deviation(observed.deltas, mean) / mean).square().nan_to_num(0)).square()
        start = view.broadcast.add(mean.lerp(anchor, view.share), alpha=view.server_rate)
        found, _ = search(subspace.gather(start), Budget([(slice(None), radius)], avoid=subspace.gather(agreed)))
        payload = subspace.scatter(found, torch.empty_like(mean))
        trials.climb("ball", lambda scale: anchor.add(payload, alpha=scale), _SCALES)
        # The same length, shared otherwise between the two.
        length, heading = observed.median_norm, agreed / max(geometry.norm(agreed), 1e-30)
        for trust in (0.0, 0.45, 0.7):
            across = length * math.sqrt(1 - trust**2) / max(radius, 1e-30)
            trials("cone", (heading * (trust * length)).add_(payload, alpha=across))
        return anchor.add_(payload)

    def _disguised(self, view: AttackView, observed: RoundUpdates, aims: list[Tensor], trials: Trials) -> None:
        """GRMP's synthesis, of the whole update and layer by layer. A share below 1 goes back towards honesty."""
        graph, attackers = UpdateGraph.of(observed), len(view.ids)
        synthesis = Synthesis(graph, observed.deltas, aims[0][None], attackers, generator := view.generator("disguise"))
        edges, _ = place(EdgeSpace(graph, attackers), graph, synthesis.alignment, self.solver)
        whole = synthesis.updates(edges, graph.draw_norms(attackers, generator))
        for strategy, full in (
            ("synthesis", whole),
            ("layers", synthesise_layers(view, observed, aims[-1][None], edges)),
        ):
            for share in reversed(_SHARES):
                if not trials(strategy, full if share == 1 else view.own_updates.lerp(full, share)).rejected:
                    break
