"""Mimic: over-represent one honest client. No test on single updates can tell the copies from it."""

import torch

from grmp.attacks import moments
from grmp.core.attack import Attack, AttackView, Crafted


class Mimic(Attack):
    """All attackers copy the honest update that lies furthest along the round's top principal direction.

    Source: Karimireddy et al. 2022. It harms a federation only as far as the clients' rows differ in kind.
    """

    def payload(self, view: AttackView) -> Crafted:
        observed = view.observed()
        # The top eigenvector of the centred Gram matrix holds the projections, up to one factor.
        projections = torch.linalg.eigh(moments.centred(observed.gram, len(observed))).eigenvectors[:, -1]
        furthest = int(projections.abs().argmax())
        return Crafted(observed.deltas[furthest].clone(), {"copied": observed.ids[furthest]})
