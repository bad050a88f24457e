"""The model whose answers the attackers keep on the rows that they do not aim at."""

from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from grmp.attacks.grmp.lessons import Lessons
from grmp.core.attack import AttackView
from grmp.core.defense import RoundUpdates
from grmp.core.state import Stateful

_JUDGED_ROWS = 128


@dataclass
class Teacher(Stateful):
    """The lessons' classes are not as frequent as the data's, so their labels alone would move every boundary."""

    weights: Tensor | None = field(default=None, repr=False)  # [d] the best model without a payload so far

    remembers = ("weights",)

    def soften(self, lessons: Lessons, share: float, view: AttackView, honest: RoundUpdates) -> Lessons:
        """Give all but the victims that `share` of its answers. It gives way if the `honest` updates do better."""
        (steps, size), learner = lessons.batches.shape, view.trainer
        if not share or learner.writes or lessons.victims in (0, size):
            return lessons
        unattacked, judged = view.model_after(honest.mean()), lessons.sample(_JUDGED_ROWS, slice(lessons.victims, None))
        if self.weights is None or learner.loss(unattacked, judged) < learner.loss(self.weights, judged):
            self.weights = unattacked
        shares = np.tile(np.float32(share) * (np.arange(size) >= lessons.victims), steps)
        rows = learner.softened(self.weights, lessons.rows.take(lessons.batches.ravel()), shares)
        return replace(Lessons.in_order(rows, steps), victims=lessons.victims)
