"""What a rule lets the attackers do to each coordinate by itself."""

from collections.abc import Callable

import torch
from torch import Tensor

from grmp.attacks.grmp.search import Budget
from grmp.core import geometry
from grmp.core.attack import AttackView
from grmp.core.layout import Subspace

_SHIFTS = (0.0, 0.4, -0.4, 1.0, -1.0, 3.0, -3.0)  # In honest deviations. Of equal results, the first is sent.


class Box(Budget):
    """A table of the rule's results when all attackers send mean + shift x deviation, for each shift that passes.

    A coordinate's least and greatest result are its box. The payload is the aggregate's offset from the box's
    middle, over the attackers' share.
    """

    def __init__(
        self,
        view: AttackView,
        mean: Tensor,
        deviation: Tensor,
        subspace: Subspace,
        trial: Callable[[Tensor], tuple[Tensor, bool] | None],
        pace: float,
    ) -> None:
        self._mean, self._deviation = mean, deviation
        self._subspace, self._share, self._pace = subspace, view.share, pace
        passing: dict[float, Tensor] = {}
        for shift in _SHIFTS:
            outcome = trial(self._mean.add(self._deviation, alpha=shift))
            if outcome and not outcome[1]:
                passing[shift] = subspace.gather(outcome[0])
        self.is_open = len(passing) > 1
        if self.is_open:
            self._shifts, self._table = torch.tensor(list(passing)).to(mean), torch.stack(list(passing.values()))
            low, high = self._table.aminmax(dim=0)
            self._middle, self._reach = (low + high) / 2, (high - low) / (2 * view.share)
            self._reach *= subspace.gather(deviation) > 0  # Elsewhere a result varies for other reasons.
            self.start = subspace.gather(view.broadcast).add_(self._middle, alpha=view.server_rate)

    @property
    def radius(self) -> float:
        """The length of the aggregate's largest move from the middle."""
        return geometry.norm(self._reach) * self._share if self.is_open else 0.0

    def step(self, payload: Tensor, velocity: Tensor, stride: float, least: float) -> None:
        payload.addcmul_(velocity.sign(), self._reach, value=-stride * self._pace).clamp_(-self._reach, self._reach)

    def inverse(self, payload: Tensor) -> Callable[[float], Tensor]:
        """The update [d] whose result is nearest to `payload`'s, with its shifts scaled by a factor."""
        distances = (self._table - self._middle.add(payload, alpha=self._share)).abs_()
        shifts = self._subspace.scatter(self._shifts[distances.min(dim=0).indices], torch.empty_like(self._mean))
        return lambda scale: self._mean.addcmul(shifts, self._deviation, value=scale)
