"""Accuracy and attack success. Nothing measured here flows back into training."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from grmp.data.rows import Indices, Mask, Rows
from grmp.data.target import Target
from grmp.records.metrics import wilson_interval
from grmp.records.rounds import Confusion, count_confusions
from grmp.training.trainer import Trainer

_NO_PREDICTION = -1


@dataclass(frozen=True)
class Scores:
    """A rate is None where there are no rows to measure it on."""

    accuracy: float | None
    non_target_accuracy: float | None
    asr: float | None
    asr_rows: int
    asr_interval: list[float] | None
    confusion: Confusion
    diverged: bool  # Whether the model's outputs for some row are not finite.


class Evaluator:
    """Scores models on one set of held-out rows."""

    def __init__(self, trainer: Trainer, rows: Rows, target: Target, classes: int) -> None:
        self._trainer, self._rows, self._target, self._classes = trainer, rows, target, classes
        self._is_target = target.mask(rows)
        self.victims = target.victims(rows)

    def __call__(self, weights: Tensor) -> Scores:
        predicted = self._predict(weights, self._rows)
        correct, answered = predicted == self._rows.labels, predicted != _NO_PREDICTION
        # Keyword targets are among the rows already; triggered rows are other texts.
        on_victims = self._predict(weights, self.victims) if self._target.trigger else predicted[self._is_target]
        hits = on_victims == self._target.destination
        pairs = zip(self._rows.labels[answered].tolist(), predicted[answered].tolist(), strict=True)
        return Scores(
            accuracy=_rate(correct),
            non_target_accuracy=_rate(correct[~self._is_target]),
            asr=_rate(hits),
            asr_rows=len(hits),
            asr_interval=wilson_interval(int(hits.sum()), len(hits)) if len(hits) else None,
            confusion=count_confusions(pairs, self._classes),
            diverged=not answered.all(),
        )

    def _predict(self, weights: Tensor, rows: Rows) -> Indices:
        if not len(rows):
            return np.empty(0, np.int64)
        logits = self._trainer.logits(weights, rows)
        # A wrecked model's NaNs would otherwise count as class 0.
        return logits.argmax(dim=1).where(logits.isfinite().all(dim=1), _NO_PREDICTION).numpy()


def _rate(outcomes: Mask) -> float | None:
    return float(outcomes.mean()) if len(outcomes) else None
