"""Candidates, tried on the copy of the rule and judged by the model that would result."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from grmp.attacks.grmp.lessons import Lessons
from grmp.attacks.tailored.doubt import Doubt
from grmp.core.attack import AttackView

SHARES = (0.15, 0.3, 0.5, 0.7, 1)
_JUDGED_ROWS = 160


class Trial(NamedTuple):
    loss: float  # The lessons' loss after the server's step. Infinite if the rule failed.
    rejected: bool  # Whether the rule named an attacker.


class Candidate(NamedTuple):
    loss: float
    strategy: str
    sent: Tensor  # [f, d], or [d] for all alike
    result: Tensor  # [d] the copy's


class Trials:
    """One round's. It keeps the best candidate so far."""

    def __init__(self, view: AttackView, lessons: Lessons, doubt: Doubt, agreed: Tensor) -> None:
        self._view, self._sign, self._doubt, self._agreed = view, lessons.sign, doubt, agreed
        self._rows = lessons.sample(_JUDGED_ROWS)
        self.best: Candidate | None = None
        self.losses: dict[str, float] = {}  # The lowest of each strategy.
        self.errors: list[str] = []

    def outcome(self, sent: Tensor) -> tuple[Tensor, bool] | None:
        """The rule's result [d] and whether it rejects an attacker; None if it raises an error."""
        try:
            return self._view.trial(sent)
        except Exception as error:  # A user's rule can raise anything.
            self.errors.append(f"{type(error).__name__}: {error}")
            return None

    def __call__(self, strategy: str, sent: Tensor) -> Trial:
        if (outcome := self.outcome(sent)) is None:
            return Trial(math.inf, True)
        expected = self._doubt.discounted(outcome[0], sent, self._agreed)
        loss = self._sign * self._view.trainer.loss(self._view.model_after(expected), self._rows)
        if math.isfinite(loss):
            self.losses[strategy] = min(loss, self.losses.get(strategy, loss))
            if self.best is None or loss < self.best.loss:
                self.best = Candidate(loss, strategy, sent, outcome[0])
        return Trial(loss, outcome[1])

    def climb(self, strategy: str, candidate: Callable[[float], Tensor], scales: Sequence[float]) -> None:
        """From scale 1, go up `scales` while that helps; or else down, while that helps or the rule rejects."""
        at = scales.index(1)
        start = self(strategy, candidate(1))
        for step, last in ((1, start), (-1, start)):
            for scale in scales[at::step][1:]:
                if step > 0 and last.rejected:
                    break
                trial = self(strategy, candidate(scale))
                if not (trial.loss < last.loss or (step < 0 and last.rejected)):
                    break
                last = trial
            if last is not start:
                return

    def retreat(self, strategy: str, full: Tensor) -> None:
        """Go back from `full` towards the attackers' honest updates, until the rule rejects none."""
        for share in reversed(SHARES):
            if not self(strategy, full if share == 1 else self._view.own_updates.lerp(full, share)).rejected:
                return
