"""One round's record, and its line of JSON."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePath
from typing import Any

from grmp.errors import InputError

FORMAT = 1
SPARSE_FORMAT = 2  # A record whose confusion matrix leaves its zeros out.


@dataclass(frozen=True)
class ClientRecord:
    """One client that took part in a round. Fields are None where the rule has no such thing."""

    id: int
    malicious: bool  # In the coalition, in every round.
    attacking: bool  # This update is poisoned: what detection rates count.
    score: float | None
    accepted: bool | None
    weight: float | None
    norm: float | None  # None for an update that is not finite.


@dataclass(frozen=True)
class RoundRecord:
    """One round. Rates are fractions, on the test rows, after the server's step."""

    round: int
    accuracy: float
    non_target_accuracy: float | None
    asr: float
    asr_rows: int
    asr_interval: list[float]  # Wilson, 95%
    confusion: list[list[int]] | list[Counter[int]]  # [true class][predicted class], where the task has classes
    validation: dict[str, float | None]  # accuracy, non_target_accuracy and asr on the validation rows
    strength: float  # 0 in a round without attack
    threshold: float | None
    low_score_is_suspect: bool
    applied: bool  # False if the model stayed as it was.
    clients: list[ClientRecord]
    cosines: list[list[float]] | None  # Between the updates, in the order of `clients`; None above 64 of them.
    attack: dict[str, Any]  # The attack's diagnostics.
    defense: dict[str, Any]  # The defense's diagnostics.
    seconds: float
    timings: dict[str, float] = field(default_factory=dict)  # Seconds by stage.
    scores: dict[str, float | None] = field(default_factory=dict)  # What else the task measures, such as a loss.

    @property
    def sparse(self) -> bool:
        return any(isinstance(row, Counter) for row in self.confusion)

    def confusion_cells(self) -> Iterator[tuple[int, int, int]]:
        """Each true class, predicted class and count above 0."""
        for true, row in enumerate(self.confusion):
            counts = row.items() if isinstance(row, Counter) else enumerate(row)
            yield from ((true, predicted, count) for predicted, count in counts if count)

    def timeless(self) -> "RoundRecord":
        """The record without what a clock decides."""
        return replace(self, seconds=0, timings={})

    def to_json(self) -> str:
        fields = vars(self) | {"clients": list(map(asdict, self.clients))}
        if not self.scores:
            del fields["scores"]
        version = SPARSE_FORMAT if self.sparse else FORMAT
        return json.dumps({"format": version, **fields}, allow_nan=False, separators=(",", ":"))

    @classmethod
    def from_json(cls, line: str) -> "RoundRecord":
        fields = json.loads(line)
        if (version := fields.pop("format")) not in (FORMAT, SPARSE_FORMAT):
            raise ValueError(f"its format is {version}, and this version of grmp reads formats up to {SPARSE_FORMAT}")
        if version == SPARSE_FORMAT:
            fields["confusion"] = [
                Counter(dict(zip(map(int, row), row.values(), strict=True))) for row in fields["confusion"]
            ]
        return cls(**fields | {"clients": [ClientRecord(**client) for client in fields["clients"]]})


def recordable(value: Any, name: str) -> Any:
    """`value` as JSON gives it back: tensors and arrays are lists or numbers, and what is not finite is None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        keys = (recordable(key, name) for key in value)
        return {str(key): recordable(each, f"{name}[{key!r}]") for key, each in zip(keys, value.values(), strict=True)}
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if isinstance(value, list | tuple | range):
        return [recordable(each, name) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | PurePath | None):
        return str(value) if isinstance(value, PurePath) else value
    raise InputError(
        f"{name} is a {type(value).__name__}, which a record cannot hold. "
        "Use numbers, text, tensors or arrays, in lists and dicts."
    )
