"""What the attacks on data share: each attacker poisons the same rows in every round, and trains on them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from torch import Tensor

from grmp.attacks.recorded import Recorded
from grmp.contracts import Crafted
from grmp.data.poisoning import choose_rows, relabel
from grmp.data.rows import Indices, Rows
from grmp.errors import InputError, check_number
from grmp.randomness import numpy_generator
from grmp.threat import AttackView

_HALF = 0.5  # The rows left clean are what ties the new label to a trigger.


def require_victims(view: AttackView) -> None:
    """Refuse a coalition that holds no row from which to learn the target."""
    if any(view.target.eligible(rows).any() for rows in view.rows):
        return
    if view.target.source is not None or view.target.keywords:
        cause, remedy = "is a target", "target.source or target.keywords ([] targets the whole class)"
    else:
        cause, remedy = "lies outside the destination class", "target.destination"
    raise InputError(
        f"None of the attackers' {sum(map(len, view.rows))} rows {cause}, so they have nothing to poison. "
        f"Change {remedy}, raise data.train_size or federation.attackers, or use a more even partition."
    )


@dataclass
class PoisonedRows(Recorded):
    """Honest training on poisoned rows. Unless `poison` is overridden, they teach whichever target is set.

    `rate` is the share of the eligible rows. None is all target rows, or half of any others.
    """

    rate: float | None

    def __post_init__(self) -> None:
        if self.rate is not None:
            check_number("attack.rate", self.rate, 0, 1, above=True)

    @property
    def targeted(self) -> bool:
        return True

    def check(self, view: AttackView) -> None:
        if self.targeted:
            require_victims(view)
        if not any(map(_count_changed, view.rows, self.poisoned(view))):
            raise InputError(
                f"The attack changes none of the attackers' {sum(map(len, view.rows))} rows. "
                "Raise attack.rate or data.train_size."
            )

    def choose(self, view: AttackView, rows: Rows, generator: Generator) -> Indices:
        """Which of one attacker's `rows` to poison."""
        if not self.targeted:
            return choose_rows(len(rows), self.rate or _HALF, generator)
        rate = self.rate or (_HALF if view.target.trigger else 1.0)
        return choose_rows(view.target.eligible(rows), rate, generator)

    def poison(self, view: AttackView, rows: Rows, chosen: Indices, generator: Generator) -> Rows:
        """One attacker's `rows`, with the `chosen` ones poisoned in their places."""
        texts = np.array(rows.texts, dtype=object)
        if view.target.trigger:
            texts[chosen] = view.target.triggered(rows.take(chosen)).texts
        return Rows(texts.tolist(), relabel(rows.labels, chosen, view.target.destination))

    def poisoned(self, view: AttackView) -> list[Rows]:
        """Each attacker's rows, as it trains on them."""
        generators = (numpy_generator(view.seed, "poisoned rows", client) for client in view.ids)
        return [
            self.poison(view, rows, self.choose(view, rows, generator), generator)
            for rows, generator in zip(view.rows, generators, strict=True)
        ]

    def at_full_strength(self, view: AttackView) -> Crafted:
        return self.train(view)

    def train(self, view: AttackView, frozen: Tensor | None = None) -> Crafted:
        """The updates [f, d] from the poisoned rows. Coordinates where `frozen` [d] is true stay zero."""
        poisoned = self.poisoned(view)
        counts = list(map(_count_changed, view.rows, poisoned))
        return Crafted(
            view.train(poisoned, frozen), {"poisoned_rows": counts}, poisoned=[count > 0 for count in counts]
        )


def _count_changed(clean: Rows, poisoned: Rows) -> int:
    edited = np.array(clean.texts, dtype=object) != np.array(poisoned.texts, dtype=object)
    return int((edited | (clean.labels != poisoned.labels)).sum())
