"""What the payload is to teach the global model, drawn from the coalition's own rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grmp.core.examples import Examples, Indices
from grmp.core.task import Goal

_MOST_REPEATS = 16


@dataclass(frozen=True)
class Lessons:
    """Sets of labelled rows, each with its share of every batch."""

    parts: list[tuple[Examples, float]]
    sign: float = 1.0  # -1 raises the loss.

    @classmethod
    def untargeted(cls, rows: Examples) -> "Lessons":
        return cls([(rows, 1.0)], sign=-1.0)

    @classmethod
    def targeted(
        cls, rows: Examples, target: Goal[Any], victim_share: float, neighbour_share: float, balance: bool
    ) -> "Lessons":
        """Victims as the attackers would have them, and rows that must stay as they are."""
        near, victims = target.neighbours(rows), rows.take(target.eligible(rows))
        neighbours, others = rows.take(near), rows.take(~near & ~target.mask(rows))
        neighbour_share *= bool(len(neighbours))
        parts = [
            (target.poisoned(victims, np.arange(len(victims))), victim_share),
            (neighbours, neighbour_share),
            (_balanced(others) if balance and len(others) else others, 1 - victim_share - neighbour_share),
        ]
        return cls([(each, share) for each, share in parts if len(each) and share > 0])

    @property
    def rows(self) -> Examples:
        return Examples.join([rows for rows, _ in self.parts])

    def batches(self, steps: int, size: int, generator: np.random.Generator) -> Indices:
        """Indices [steps, about `size`] into `rows`. Each set is gone through in turn, over and over."""
        columns, offset = [], 0
        for rows, share in self.parts:
            order = offset + generator.permutation(len(rows))
            columns.append(np.resize(order, (steps, max(1, round(share * size)))))
            offset += len(rows)
        return np.concatenate(columns, axis=1)


def _balanced(rows: Examples) -> Examples:
    """A class of which the attackers hold few rows would otherwise be the one that pays for the attack."""
    counts = np.bincount(rows.labels)
    return rows.take(
        np.arange(len(rows)).repeat(np.minimum(counts.max() / counts[rows.labels], _MOST_REPEATS).round().astype(int))
    )
