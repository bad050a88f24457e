"""What some updates have in common and how they scatter, every update counting the same."""

from collections.abc import Sequence

import torch
from torch import Tensor

from grmp.core import geometry


def mean(rows: Tensor) -> Tensor:
    """[d], of `rows` [n, d]."""
    return geometry.combine(torch.full((len(rows),), 1 / len(rows), dtype=torch.float64), rows)


def deviation(rows: Tensor, centre: Tensor) -> Tensor:
    """The sample standard deviation [d] of two or more `rows` [n, d], whose mean is `centre` [d]."""
    squares = torch.empty_like(centre)
    for columns in geometry.chunks(rows):
        squares[columns] = (rows[:, columns] - centre[columns]).square_().sum(0)
    return squares.div_(len(rows) - 1).sqrt_()


def direction(name: str, rows: Tensor, centre: Tensor) -> Tensor:
    """The "mean", its "sign" or the "deviation" [d]."""
    return deviation(rows, centre) if name == "deviation" else centre.sign() if name == "sign" else centre


def centred(gram: Tensor, count: int) -> Tensor:
    """The Gram matrix [k, k] that results if the first `count` rows have their mean subtracted."""
    centring = torch.eye(len(gram), dtype=gram.dtype)
    centring[:count, :count] -= 1 / count
    return centring @ gram @ centring


def between(matrix: Tensor) -> Tensor:
    """The mean off the diagonal."""
    return matrix[~torch.eye(len(matrix), dtype=torch.bool)].mean()


def common_part(deltas: Tensor, layers: Sequence[slice]) -> Tensor:
    """What [d] a further client is expected to send: each layer's mean, shrunk to the share that all have in common."""
    parts = []
    for layer in (deltas[:, span] for span in layers):
        gram = geometry.gram(layer)
        common = (between(gram) / gram.mean()).nan_to_num(0).clamp(0, 1)
        parts.append(geometry.combine(common.repeat(len(deltas)) / len(deltas), layer))
    return torch.cat(parts)
