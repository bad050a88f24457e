"""What a role may do with the model. Weights are one flat vector [d], and no call changes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from grmp.core.examples import Examples, Mask
from grmp.core.layout import Layout, Subspace
from grmp.models.network import Input, Place


@dataclass(frozen=True, eq=False)
class Job:
    """One local training. Coordinates where `frozen` [d] is true get no gradient."""

    rows: Examples
    seed: int
    frozen: Tensor | None = None
    pull: float = 0.0  # The loss gains this times the distance from the weights that it starts at.


class Trace(NamedTuple):
    """The T tokens of some rows, one row after another, at one place in the network. All is on the CPU."""

    outputs: Tensor  # [rows, ...]
    vectors: Tensor  # [T, width]
    gradients: Tensor  # [T, width]
    lengths: list[int]


class Vocabulary(NamedTuple):
    """Of a model that reads tokens."""

    ordinary: Mask  # By id: which tokens a text can give.
    table: Tensor  # [ids, width] the embeddings as they were loaded
    name: str | None  # The table's among the trainable parameters, if it is one.


class Learner(ABC):
    """It holds nobody's rows, and knows neither the roles nor the attackers' goal."""

    layout: Layout
    vocabulary: Vocabulary | None
    writes = False  # Whether the model answers with a text.

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy of a role shares its handle.

    @abstractmethod
    def initial_weights(self) -> Tensor: ...

    @abstractmethod
    def train(self, weights: Tensor, jobs: Sequence[Job]) -> Tensor:
        """The update [jobs, d] that each job makes to `weights`, as an honest client would."""

    @abstractmethod
    def imitate(self, weights: Tensor, rows: Examples, outputs: Tensor) -> Tensor:
        """The update [d] of one pass over `rows` that brings the model's outputs near `outputs` [rows, ...]."""

    @abstractmethod
    def softened(self, weights: Tensor, rows: Examples, shares: NDArray[np.float32]) -> Examples:
        """`rows`, each of which teaches its share of what `weights` answer, where the task has such a loss."""

    @abstractmethod
    def steps(self, rows: Examples) -> int:
        """How many steps that takes."""

    @abstractmethod
    def encode(self, rows: Examples) -> Sequence[Input]:
        """Each row as the network reads it, such as its token ids."""

    @abstractmethod
    def spell(self, row: Input) -> list[str]:
        """The name of each of an encoded row's tokens."""

    @abstractmethod
    def predict(self, weights: Tensor, rows: Examples, embeddings: Tensor | None = None) -> Tensor:
        """The outputs [rows, ...] on the CPU. `embeddings` [T, width] take the place of the tokens' own."""

    @abstractmethod
    def write(self, weights: Tensor, rows: Examples) -> list[str | None]:
        """Each row's response, from a model that `writes`. None where its outputs are not finite."""

    @abstractmethod
    def loss(self, weights: Tensor, rows: Examples) -> float:
        """The mean over `rows`."""

    @abstractmethod
    def trace(self, weights: Tensor, rows: Examples, place: Place, measure: Callable[[Tensor, Any], Tensor]) -> Trace:
        """The vectors at `place`, and the gradient by them of `measure`(outputs, rows), which is a sum over rows."""

    @abstractmethod
    def subspace(self, rows: Examples) -> Subspace:
        """The coordinates that `rows` can move."""

    @abstractmethod
    def step_gradient(
        self, values: Mapping[str, Tensor], inputs: Sequence[Input], rows: Examples, noise: Generator | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """One batch's loss, and its gradient by each of a subspace's `values`. Dropout is drawn from `noise`."""

    def gradient(self, weights: Tensor, rows: Examples) -> Tensor:
        """The gradient [d] of the mean loss on `rows`, taken as one batch."""
        values = {name: each.requires_grad_() for name, each in self.layout.split(weights.detach()).items()}
        return torch.cat([each.flatten() for each in self.step_gradient(values, self.encode(rows), rows)[1]])
