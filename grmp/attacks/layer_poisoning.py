"""Layer-wise poisoning (LP): poison only the few layers that the goal depends on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from grmp.attacks.poisoned_rows import PoisonedRows
from grmp.core.attack import AttackView, Crafted
from grmp.core.examples import Examples
from grmp.core.settings import SomeShare

_MOST_VICTIMS = 128


@dataclass
class LayerPoisoning(PoisonedRows):
    """Ranks the layers by the success lost when each is made clean, and grafts them onto the clean update in that
    order until it has the share `success` of the poisoned one's.

    Success is exp(-loss) on the coalition's victims. Source: Zhuang et al. 2024.
    """

    success: SomeShare

    def payload(self, view: AttackView) -> Crafted:
        poisoned, rows = self.train(view), Examples.join(view.rows)
        victims = rows.take(np.flatnonzero(view.target.eligible(rows))[:_MOST_VICTIMS])
        if not len(victims):
            return poisoned
        lesson, layers = view.target.poisoned(victims, np.arange(len(victims))), view.trainer.layout.layers

        def grafted(chosen: Iterable[int]) -> Tensor:
            updates = view.own_updates.clone()
            for index in chosen:
                updates[:, layers[index]] = poisoned.deltas[:, layers[index]]
            return updates

        def success_of(chosen: Iterable[int]) -> float:
            return math.exp(-view.trainer.loss(view.broadcast + grafted(chosen).mean(dim=0), lesson))

        every = range(len(layers))
        ranked, enough = (
            sorted(every, key=lambda index: success_of({*every} - {index})),
            self.success * success_of(every),
        )
        count = next((count for count in every[1:] if success_of(ranked[:count]) >= enough), len(layers))
        found = poisoned.diagnostics | {"layers": ranked[:count]}
        return replace(poisoned, deltas=grafted(ranked[:count]), diagnostics=found)
