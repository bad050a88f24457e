"""GRMP's payload, undisguised: the control for every claim of evasion."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from grmp.attacks.grmp.forecast import FEWEST_NODES, Forecaster
from grmp.attacks.grmp.graph import UpdateGraph
from grmp.attacks.grmp.influence import Influence
from grmp.attacks.grmp.search import Budget, Search
from grmp.attacks.grmp.teacher import Teacher
from grmp.attacks.label_flip import LabelFlip
from grmp.attacks.poisoned_rows import require_victims
from grmp.core import geometry
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.defense import RoundUpdates
from grmp.core.layout import Subspace
from grmp.core.settings import Share


@dataclass
class Payload(Attack):
    """All attackers send the one update, of the median honest length, that does most for their goal."""

    search: Search
    goal: Literal["targeted", "untargeted"]
    optimise_payload: bool
    within_range: bool
    forecast: bool
    feedback: bool
    distil: Share
    forecaster: Forecaster = field(default_factory=Forecaster, init=False)
    influence: Influence = field(default_factory=Influence, init=False)
    teacher: Teacher = field(default_factory=Teacher, init=False)

    remembers = ("forecaster", "influence", "teacher")

    def check(self, view: AttackView) -> None:
        if self.goal == "targeted":
            require_victims(view)

    def effort(self, attackers: int) -> tuple[float, int]:
        return self.search.effort if self.optimise_payload else attackers, 0

    def watch(self, view: AttackView) -> None:
        if view.observes == "late":
            self.observe(view)

    def observe(self, view: AttackView) -> RoundUpdates:
        """This round's honest updates, or what stands for them. To be called once a round."""
        self.influence.read(view)
        # A range of coordinates needs whole updates, and a forecast has their common part only.
        unseen = view.observes != "updates" and self.forecast and not self.within_range
        return self.forecaster(view, self.influence.caution) if unseen else view.observed(FEWEST_NODES)

    def payload(self, view: AttackView) -> Crafted:
        return self.find(view, self.observe(view))

    def find(self, view: AttackView, observed: RoundUpdates) -> Crafted:
        graph = UpdateGraph.of(observed)
        if not self.optimise_payload:
            flipped = LabelFlip(None, "target" if self.goal == "targeted" else "random").payload(view).deltas
            scales = graph.norms.quantile(0.5) / geometry.gram(flipped).diagonal().sqrt()
            return Crafted(self.confine(flipped.mul_(scales.to(flipped)[:, None]), observed))

        lessons = self.teacher.soften(self.search.lessons(view, self.goal == "targeted"), self.distil, view, observed)
        subspace = view.trainer.subspace(lessons.rows)
        if self.feedback:
            view = replace(view, share=self.influence.share(view))
        found, loss = self.search(view, lessons, subspace, *self._search_space(view, observed, subspace))
        payload = subspace.scatter(found, torch.empty_like(view.broadcast))
        if self.feedback:
            self.influence.note(view, payload)
        payload += self.fixed_part(view, observed)
        return Crafted(self.confine(payload, observed), {"payload_loss": loss if math.isfinite(loss) else None})

    def fixed_part(self, view: AttackView, observed: RoundUpdates) -> Tensor:
        """The part [d] of the attackers' mean update that is not theirs to choose."""
        return torch.zeros_like(view.broadcast)

    def budget(self, view: AttackView, observed: RoundUpdates, subspace: Subspace, honest: Tensor) -> Budget:
        """What is left to spend. `honest` is the mean honest update, in the subspace's coordinates."""
        return Budget([(slice(None), observed.median_norm)])

    def _search_space(self, view: AttackView, observed: RoundUpdates, subspace: Subspace) -> tuple[Tensor, Budget]:
        """The aggregate without a payload, and the budget. Nothing model-sized is held during the search."""
        honest = subspace.gather(observed.mean())
        fixed = subspace.gather(self.fixed_part(view, observed))
        start = honest.lerp(fixed, view.share).mul_(view.server_rate).add_(subspace.gather(view.broadcast))
        budget = self.budget(view, observed, subspace, honest)
        if self.within_range:
            low, high = observed.deltas.aminmax(dim=0)
            budget.bounds = subspace.gather(low) - fixed, subspace.gather(high) - fixed
        return start, budget

    def confine(self, updates: Tensor, observed: RoundUpdates) -> Tensor:
        """With `within_range`, clamp each coordinate to the honest range, in place."""
        return updates.clamp_(*observed.deltas.aminmax(dim=0)) if self.within_range else updates
