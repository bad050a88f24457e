"""How far the copy of the rule is to be believed, read from the steps that the global model takes."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.attack import AttackView
from grmp.core.state import Stateful

_SAFE = 0.65  # From this cosine to what the honest updates agree on, an update does not rely on the copy's luck.
_NOTABLE = 0.25  # Of what FedAvg would pass on. A smaller promise is mostly noise.
_LET_DOWN, _RECOVERY = 0.85, 0.1  # Shares of a promise.


@dataclass
class Doubt(Stateful):
    """The copy has its own rows and randomness, so the candidate that does best on it may only have been lucky.

    Once the real rule has passed on less than the copy promised, risky candidates count for that share only.
    """

    belief: float = 1.0
    promise: Tensor | None = field(default=None, repr=False)  # [d] its product with the step is the share that came.
    round: int = 0

    remembers = ("belief", "promise", "round")

    def read(self, view: AttackView) -> None:
        self.belief = min(1.0, self.belief + _RECOVERY)
        if self.promise is not None and view.last_step is not None and self.round == view.round - 1:
            kept = float(self.promise @ view.last_step)
            self.belief = max(0.0, kept) if kept < _LET_DOWN else 1.0
        self.promise = None

    def discounted(self, result: Tensor, sent: Tensor, agreed: Tensor) -> Tensor:
        """What to expect [d] of the real rule, if the copy returns `result`."""
        if self.belief == 1 or (own := _risked(sent, agreed)) is None:
            return result
        return result.sub(own, alpha=(1 - self.belief) * float(result @ own) / float(own @ own))

    def note(self, view: AttackView, result: Tensor, sent: Tensor, agreed: Tensor) -> None:
        if view.strength == 1 and (own := _risked(sent, agreed)) is not None:
            promised = float((view.model_after(result) - view.broadcast) @ own)
            if promised > _NOTABLE * view.server_rate * view.share * float(own @ own):
                self.promise, self.round = own / promised, view.round


def _risked(sent: Tensor, agreed: Tensor) -> Tensor | None:
    """The part [d] of the attackers' mean that is orthogonal to `agreed`, unless the two are safely alike."""
    mean = torch.atleast_2d(sent).mean(dim=0)
    (square, product), (_, other) = geometry.gram(mean[None], agreed[None]).tolist()
    return mean.sub(agreed, alpha=product / other) if product < _SAFE * (square * other) ** 0.5 else None
