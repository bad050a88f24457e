"""Statistics of each coordinate's sorted values, one chunk of coordinates at a time."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grmp.core import geometry
from grmp.core.geometry import Array

_LARGEST_NETWORK = 24  # For more rows than this, numpy's SIMD sort wins.


def trimmed_mean(rows: Tensor, trimmed: int) -> Tensor:
    """Per column of `rows` [n, d], the mean without the `trimmed` smallest and largest values."""
    return _mean_of_sorted(rows, range(len(rows)), lambda block: block[trimmed : len(rows) - trimmed])


def median(rows: Tensor) -> Tensor:
    """Per column of `rows` [n, d], the middle value, or the mean of the middle two."""
    return trimmed_mean(rows, (len(rows) - 1) // 2)


def mean_near_median(rows: Tensor, chosen: Sequence[int], count: int) -> Tensor:
    """Per column of the `chosen` rows, the mean of the `count` values nearest their median."""

    def nearest(block: Array) -> Array:
        where: Any = torch.where if isinstance(block, Tensor) else np.where
        middle = block[(len(block) - 1) // 2] / 2 + block[len(block) // 2] / 2
        # The nearest values are consecutive, so exactly one of those that lie `count` apart is among them.
        for start in range(count, len(block), count):
            rivals = block[start : start + count]
            held = block[: len(rivals)]
            held[:] = where(rivals - middle < middle - held, rivals, held)
        return block[:count]

    return _mean_of_sorted(rows, chosen, nearest)


def _mean_of_sorted(rows: Tensor, chosen: Sequence[int], select: Callable[[Array], Array]) -> Tensor:
    library, (source,) = geometry.as_arrays(rows)
    result = library.empty(rows.shape[1], dtype=source.dtype, device=source.device)
    indices = slice(None) if len(chosen) == len(rows) else library.asarray(chosen)

    def fill(columns: slice) -> None:
        block = source[indices, columns]
        kept = select(_sort(block) if library is np else block.sort(0).values)
        scale = 0.5 ** len(kept).bit_length()  # A power of two rounds nothing, and keeps the sum finite.
        result[columns] = library.full_like(kept[:, 0], scale) @ kept / (scale * len(kept))

    list(geometry.map_chunks(fill, rows, library))
    return torch.as_tensor(result)


def _sort(block: NDArray[Any]) -> NDArray[Any]:
    """A copy of `block` [n, width] with each column sorted."""
    if len(block) > _LARGEST_NETWORK:
        columns = block.T.copy()
        columns.sort()
        return columns.T
    block = block.copy()
    lines, smaller = list(block), np.empty_like(block[0])
    for low, high in _sorting_network(len(block)):
        np.minimum(lines[low], lines[high], out=smaller)
        np.maximum(lines[low], lines[high], out=lines[high])
        lines[low][:] = smaller
    return block


@cache
def _sorting_network(count: int) -> list[tuple[int, int]]:
    """The pairs of places that Batcher's odd-even merge sort puts in order, one after another."""
    pairs = []
    for level in range((count - 1).bit_length()):
        run = 1 << level
        for gap in (run >> step for step in range(level + 1)):
            for start in range(gap % run, count - gap, 2 * gap):
                places = range(start, min(start + gap, count - gap))
                pairs += [(low, low + gap) for low in places if low // (2 * run) == (low + gap) // (2 * run)]
    return pairs


def least_of_largest(values: Tensor, share: float) -> float:
    """The least magnitude among the `share` of `values` [d] that are largest in magnitude."""
    library, (array,) = geometry.as_arrays(values)
    magnitudes, rank = abs(array), len(values) - max(1, round(share * len(values)))
    if library is torch:
        return float(magnitudes.sort().values[rank])
    magnitudes.partition(rank)
    return float(magnitudes[rank])
