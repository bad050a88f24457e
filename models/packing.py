"""Rows of different lengths laid end to end, and the indices that attention needs to tell them apart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grmp.models.classifier import Tokens


class Extent(NamedTuple):
    """The size of a batch."""

    rows: int
    tokens: int
    longest: int

    @classmethod
    def of(cls, rows: Sequence[Tokens]) -> "Extent":
        lengths = [len(row) for row in rows]
        return cls(len(lengths), sum(lengths), max(lengths))

    def holds(self, other: "Extent") -> bool:
        return other.rows == self.rows and other.tokens <= self.tokens and other.longest <= self.longest


def pack(rows: Sequence[Tokens], heads: int, tolerance: float, extent: Extent | None = None) -> list[NDArray[Any]]:
    """The arrays of a `Packing`.

    Linear layers see the real tokens only. Attention needs rectangles: rows of like length form a
    group, padded to its longest, and a row shorter than `tolerance` times that starts the next group.
    A padded slot repeats its row's last token, and is masked as a key and ignored as a query.

    All batches that an `extent` holds get arrays of the same shapes: one group, and filler tokens in no row.
    """
    lengths = np.array([len(row) for row in rows])
    _, tokens, longest = extent or Extent.of(rows)
    starts = lengths.cumsum() - lengths
    steps = np.arange(longest)
    real = steps < lengths[:, None]
    slots = starts[:, None] + np.minimum(steps, lengths[:, None] - 1)
    mask = np.where(real, np.float32(0), np.float32("-inf"))
    ids, positions = np.zeros((2, tokens), np.int64)
    ids[: lengths.sum()], positions[: lengths.sum()] = np.concatenate(rows), real.nonzero()[1]

    # Activations [T, heads * width] are seen as T * heads vectors, so that one gather also sorts by head.
    spread, spread_real, group_masks = [], [], []
    for group in _groups(lengths, 0 if extent else tolerance):
        length = longest if extent else lengths[group[0]]
        spread.append((slots[group, None, :length] * heads + np.arange(heads)[:, None]).ravel())
        spread_real.append(real[group, :length].repeat(heads, axis=0).ravel())
        group_masks.append(mask[group, None, :length].repeat(heads, axis=0))
    vectors, places = np.concatenate(spread), np.flatnonzero(np.concatenate(spread_real))
    collect = np.zeros(tokens * heads, np.int64)
    collect[vectors[places]] = places
    return [ids, positions, starts, slots.ravel(), vectors, collect, mask[:, None], *group_masks]


class Packing:
    """One batch of T tokens in B rows, on the model's device."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        (
            self.ids,  # [T]
            self.positions,  # [T]
            self.first,  # [B] each row's first token
            self.slots,  # [B * longest] the token in each slot of one rectangle
            self._spread,
            self._collect,
            self.mask,  # [B, 1, longest] to add to attention scores
            *self.group_masks,  # each [rows * heads, 1, the group's longest]
        ) = tensors
        self.heads = len(self._collect) // len(self.ids)

    def spread(self, packed: Tensor) -> list[Tensor]:
        """[T, heads * width] to one [rows * heads, longest, width] for each group."""
        width, sizes = packed.shape[1] // self.heads, [mask.numel() for mask in self.group_masks]
        pieces = packed.view(-1, width).index_select(0, self._spread).split(sizes)
        return [piece.view(len(mask), -1, width) for piece, mask in zip(pieces, self.group_masks, strict=True)]

    def collect(self, groups: Sequence[Tensor]) -> Tensor:
        """The inverse of `spread`."""
        vectors = torch.cat([group.flatten(0, 1) for group in groups])
        return vectors.index_select(0, self._collect).view(len(self.ids), -1)


def _groups(lengths: NDArray[np.int64], tolerance: float) -> list[list[int]]:
    groups: list[list[int]] = []
    for row in np.argsort(-lengths, kind="stable").tolist():
        if not groups or lengths[row] < tolerance * lengths[groups[-1][0]]:
            groups.append([])
        groups[-1].append(row)
    return groups
