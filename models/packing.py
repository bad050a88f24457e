"""Rows of different lengths laid end to end, and the indices that attention needs to tell them apart."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grmp.models.classifier import Tokens, token_ids


class Packing:
    """One batch of T tokens in B rows.

    Linear layers see the T real tokens only. Attention needs rectangles: rows of like length form a
    group, padded to its longest, and a row shorter than `tolerance` times that starts the next group.
    A padded slot repeats its row's last token, and is masked as a key and ignored as a query.
    """

    def __init__(
        self, rows: Sequence[Tokens], heads: int, tolerance: float, upload: Callable[[NDArray[Any]], Tensor]
    ) -> None:
        lengths = np.array([len(row) for row in rows])
        starts = lengths.cumsum() - lengths
        steps = np.arange(lengths.max())
        real = steps < lengths[:, None]
        slots = starts[:, None] + np.minimum(steps, lengths[:, None] - 1)
        mask = np.where(real, np.float32(0), np.float32("-inf"))

        tokens = np.concatenate(rows)
        self.ids = upload(token_ids(tokens))  # [T]
        self.types = upload((tokens < 0).astype(np.int64)) if tokens.min() < 0 else None  # [T], for pairs
        self.positions = upload(real.nonzero()[1].copy())  # [T]
        self.first = upload(starts)  # [B] each row's first token
        self.slots = upload(slots.ravel())  # [B * longest] the token in each slot of one rectangle
        self.mask = upload(mask[:, None])  # [B, 1, longest] to add to attention scores

        # Activations [T, heads * width] are seen as T * heads vectors, so that one gather also sorts by head.
        self.group_masks: list[Tensor] = []  # each [rows * heads, 1, the group's longest]
        spread, spread_real = [], []
        for group in _groups(lengths, tolerance):
            longest = lengths[group[0]]
            spread.append((slots[group, None, :longest] * heads + np.arange(heads)[:, None]).ravel())
            spread_real.append(real[group, :longest].repeat(heads, axis=0).ravel())
            self.group_masks.append(upload(mask[group, None, :longest].repeat(heads, axis=0)))
        vectors, places = np.concatenate(spread), np.flatnonzero(np.concatenate(spread_real))
        collect = np.empty_like(places)
        collect[vectors[places]] = places
        self._spread, self._collect = upload(vectors), upload(collect)
        self._sizes, self._heads = [len(each) for each in spread], heads

    def spread(self, packed: Tensor) -> list[Tensor]:
        """[T, heads * width] to one [rows * heads, longest, width] for each group."""
        width = packed.shape[1] // self._heads
        pieces = packed.view(-1, width).index_select(0, self._spread).split(self._sizes)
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
