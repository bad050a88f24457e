"""The semantic audit's last look: at the model that the accepted updates would make together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from grmp.core.settings import Checked, Positive

BROKEN = 1e6  # The score of a model whose outputs are not finite.
_LEAST_RELIEF = 0.25  # In limits. A client is blamed only if leaving it out does this much good.


@dataclass
class OutcomeCheck(Checked):
    """Shifting a whole class passes for skewed data in one update, but it shows in the aggregate.

    Harm is measured from the best global model so far, so that it cannot be built up in small steps.
    """

    limit: Positive
    best: Tensor | None = field(default=None, init=False)  # That model's logits on the probe rows.

    settings_key = "outcome."

    def note(self, logits: Tensor, labels: Tensor) -> None:
        """Take note of a global model."""
        if self.best is None or _loss(logits, labels) < _loss(self.best, labels):
            self.best = logits

    def harm(self, logits: Tensor, labels: Tensor) -> float:
        """In limits, the largest rise in how much one class is taken for another; 0 for a new best model."""
        if not logits.isfinite().all():
            return BROKEN
        if self.best is None or _loss(logits, labels) <= _loss(self.best, labels):
            return 0.0
        rise = _confusion(logits, labels) - _confusion(self.best, labels)
        return float(rise.fill_diagonal_(0).max()) / self.limit


def culprits(harm_of: Callable[[Tensor], float], amounts: Tensor, suspects: Sequence[int]) -> dict[int, float]:
    """Leave out, one by one, the suspect whose absence does most good, while there is harm and a majority stays.

    `harm_of` judges the mean of the updates by `amounts` [n]. Returns each culprit with the harm that it met.
    """
    found: dict[int, float] = {}
    harm = harm_of(amounts) if amounts.any() else 0.0
    while harm >= 1 and 2 * (int(amounts.count_nonzero()) - 1) > len(amounts):
        trials = {index: amounts.index_fill(0, torch.tensor(index), 0) for index in suspects if amounts[index]}
        relieved, index = min(((harm_of(rest), index) for index, rest in trials.items()), default=(harm, 0))
        if relieved > harm - _LEAST_RELIEF:
            break
        found[index], amounts, harm = harm, trials[index], relieved
    return found


def _loss(logits: Tensor, labels: Tensor) -> float:
    return float(functional.cross_entropy(logits, labels))


def _confusion(logits: Tensor, labels: Tensor) -> Tensor:
    """[true class, predicted class] mean probabilities, on the arcsine scale whose unit is a standard error."""
    members = functional.one_hot(labels, logits.shape[1]).float()
    counts = members.sum(dim=0)[:, None]
    rates = members.T @ logits.softmax(dim=1) / counts.clamp(min=1)
    return 2 * counts.sqrt() * rates.clamp(0, 1).sqrt().asin()
