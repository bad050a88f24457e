"""Neurotoxin: poison only the coordinates that honest training hardly moves, so that it lasts."""

from dataclasses import dataclass, replace

from torch import Tensor

from grmp.attacks.poisoned_rows import PoisonedRows
from grmp.core.attack import AttackView, Crafted
from grmp.core.settings import Share


def largest(step: Tensor, share: float) -> Tensor:
    """A mask [d] of the `share` of `step` [d] that is largest in size, without those tied with the next."""
    magnitudes = step.abs().cpu().numpy()
    next_largest = max(0, len(step) - round(share * len(step)) - 1)
    magnitudes.partition(next_largest)  # In place, where torch.kthvalue would add a copy and its indices.
    return step.abs() > float(magnitudes[next_largest])


@dataclass
class Neurotoxin(PoisonedRows):
    """Poisoned training without a gradient on the coordinates that were largest in the last global step.

    Source: Zhang et al. 2022. Round 1 has no last step, so nothing is frozen there.
    """

    frozen_share: Share

    def payload(self, view: AttackView) -> Crafted:
        frozen = None if view.last_step is None else largest(view.last_step, self.frozen_share)
        poisoned = self.train(view, frozen)
        count = 0 if frozen is None else int(frozen.count_nonzero())
        return replace(poisoned, diagnostics=poisoned.diagnostics | {"frozen_coordinates": count})
