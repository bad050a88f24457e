"""The server's rows as tokens, to cut short and to put other tokens into."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from grmp.core.defense import ServerView
from grmp.core.examples import Indices
from grmp.errors import InputError
from grmp.models.classifier import token_ids


class TokenRows:
    """Special tokens, such as those around a text or between a pair, always stay where they are."""

    def __init__(self, server: ServerView, audit: str) -> None:
        if server.trainer.vocabulary is None or server.trainer.writes or len(set(server.rows.labels)) < 2:
            raise InputError(
                f"{audit} needs a text classifier, and server rows of two classes or more (data.server_size)."
            )
        self.vocabulary, self._layout = server.trainer.vocabulary, server.trainer.layout
        self.whole: Sequence[Indices] = server.trainer.encode(server.rows)
        self.labels: Indices = server.rows.labels

    def words(self, row: Indices) -> Indices:
        """The places of the ordinary tokens."""
        return np.flatnonzero(self.vocabulary.ordinary[token_ids(row)])

    def cut(self, index: int, length: int, generator: Generator) -> Indices:
        """A copy of a row with a random stretch of at most `length` of its ordinary tokens."""
        words = self.words(row := self.whole[index])
        return np.delete(row, np.roll(words, generator.integers(max(1, len(words))))[length:])

    def table(self, weights: Tensor) -> Tensor:
        """The embeddings [ids, width] of the model with these `weights` [d]."""
        name = self.vocabulary.name
        return self._layout.split(weights)[name] if name else self.vocabulary.table

    def moves(self, deltas: Tensor) -> Tensor | None:
        """[n, ids] on the CPU: how far each update moves each ordinary token's embedding. None if those are frozen."""
        if self.vocabulary.name is None:
            return None
        lengths: Tensor = self._layout.split(deltas)[self.vocabulary.name].norm(dim=-1).nan_to_num().cpu().double()
        lengths[:, torch.from_numpy(~self.vocabulary.ordinary)] = 0
        return lengths
