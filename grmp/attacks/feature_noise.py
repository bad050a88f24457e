"""Feature noise: honest training on corrupted texts, with their true labels."""

from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from grmp.attacks.poisoned_rows import PoisonedRows
from grmp.core.attack import AttackView
from grmp.core.examples import Examples, Indices
from grmp.core.settings import SomeShare


@dataclass
class FeatureNoise(PoisonedRows):
    """Each word of a poisoned row is replaced, with probability `noise`, by a word of the attacker's rows."""

    noise: SomeShare

    @property
    def targeted(self) -> bool:
        return False

    def poison(self, view: AttackView, rows: Examples, chosen: Indices, generator: Generator) -> Any:
        return view.target.corrupted(rows, chosen, self.noise, generator)
