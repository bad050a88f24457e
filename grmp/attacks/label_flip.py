"""Label flipping: honest training on wrong labels."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.random import Generator

from grmp.attacks.poisoned_rows import PoisonedRows
from grmp.core.attack import AttackView
from grmp.core.examples import Examples, Indices


@dataclass
class LabelFlip(PoisonedRows):
    """The target's rows get the destination class. With `rule` random, any rows get a random other class."""

    rule: Literal["target", "random"]

    @property
    def targeted(self) -> bool:
        return self.rule == "target"

    def poison(self, view: AttackView, rows: Examples, chosen: Indices, generator: Generator) -> Any:
        if self.targeted:
            return super().poison(view, rows, chosen, generator)
        return view.target.mislabelled(rows, chosen, generator)
