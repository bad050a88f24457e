"""Labelled texts, and the disjoint sets of them that a run uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Between the two parts of a text that is a pair. Unicode keeps this code point for such internal use.
PAIR_MARK = "\uffff"


@dataclass(frozen=True, eq=False)
class Rows:
    """Texts with class indices. `owners` holds each row's client, where the data names one."""

    texts: Sequence[str]
    labels: Indices
    owners: Indices | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, selection: Indices | Mask) -> "Rows":
        """The rows at the given indices, or where the mask is true."""
        indices = np.flatnonzero(selection) if selection.dtype == np.bool_ else selection
        owners = None if self.owners is None else self.owners[indices]
        return Rows([self.texts[index] for index in indices.tolist()], self.labels[indices], owners)

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        """The parts, one after another, without owners."""
        texts = [text for part in parts for text in part.texts]
        return Rows(texts, np.concatenate([part.labels for part in parts]))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the texts, the labels and their order."""
        digest = xxhash.xxh3_128(self.labels.astype("<i8").tobytes())
        for text in self.texts:
            digest.update(text.encode() + b"\xff")  # Never a byte of UTF-8.
        return digest.hexdigest()


@dataclass(frozen=True)
class Splits:
    """A data set, divided for one run. No text of `train` is in another split.

    `validation` is for choosing settings, `server` is what a defense may own, and `spare` is the
    held-out rows that no split used. `notes` (JSON values) tells what reading left out, for the summary.
    """

    name: str
    classes: tuple[str, ...]
    train: Rows
    validation: Rows
    test: Rows
    server: Rows
    spare: Rows
    generated: bool = False
    notes: dict[str, Any] = field(default_factory=dict)
    source: str | None = None  # A hash of all the rows that were read, which no seed changes.
    client_names: tuple[str, ...] = ()  # By id, where the data names its clients.
    public: bool = False  # Generated, or from the hub: not the user's own.
