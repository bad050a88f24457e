"""What the payload is to teach the global model, drawn from the coalition's own rows alone."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.random import Generator

from grmp.core.examples import Examples, Indices
from grmp.core.task import Goal

_MOST_REPEATS = 16


@dataclass(frozen=True)
class Lessons:
    """Labelled rows, and the batches in which they are taught."""

    rows: Examples
    batches: Indices  # [steps, batch size] into `rows`
    victims: int = 0  # So many of each batch, its first, teach the goal. The rest are to keep their answers.
    sign: float = 1.0  # -1 raises the loss.

    @classmethod
    def in_turn(cls, rows: Examples, steps: int, size: int, generator: Generator) -> "Lessons":
        """The rows in one random order, over and over."""
        return cls(rows, np.resize(generator.permutation(len(rows)), (steps, size)))

    @classmethod
    def in_order(cls, rows: Examples, steps: int) -> "Lessons":
        return cls(rows, np.arange(len(rows)).reshape(steps, -1))

    def beside(self, *others: "Lessons") -> "Lessons":
        """These as the victims, with a batch of each of the `others` joined to each of theirs."""
        parts = [self, *others]
        offsets = accumulate((len(part.rows) for part in parts), initial=0)
        batches = np.hstack([part.batches + offset for part, offset in zip(parts, offsets, strict=False)])
        return Lessons(Examples.join([part.rows for part in parts]), batches, self.batches.shape[1])

    def sample(self, count: int, places: slice = slice(None)) -> Examples:
        """About `count` rows from these `places` of the first batches."""
        chosen = self.batches[:, places]
        return self.rows.take(chosen[: -(-count // chosen.shape[1])].ravel())


def kinds_of(rows: Examples, target: Goal[Any], balance: bool) -> tuple[Indices, Indices, Indices]:
    """The victims among `rows`, their neighbours, and the others."""
    near = target.neighbours(rows)
    victims, neighbours, others = map(np.flatnonzero, (target.eligible(rows), near, ~near & ~target.mask(rows)))
    return victims, neighbours, others.repeat(_repeats(rows.labels[others])) if balance and len(others) else others


def _repeats(labels: Indices) -> Indices:
    """A class of which the attackers hold few rows would otherwise be the one that pays for the attack."""
    counts = np.bincount(labels)
    return np.asarray(np.minimum(counts.max() / counts[labels], _MOST_REPEATS).round(), np.int64)
