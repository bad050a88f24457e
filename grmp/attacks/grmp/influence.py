"""How much of the aggregate the attackers decide, read from the steps that the global model takes."""

from dataclasses import dataclass, field

from torch import Tensor

from grmp.core import geometry
from grmp.core.attack import AttackView
from grmp.core.state import Stateful

_AT_FIRST, _AT_MOST = 1.15, 2.0  # Times their share of the rows.
_MEMORY = 4  # Rounds. Whether an honest client is rejected is often chance.
_RETREAT, _ADVANCE = 0.15, 0.02  # In squared honest lengths, after a round in which they were rejected, or not.


@dataclass
class Influence(Stateful):
    """A rule that rejects honest clients raises it, and a payload that was made for less then overshoots."""

    sent: Tensor | None = field(default=None, repr=False)  # The last payload [d], at the strength that it had.
    round: int = 0
    factor: float = _AT_FIRST
    readings: int = 0
    caution: float = 0.0  # What attackers who forecast the honest updates leave of their length.

    remembers = ("sent", "round", "factor", "readings", "caution")

    def read(self, view: AttackView) -> None:
        """Look for the last payload in the last step."""
        if self.sent is not None and view.last_step is not None and self.round == view.round - 1:
            (square, product), _ = geometry.gram(self.sent[None], view.last_step[None]).tolist()
            # Less than this means that the rule rejected them, which says nothing of their share.
            if square and (found := product / (square * view.server_rate * view.share)) > 0.5:
                self.readings += 1
                self.factor += (min(max(found, 1.0), _AT_MOST) - self.factor) / min(self.readings, _MEMORY)
                self.caution = max(0.0, self.caution - _ADVANCE)
            elif square:
                self.caution = min(self.caution + _RETREAT, 3 * _RETREAT)
        self.sent = None

    def share(self, view: AttackView) -> float:
        return min(1.0, self.factor * view.share)

    def note(self, view: AttackView, payload: Tensor) -> None:
        self.sent, self.round = payload * view.strength, view.round
