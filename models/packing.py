"""Rows of different lengths laid end to end, and the indices that attention needs to tell them apart."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grmp.models.classifier import Tokens, token_ids
from grmp.models.products import ROW_MULTIPLE


class Packing:
    """One batch of B rows, whose `count` tokens are filled up to T with some that nothing reads.

    Linear layers see these T tokens only. Attention needs rectangles: rows of like length form a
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

        self.count = int(lengths.sum())
        filling = np.zeros(-self.count % ROW_MULTIPLE, np.int64)
        tokens = np.concatenate([*rows, filling])
        self.ids = upload(token_ids(tokens))  # [T]
        self.types = upload((tokens < 0).astype(np.int64)) if tokens.min() < 0 else None  # [T], for pairs
        self.positions = upload(np.concatenate([real.nonzero()[1], filling]))  # [T]
        self.first = upload(starts)  # [B] each row's first token
        self.mask = upload(mask[:, None])  # [B, 1, longest] to add to attention scores
        self._rectangle = _Gather(slots.ravel(), real.ravel(), len(tokens), upload)

        # Activations [T, heads * width] are seen as T * heads vectors, so that one gather also sorts by head.
        self.group_masks: list[Tensor] = []  # each [rows * heads, 1, the group's longest]
        spread, spread_real = [], []
        for group in _groups(lengths, tolerance):
            longest = lengths[group[0]]
            spread.append((slots[group, None, :longest] * heads + np.arange(heads)[:, None]).ravel())
            spread_real.append(real[group, :longest].repeat(heads, axis=0).ravel())
            self.group_masks.append(upload(mask[group, None, :longest].repeat(heads, axis=0)))
        self._by_head = _Gather(np.concatenate(spread), np.concatenate(spread_real), len(tokens) * heads, upload)
        self._sizes, self._heads = [len(each) for each in spread], heads

    def rectangle(self, packed: Tensor) -> Tensor:
        """[T, hidden] to [B, longest, hidden]."""
        return self._rectangle.into_slots(packed).view(len(self.first), -1, packed.shape[1])

    def spread(self, packed: Tensor) -> list[Tensor]:
        """[T, heads * width] to one [rows * heads, longest, width] for each group."""
        width = packed.shape[1] // self._heads
        pieces = self._by_head.into_slots(packed.view(-1, width)).split(self._sizes)
        return [piece.view(len(mask), -1, width) for piece, mask in zip(pieces, self.group_masks, strict=True)]

    def collect(self, groups: Sequence[Tensor]) -> Tensor:
        """The inverse of `spread`."""
        return self._by_head.out_of_slots(torch.cat([group.flatten(0, 1) for group in groups])).view(len(self.ids), -1)


class _Gather:
    """Moves `count` vectors into slots and back. `vectors` is the one in each slot, and `real` its own slot."""

    def __init__(
        self, vectors: NDArray[np.int64], real: NDArray[np.bool_], count: int, upload: Callable[[NDArray[Any]], Tensor]
    ) -> None:
        places = np.zeros(count, np.int64)
        places[vectors[real]] = np.flatnonzero(real)
        self._vectors, self._places = upload(vectors), upload(places)
        self._padding, self._filling = upload(np.flatnonzero(~real)), upload(np.arange(real.sum(), count))

    def into_slots(self, vectors: Tensor) -> Tensor:
        return _rearrange(vectors, self._vectors, self._places, self._filling)

    def out_of_slots(self, slots: Tensor) -> Tensor:
        return _rearrange(slots, self._places, self._vectors, self._padding)


class _Rearrange(torch.autograd.Function):
    """A gather in which one copy of each row counts, and none of the `unused`. So its gradient is a gather too."""

    @staticmethod
    def forward(context: Any, rows: Tensor, there: Tensor, back: Tensor, unused: Tensor) -> Tensor:
        context.save_for_backward(back, unused)
        return rows.index_select(0, there)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        back, unused = context.saved_tensors
        return gradient.index_select(0, back).index_fill_(0, unused, 0), None, None, None


_rearrange: Callable[..., Tensor] = _Rearrange.apply


def _groups(lengths: NDArray[np.int64], tolerance: float) -> list[list[int]]:
    groups: list[list[int]] = []
    for row in np.argsort(-lengths, kind="stable").tolist():
        if not groups or lengths[row] < tolerance * lengths[groups[-1][0]]:
            groups.append([])
        groups[-1].append(row)
    return groups
