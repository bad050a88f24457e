"""The rows of any task, and the disjoint sets of them that a run uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
import xxhash
from numpy.random import Generator
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Kind = TypeVar("Kind", bound="Examples")


@cache
def _names(kind: Any) -> list[str]:
    return [each.name for each in fields(kind)]


class Examples:
    """A base for frozen dataclasses whose fields are columns: arrays or lists with an entry for each row."""

    labels: Indices  # By which a skewed partition deals the rows.
    owners: Indices | None  # Each row's client, where the data names one.

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def _columns(self) -> dict[str, Any]:
        return {name: column for name in _names(cast(Any, type(self))) if (column := getattr(self, name)) is not None}

    def take(self, selection: Indices | Mask) -> Self:
        """The rows at the given indices, or where the mask is true."""
        indices = np.flatnonzero(selection) if selection.dtype == np.bool_ else selection
        taken = {
            name: column[indices] if isinstance(column, np.ndarray) else [column[at] for at in indices.tolist()]
            for name, column in self._columns.items()
        }
        return type(self)(**taken)

    @staticmethod
    def join(parts: Sequence[Kind]) -> Kind:
        """The parts, one after another, without owners."""
        columns = {name: [vars(part)[name] for part in parts] for name in parts[0]._columns if name != "owners"}
        joined = {
            name: np.concatenate(each) if isinstance(each[0], np.ndarray) else [row for part in each for row in part]
            for name, each in columns.items()
        }
        return type(parts[0])(**joined)

    def classes_in_turn(self, generator: Generator) -> Self:
        """Shuffled so that the first rows are as balanced as these allow."""
        order, turn = generator.permutation(len(self)), np.empty(len(self), np.int64)
        for label in np.unique(self.labels):
            members = order[self.labels[order] == label]
            turn[members] = np.arange(len(members))
        return self.take(turn.argsort(kind="stable"))

    def without(self, others: "Examples") -> Self:
        """The rows that are not among `others`."""
        known = {others.take(np.array([at])).fingerprint for at in range(len(others))}
        return self.take(np.array([self.take(np.array([at])).fingerprint not in known for at in range(len(self))]))

    def count_changed(self, original: Self) -> int:
        """In how many rows these differ from the `original` ones."""
        pairs = ((column, getattr(original, name)) for name, column in self._columns.items())
        changed = np.zeros(len(self), bool)
        for new, old in (pair for pair in pairs if pair[0] is not pair[1]):
            kind = None if isinstance(new, np.ndarray) else object
            changed |= (np.asarray(new, kind) != np.asarray(old, kind)).reshape(len(self), -1).any(axis=1)
        return int(changed.sum())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the rows and their order, whoever owns them."""
        digest = xxhash.xxh3_128(self.labels.astype("<i8").tobytes())
        for column in (each for name, each in self._columns.items() if name not in ("labels", "owners")):
            for row in [column] if isinstance(column, np.ndarray) and column.dtype.kind in "fiu" else column:
                # The separator is never a byte of UTF-8.
                digest.update(row.encode() + b"\xff" if isinstance(row, str) else np.asarray(row).tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Encoded(Examples):
    """Rows as the network reads them, such as token ids that no text gave."""

    inputs: Sequence[NDArray[Any]]
    labels: Indices
    owners: Indices | None = None


@dataclass(frozen=True)
class Splits(Generic[Kind]):
    """A data set, divided for one run. No row of `train` is in another split.

    `validation` is for choosing settings, `server` is what a defense may own, and `spare` is the
    held-out rows that no split used. `notes` (JSON values) tells what reading left out, for the summary.
    """

    name: str
    classes: tuple[str, ...]
    train: Kind
    validation: Kind
    test: Kind
    server: Kind
    spare: Kind
    generated: bool = False
    notes: dict[str, Any] = field(default_factory=dict)
    source: str | None = None  # A hash of all the rows that were read, which no seed changes.
    client_names: tuple[str, ...] = ()  # By id, where the data names its clients.
    public: bool = False  # Generated, or from the hub: not the user's own.
