"""When the coalition attacks, and how hard. It is the same for every attack."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from grmp.core.settings import Checked, Count, Share, Whole
from grmp.errors import check_number


@dataclass(frozen=True)
class Schedule(Checked):
    """Rounds count from 1, and `stop_round` is the last one with an attack."""

    strength: Share = 1.0
    start_round: Count = 1
    stop_round: int | None = None
    ramp_rounds: Whole = 0
    every: Count = 1

    settings_key = "attack."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop_round is not None:
            check_number("attack.stop_round", self.stop_round, self.start_round, whole=True)

    @classmethod
    def of(cls, attack: Mapping[str, Any]) -> "Schedule":
        """The schedule among an attack's settings."""
        return cls(**{field.name: attack[field.name] for field in fields(cls) if field.name in attack})

    def covers(self, round_number: int) -> bool:
        elapsed = round_number - self.start_round
        return elapsed >= 0 and not elapsed % self.every and round_number <= (self.stop_round or round_number)

    def strength_at(self, round_number: int) -> float:
        """0 is honest behaviour. A ramp of k rounds goes 1/k, 2/k, ... of the full strength."""
        if not self.covers(round_number):
            return 0.0
        return self.strength * min(1.0, (round_number - self.start_round + 1) / max(1, self.ramp_rounds))
