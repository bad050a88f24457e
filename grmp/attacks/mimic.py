"""Mimic: over-represent one honest client. No test on single updates can tell the copies from it."""

from dataclasses import dataclass, field

import torch

from grmp.attacks import moments
from grmp.core.attack import Attack, AttackView, Crafted


@dataclass
class Mimic(Attack):
    """All attackers copy the honest update that lies furthest along the round's top principal direction.

    Source: Karimireddy et al. 2022. It harms a federation only as far as the clients' rows differ in kind.
    """

    keep: bool = False  # Whether they stay with their first choice, for as long as it takes part.
    copied: int | None = field(default=None, init=False)

    remembers = ("copied",)

    def payload(self, view: AttackView) -> Crafted:
        observed = view.observed()
        if not self.keep or self.copied not in observed.ids:
            # The top eigenvector of the centred Gram matrix holds the projections, up to one factor.
            projections = torch.linalg.eigh(moments.centred(observed.gram, len(observed))).eigenvectors[:, -1]
            self.copied = observed.ids[int(projections.abs().argmax())]
        return Crafted(observed.deltas[observed.ids.index(self.copied)].clone(), {"copied": self.copied})
