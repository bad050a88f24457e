"""Who is in the federation, who takes part in a round, who is malicious, and what those are granted."""

from dataclasses import dataclass
from typing import Annotated

from grmp.core.attack import Observes
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Checked, Count, Positive, SomeShare, Whole, Within
from grmp.errors import InputError


@dataclass(frozen=True)
class Federation(Checked):
    clients: Annotated[int, Within(1, 10_000)]
    attackers: Whole
    rounds: Count
    participation: SomeShare = 1.0
    server_rate: Positive = 1.0

    settings_key = "federation."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.attackers >= self.clients:
            raise InputError(
                f"federation.attackers ({self.attackers}) must be below federation.clients ({self.clients})."
            )

    @property
    def per_round(self) -> int:
        return max(1, round(self.participation * self.clients))

    def coalition(self, seed: int) -> list[int]:
        """The attackers' ids. A larger coalition holds the smaller ones of its seed."""
        return sorted(numpy_generator(seed, "roles").permutation(self.clients)[: self.attackers].tolist())

    def participants(self, seed: int, round_number: int) -> list[int]:
        order = numpy_generator(seed, "participants", round_number).permutation(self.clients)
        return sorted(order[: self.per_round].tolist())


@dataclass(frozen=True)
class Threat(Checked):
    observes: Observes
    knows_rule: bool = False

    settings_key = "threat."
