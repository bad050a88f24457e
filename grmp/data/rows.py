"""The kinds of rows: labelled texts, labelled arrays, and prompts with responses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grmp.core.examples import Examples, Indices

# Between the two parts of a text that is a pair. Unicode keeps this code point for such internal use.
PAIR_MARK = "\uffff"


@dataclass(frozen=True, eq=False)
class Rows(Examples):
    """Texts with class indices."""

    texts: Sequence[str]
    labels: Indices
    owners: Indices | None = None


@dataclass(frozen=True, eq=False)
class Arrays(Examples):
    """Vectors or images [rows, ...] with class indices."""

    features: NDArray[np.float32]
    labels: Indices
    owners: Indices | None = None


@dataclass(frozen=True, eq=False)
class Exchanges(Examples):
    """Prompts and their responses. `labels` are groups, such as intents, for a skewed partition to deal by."""

    texts: Sequence[str]
    responses: Sequence[str]
    histories: Sequence[str]  # The turns before the prompt, as a JSON list of messages; or empty.
    labels: Indices
    owners: Indices | None = None
