"""What all tasks share whose model gives one logit for each class."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from grmp.core.examples import Encoded, Examples, Indices, Kind, Mask, Splits
from grmp.core.learner import Learner
from grmp.core.task import Confusion, Model, Scorer, Scores, Task
from grmp.data.target import Relabelling
from grmp.models.network import Input

_NO_PREDICTION = -1
_MOST_DENSE_CLASSES = 100


@dataclass(frozen=True, eq=False)
class _Softened(Encoded):
    chances: NDArray[np.float32] = field(kw_only=True)  # [rows, classes] to be learnt in place of the labels


class Logits(Model[Any]):
    """A network trained by cross-entropy. Unless `encode` is overridden, it reads the features of `Arrays`."""

    def encode(self, rows: Any) -> Sequence[Input]:
        return cast(Sequence[Input], rows.features)

    def loss(self, outputs: Tensor, rows: Examples) -> Tensor:
        wanted = rows.chances if isinstance(rows, _Softened) else rows.labels
        return functional.cross_entropy(outputs, self.network.upload(wanted))

    def softened(self, rows: Any, outputs: Callable[[Examples], Tensor], shares: NDArray[np.float32]) -> Examples:
        if type(self).loss is not Logits.loss:  # Another loss knows nothing of chances, and may read other columns.
            return super().softened(rows, outputs, shares)
        taught = np.flatnonzero(shares)
        answers = outputs(rows.take(taught)).softmax(dim=1).nan_to_num(0).numpy()
        chances = np.zeros((len(rows), answers.shape[1]), np.float32)
        chances[np.arange(len(rows)), rows.labels] = 1 - shares
        chances[taught] += shares[taught, None] * answers
        return _Softened(self.encode(rows), rows.labels, chances=chances)


class Classification(Task[Kind]):
    """The attack succeeds on a victim that is classified as the destination."""

    def scorer(self, learner: Learner, rows: Kind, goal: Relabelling) -> Scorer:
        is_target, victims = goal.mask(rows), goal.victims(rows)

        def score(weights: Tensor) -> Scores:
            predicted = _classify(learner, weights, rows)
            correct, answered = predicted == rows.labels, predicted != _NO_PREDICTION
            # Plain targets are among the rows already; with a trigger they are other rows.
            on_victims = predicted[is_target] if goal.trigger is None else _classify(learner, weights, victims)
            pairs = zip(rows.labels[answered].tolist(), predicted[answered].tolist(), strict=True)
            return Scores(
                accuracy=_rate(correct),
                non_target_accuracy=_rate(correct[~is_target]),
                successes=int((on_victims == goal.destination).sum()),
                victims=len(victims),
                diverged=not answered.all(),
                confusion=count_confusions(pairs, goal.classes),
            )

        return score

    def answers(self, learner: Learner, weights: Tensor, rows: Kind, classes: Sequence[str]) -> list[str]:
        return ["" if at == _NO_PREDICTION else classes[at] for at in _classify(learner, weights, rows)]

    def describe(self, splits: Splits[Kind], model: Any) -> dict[str, Any]:
        counts = np.bincount(splits.train.labels, minlength=len(splits.classes))
        return {"Per class": dict(zip(splits.classes, counts.tolist(), strict=True))}


def count_confusions(pairs: Iterable[tuple[int, int]], classes: int) -> Confusion:
    """The matrix of these (true, predicted) classes."""
    rows: list[Counter[int]] = [Counter() for _ in range(classes)]
    for true, predicted in sorted(pairs):
        rows[true][predicted] += 1
    return rows if classes > _MOST_DENSE_CLASSES else [[row[at] for at in range(classes)] for row in rows]


def _classify(learner: Learner, weights: Tensor, rows: Examples) -> Indices:
    if not len(rows):
        return np.empty(0, np.int64)
    logits = learner.predict(weights, rows)
    # A wrecked model's NaNs would otherwise count as class 0.
    return logits.argmax(dim=1).where(logits.isfinite().all(dim=1), _NO_PREDICTION).numpy()


def _rate(outcomes: Mask) -> float | None:
    return float(outcomes.mean()) if len(outcomes) else None
