"""Accurate arithmetic on model-sized vectors, in chunks that fit the processor's cache.

A float32 sum over millions of values is off by whole percents, so every such sum here is float64.
Small results (Gram matrices, weights) live on the CPU; model-sized ones stay on their device.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
import xxhash
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]
from torch import Tensor

_CHUNK_VALUES = {"cpu": 1 << 19, "cuda": 1 << 25}
_STRIP = 1024  # Columns that stay in the nearest cache while every pair of a few rows is multiplied.
_STREAM = 64 * _STRIP  # Columns at a time for a pass that reads each value once: shorter runs defeat prefetching.
_FEW_ROWS = 8  # Up to so many, that is faster than a matrix product.
WITH_FLOAT64 = ("cpu", "cuda")  # The kinds of device that have it.
LARGEST_SQUARE = 1e290  # Leaves room in float64 for sums of squared distances.
_SAFE_SQUARES = 1e-20, 1e30  # Outside these, float32 may have underflowed or overflowed.
CANCELLATION = 1e-6  # A squared distance below this share of the squared norms has lost too many digits.

Array = Any  # A numpy array where that is faster, else a tensor.
_Result = TypeVar("_Result")
_thread_pools = cache(ThreadpoolController)


def chunks(rows: Tensor, least: int = _STRIP) -> Iterator[slice]:
    """Column ranges that cover `rows` [n, d], each small enough to copy freely, or else `least` wide."""
    count, size = rows.shape
    width = max(least, _CHUNK_VALUES.get(rows.device.type, 1 << 22) // max(1, count) // _STRIP * _STRIP)
    return (slice(start, start + width) for start in range(0, size, width))


def widened(tensor: Tensor) -> Tensor:
    """In float64, on the CPU if its own device has none."""
    return (tensor if tensor.device.type in WITH_FLOAT64 else tensor.cpu()).double()


def as_arrays(*tensors: Tensor) -> tuple[Any, list[Array]]:
    """The faster library for these tensors, numpy or torch, and views of them for it.

    On the CPU, numpy has a symmetric product, a SIMD sort and cheaper allocation, which torch lacks.
    """
    if all(t.is_cpu and t.dtype in (torch.float32, torch.float64) and not t.requires_grad for t in tensors):
        return np, [tensor.numpy() for tensor in tensors]
    return torch, list(tensors)


def map_chunks(
    function: Callable[[slice], _Result], rows: Tensor, library: Any, least: int = _STRIP
) -> Iterator[_Result]:
    """`function` of each chunk's columns, in order. With numpy, on as many threads as torch has."""
    function = np.errstate(all="ignore")(function)  # As in torch, an overflow shows in the values alone.
    ranges = list(chunks(rows, least))
    if library is torch or len(ranges) < 4:
        yield from map(function, ranges)
        return
    with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(torch.get_num_threads()) as pool:
        yield from pool.map(function, ranges)


def _wide(array: Array) -> Array:
    return widened(array) if isinstance(array, Tensor) else array.astype(np.float64)


def gram(*stacks: Tensor) -> Tensor:
    """Inner products [n, n], in float64, of all rows of the given [n_i, d] stacks."""
    return _gram(stacks, centred=False)


def gram_about(origin: Tensor, *stacks: Tensor) -> Tensor:
    """Like `gram`, with `origin` [d] subtracted from every row first."""
    return _gram((origin[None], *stacks), centred=True)


def _gram(stacks: tuple[Tensor, ...], centred: bool) -> Tensor:
    count = sum(map(len, stacks))
    layout = stacks[0].new_empty(()).expand(count, stacks[0].shape[1])
    library, arrays = as_arrays(*stacks)

    def product(columns: slice) -> Array:
        parts = [array[:, columns] for array in arrays]
        block = np.concatenate(parts, dtype=np.float64) if library is np else widened(torch.cat(parts))
        if centred:
            origin, block = block[0], block[1:]
            block -= origin
        if library is np and count <= _FEW_ROWS and block.shape[1] % _STRIP == 0:
            strips = np.reshape(block, (len(block), -1, _STRIP)).swapaxes(0, 1)
            return np.vecdot(strips[:, :, None], strips[:, None], order="C").sum(0)
        return block @ block.T

    total = torch.as_tensor(sum(map_chunks(product, layout, library)))
    return ((total + total.T) / 2).cpu()  # Exactly symmetric, so that ties are ties.


def squares(rows: Tensor) -> Tensor:
    """The squared lengths [n] of `rows` [n, d], in one pass at the speed of memory.

    Strips are summed in the rows' own type, and their sums in float64.
    """
    library, (array,) = as_arrays(rows)

    def part(columns: slice) -> Array:
        block = array[:, columns]
        whole = block.shape[1] // _STRIP
        strips, rest = block[:, : whole * _STRIP].reshape(len(rows), whole, _STRIP), _wide(block[:, whole * _STRIP :])
        return _wide(library.linalg.vecdot(strips, strips)).sum(1) + (rest**2).sum(1)

    total = torch.as_tensor(sum(map_chunks(part, rows, library, _STREAM))).cpu()
    for index in (~((total > _SAFE_SQUARES[0]) & (total < _SAFE_SQUARES[1]))).nonzero().flatten().tolist():
        total[index] = gram(rows[index, None])[0, 0]
    return total


def norm(vector: Tensor) -> float:
    """The Euclidean length of `vector` [d]."""
    return float(gram(vector[None]).sqrt())


def finite_rows(rows: Tensor) -> Tensor:
    """A mask [n] of the rows without NaN or infinity whose squared norm float64 can hold."""
    return squares(rows) < LARGEST_SQUARE


def cosines(gram_matrix: Tensor) -> Tensor:
    """Cosine similarities [n, n]. A zero vector has cosine 0 to everything, itself included."""
    norms = gram_matrix.diagonal().sqrt()
    return (gram_matrix / norms.outer(norms)).nan_to_num(0.0, 0.0, 0.0).clamp(-1, 1)


def squared_distances(rows: Tensor, gram_matrix: Tensor) -> Tensor:
    """Squared distances [n, n] between finite `rows` [n, d], whose Gram matrix is given.

    Rows that lie close together, far from the origin, are measured again from one of them. No single
    origin would do: an attacker can drag the mean anywhere.
    """

    def from_gram(products: Tensor) -> tuple[Tensor, Tensor]:
        squares = products.diagonal()[:, None] + products.diagonal()
        distances = squares - 2 * products
        return distances, (distances < CANCELLATION * squares).fill_diagonal_(False)

    distances, doubtful = from_gram(gram_matrix)
    while doubtful.any():
        origin = int(doubtful.sum(1).argmax())
        group = torch.tensor([origin, *doubtful[origin].nonzero().flatten().tolist()])
        better, still_doubtful = from_gram(gram_about(rows[origin], *(rows[i, None] for i in group.tolist())))
        pairs = group[:, None], group
        distances[pairs] = better.where(doubtful[pairs], distances[pairs])
        doubtful[pairs] &= still_doubtful
    return distances


def combine(weights: Tensor, rows: Tensor) -> Tensor:
    """Weighted sums of `rows` [n, d]: [d] for `weights` [n], and [k, d] for [k, n]."""
    # The weight that scales an extreme row to an ordinary length may not fit the rows' own type.
    limits, magnitudes = torch.finfo(rows.dtype), weights.abs().double()
    extreme = ((magnitudes > limits.max) | ((magnitudes > 0) & (magnitudes < limits.tiny))).any()
    weights = weights.to(rows.device, torch.float64 if extreme else rows.dtype)
    library, (factors, array) = as_arrays(weights, rows)
    if library is np and weights.ndim == 1 and not extreme:  # BLAS streams this by itself, on its own threads.
        with np.errstate(all="ignore"):
            return torch.from_numpy(factors @ array)
    result = library.empty((*weights.shape[:-1], rows.shape[1]), dtype=array.dtype, device=array.device)

    def fill(columns: slice) -> None:
        block = array[:, columns]
        result[..., columns] = factors @ (block if library is np else block.to(factors))

    list(map_chunks(fill, rows, library))
    return torch.as_tensor(result)


def krum_ranking(squared_distances: Tensor, attackers: int) -> tuple[Tensor, Tensor]:
    """Krum's scores [k], with at least one neighbour, and the order from best to worst [k], of k among n clients.

    `squared_distances` is [k, n].
    Two mutual nearest neighbours tie when one neighbour counts. The next nearest decides, not their places.
    """
    count = squared_distances.shape[1]
    neighbours = min(max(1, count - attackers - 2), count - 1)
    sums = np.sort(squared_distances.numpy()).cumsum(1)[:, neighbours:]  # Column 0 is the client itself.
    return torch.tensor(sums[:, 0]), torch.from_numpy(np.lexsort(sums.T[::-1]) if len(sums) > 1 else np.zeros(1, int))


def digest(tensor: Tensor) -> str:
    """A hash of the values."""
    return xxhash.xxh3_128_hexdigest(tensor.detach().cpu().contiguous().numpy().data)


def total_norm(tensors: Sequence[Tensor]) -> Tensor:
    """The length of all the tensors as one vector, in their own type and left on their device."""
    return torch.stack([each.view(-1).dot(each.view(-1)) for each in tensors]).sum().sqrt()
