"""How a client trains: its batches, and its optimiser."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from grmp.data.rows import Indices
from grmp.errors import check_number
from grmp.randomness import numpy_generator
from grmp.training.flat import Subspace


@dataclass(frozen=True)
class Recipe:
    """How a client trains: a fresh Adam each round, without weight decay."""

    epochs: int
    batch_size: int
    learning_rate: float
    clip_norm: float | None = 1.0
    proximal: float = 0.0  # FedProx's mu
    bf16: bool = False

    def __post_init__(self) -> None:
        check_number("training.epochs", self.epochs, 1, whole=True)
        check_number("training.batch_size", self.batch_size, 1, whole=True)
        check_number("training.learning_rate", self.learning_rate, 0, above=True)
        check_number("training.proximal", self.proximal, 0)
        if self.clip_norm is not None:
            check_number("training.clip_norm", self.clip_norm, 0, above=True)

    def steps(self, rows: int) -> int:
        return self.epochs * math.ceil(rows / self.batch_size)

    def batches(self, rows: int, seed: int) -> Iterator[Indices]:
        for epoch in range(self.epochs):
            order = numpy_generator(seed, "row order", epoch).permutation(rows)
            yield from np.split(order, range(self.batch_size, rows, self.batch_size))


class Descent:
    """One job's Adam, from `weights` [d]. Coordinates where `frozen` [d] is true get no gradient."""

    def __init__(self, recipe: Recipe, subspace: Subspace, weights: Tensor, frozen: Tensor | None) -> None:
        self._recipe, self._subspace, self._weights = recipe, subspace, weights
        self._current = current = subspace.gather(weights)
        self.values = {name: view.requires_grad_() for name, view in subspace.split(current).items()}
        self._anchors = list(subspace.split(current.clone()).values()) if recipe.proximal else []
        self._masks = [] if frozen is None else list(subspace.split(subspace.gather(~frozen)).values())
        self._moments = [list(subspace.split(torch.zeros_like(current)).values()) for _ in range(2)]
        self._steps = list(current.new_zeros(len(self.values)))

    def step(self, logits: Tensor, labels: Tensor) -> None:
        """Lower the loss of `logits`, which were computed from `values`."""
        recipe, parameters, (means, squares) = self._recipe, list(self.values.values()), self._moments
        gradients = gradients_of(functional.cross_entropy(logits, labels), parameters)
        with torch.no_grad():
            for gradient, parameter, anchor in zip(gradients, parameters, self._anchors, strict=False):
                gradient.add_(parameter - anchor, alpha=recipe.proximal)
            for gradient, mask in zip(gradients, self._masks, strict=False):
                gradient.mul_(mask)
            # Adam divides by `excess` as it reads the gradients, which saves clipping a pass of its own.
            excess = (total_norm(gradients) / recipe.clip_norm).clamp(min=1) if recipe.clip_norm else None
            state = parameters, gradients, means, squares, [], self._steps
            adam(*state, **_ADAM, lr=recipe.learning_rate, grad_scale=excess)

    def finish(self) -> Tensor:
        """The update, in the subspace's coordinates."""
        self._moments.clear()
        return self._current.sub_(self._subspace.gather(self._weights))


def gradients_of(loss: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    """Contiguous gradients, zero for a parameter that the loss does not depend on."""
    return [each.contiguous() for each in torch.autograd.grad(loss, parameters, materialize_grads=True)]


def total_norm(tensors: Sequence[Tensor]) -> Tensor:
    """The length of all the tensors as one vector, left on their device."""
    if tensors[0].is_cuda:  # A few kernels for them all. On a CPU, dot products are faster.
        return torch.nn.utils.get_total_norm(tensors)
    return torch.stack([each.view(-1).dot(each.view(-1)) for each in tensors]).sum().sqrt()


_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}
