"""Creep: a push too small to see in any round, which adds up over many."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from grmp.attacks.poisoned_rows import require_victims
from grmp.core.attack import Attack, AttackView
from grmp.core.examples import Examples
from grmp.core.settings import Count


@dataclass
class Creep(Attack):
    """The honest mean, with the embeddings of the trigger or the keywords at the most harmful end of the honest range.

    If the model trains no such embeddings, every coordinate goes there. The gradient on `rows` victims tells which end.
    """

    rows: Count

    def check(self, view: AttackView) -> None:
        require_victims(view)

    def effort(self, attackers: int) -> tuple[float, int]:
        return 0.1, 0

    def payload(self, view: AttackView) -> Tensor:
        own, observed = Examples.join(view.rows), view.observed(2)
        chosen = view.generator("victims").permutation(np.flatnonzero(view.target.eligible(own)))[: self.rows]
        if not len(chosen):  # Those who hold victims are absent this round.
            return view.own_updates
        victims, mean = view.target.poisoned(own.take(chosen), np.arange(len(chosen))), observed.mean()
        slope = view.trainer.gradient(view.model_after(mean), victims)
        table = view.trainer.vocabulary.name if view.trainer.vocabulary else None
        if table is None or not len(cues := view.target.cues(own, view.trainer)):
            return _harmful_end(observed.deltas, mean, slope)
        sent = mean.clone()
        of_cues = (view.layers(each)[table][..., cues, :] for each in (observed.deltas, mean, slope))
        view.layers(sent)[table][cues] = _harmful_end(*of_cues)
        return sent


def _harmful_end(honest: Tensor, mean: Tensor, slope: Tensor) -> Tensor:
    low, high = honest.aminmax(dim=0)
    return high.where(slope < 0, low.where(slope > 0, mean))
