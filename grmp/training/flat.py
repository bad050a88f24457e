"""A model's trainable parameters as one vector. Buffers and frozen weights are no part of it."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from grmp.models.classifier import Tokens, token_ids


class Layout:
    """Which span of the vector holds which parameter."""

    def __init__(self, shapes: Mapping[str, Sequence[int]]) -> None:
        self.shapes = {name: torch.Size(shape) for name, shape in shapes.items()}
        edges = [0, *accumulate(shape.numel() for shape in self.shapes.values())]
        self.spans = dict(zip(self.shapes, map(slice, edges, edges[1:]), strict=False))
        self.size = edges[-1]

    @property
    def layers(self) -> list[slice]:
        """One span for each matrix, with the biases and norms that follow it."""
        starts = [span.start for name, span in self.spans.items() if len(self.shapes[name]) > 1]
        return list(map(slice, [0, *starts[1:]], [*starts[1:], self.size]))

    def split(self, vector: Tensor) -> dict[str, Tensor]:
        """Views of `vector` [d] in the parameters' shapes."""
        return {name: vector[span].view(self.shapes[name]) for name, span in self.spans.items()}


class Subspace(Layout):
    """The coordinates that some rows can move: all but the embeddings of tokens that they lack.

    The other coordinates have no gradient, and a fresh Adam without weight decay leaves those exactly as
    they are, so training in the subspace gives the same update. `rows` are renumbered for its smaller table.
    """

    def __init__(self, whole: Layout, table: str | None, rows: Sequence[Tokens]) -> None:
        self._whole, self._table, self.rows = whole, table, rows
        shapes: dict[str, Sequence[int]] = dict(whole.shapes)
        self._tokens = torch.empty(0, dtype=torch.int64)
        if table is not None:
            present = np.zeros(shapes[table][0], dtype=bool)
            present[token_ids(np.concatenate(rows))] = True
            numbers = present.cumsum() - 1
            numbers = np.concatenate([numbers, ~numbers[::-1]])  # So that numbers[~id] is ~numbers[id].
            self.rows = [numbers[row] for row in rows]
            self._tokens = torch.from_numpy(np.flatnonzero(present))
            shapes[table] = (len(self._tokens), shapes[table][1])
        super().__init__(shapes)

    def holds(self, tokens: Tokens) -> Tensor:
        """Which rows of the smaller table hold the embedding of one of `tokens`."""
        return torch.isin(self._tokens, torch.from_numpy(token_ids(tokens)))

    def gather(self, whole: Tensor) -> Tensor:
        """A copy of the subspace's coordinates of `whole` [d]."""
        parts = self._whole.split(whole)
        if self._table is not None:
            parts[self._table] = parts[self._table].index_select(0, self._tokens.to(whole.device))
        return torch.cat([part.flatten() for part in parts.values()])

    def scatter(self, vector: Tensor, out: Tensor) -> Tensor:
        """Fill `out` [d] with `vector` in the subspace's coordinates, and zero elsewhere."""
        parts = self.split(vector)
        for name, target in self._whole.split(out).items():
            if name == self._table:
                target.zero_().index_copy_(0, self._tokens.to(out.device), parts[name])
            else:
                target.copy_(parts[name])
        return out
