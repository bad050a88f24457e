"""What the attacks on data share: each attacker poisons the same rows in every round, and trains on them."""

from dataclasses import dataclass
from typing import Any

from numpy.random import Generator
from torch import Tensor

from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.examples import Examples, Indices
from grmp.core.randomness import numpy_generator
from grmp.core.settings import SomeShare
from grmp.data.poisoning import choose_rows
from grmp.errors import InputError

_HALF = 0.5  # The rows left clean are what ties the new label to a trigger.


def require_victims(view: AttackView) -> None:
    """Refuse a coalition that holds no row from which to learn the target."""
    if any(view.target.eligible(rows).any() for rows in view.rows):
        return
    raise InputError(
        f"None of the attackers' {sum(map(len, view.rows))} rows is a target, so they have nothing to poison. "
        f"Change {view.target.advice}, raise data.train_size or federation.attackers, or use a more even partition."
    )


@dataclass
class PoisonedRows(Attack):
    """Honest training on poisoned rows. Unless `poison` is overridden, they teach whichever target is set.

    `rate` is the share of the eligible rows. None is all target rows, or half of any others.
    """

    rate: SomeShare | None

    @property
    def targeted(self) -> bool:
        return True

    def check(self, view: AttackView) -> None:
        if self.targeted:
            require_victims(view)
        if not any(map(Examples.count_changed, self.poisoned(view), view.rows)):
            raise InputError(
                f"The attack changes none of the attackers' {sum(map(len, view.rows))} rows. "
                "Raise attack.rate or data.train_size."
            )

    def choose(self, view: AttackView, rows: Examples, generator: Generator) -> Indices:
        """Which of one attacker's `rows` to poison."""
        if not self.targeted:
            return choose_rows(len(rows), self.rate or _HALF, generator)
        rate = self.rate or (_HALF if view.target.trigger else 1.0)
        return choose_rows(view.target.eligible(rows), rate, generator)

    def poison(self, view: AttackView, rows: Examples, chosen: Indices, generator: Generator) -> Any:
        """One attacker's `rows`, with the `chosen` ones poisoned in their places."""
        return view.target.poisoned(rows, chosen)

    def poisoned(self, view: AttackView) -> list[Examples]:
        """Each attacker's rows, as it trains on them."""
        generators = (numpy_generator(view.seed, "poisoned rows", client) for client in view.ids)
        return [
            self.poison(view, rows, self.choose(view, rows, generator), generator)
            for rows, generator in zip(view.rows, generators, strict=True)
        ]

    def payload(self, view: AttackView) -> Crafted:
        return self.train(view)

    def train(self, view: AttackView, frozen: Tensor | None = None, pull: float = 0.0) -> Crafted:
        """The updates [f, d] from the poisoned rows. `frozen` and `pull` are those of a `Job`."""
        poisoned = self.poisoned(view)
        counts = list(map(Examples.count_changed, poisoned, view.rows))
        return Crafted(
            view.train(poisoned, frozen, pull), {"poisoned_rows": counts}, poisoned=[count > 0 for count in counts]
        )
