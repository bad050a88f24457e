"""A client's optimisers, which start afresh in each round. Their formulas are torch's."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from grmp.core import geometry

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}
_SGD: dict[str, Any] = {"dampening": 0.0, "nesterov": False, "maximize": False, "weight_decay": 0.0}


class Adam:
    """On the fused kernel. Gradients are clipped to `clip_norm`."""

    def __init__(self, parameters: Iterable[Tensor], clip_norm: float | None) -> None:
        self._parameters, self._clip_norm = list(parameters), clip_norm
        self._moments = [list(map(torch.zeros_like, self._parameters)) for _ in range(2)]
        self._steps = list(self._parameters[0].new_zeros(len(self._parameters)))

    @torch.no_grad()
    def step(self, gradients: list[Tensor], rate: float) -> None:
        # The kernel divides by the excess as it reads the gradients, which saves clipping a pass of its own.
        settings: dict[str, Any] = _ADAM | {
            "lr": rate,
            "weight_decay": 0.0,
            "grad_scale": _excess(gradients, self._clip_norm),
        }
        adam(self._parameters, gradients, self._moments[0], self._moments[1], [], self._steps, **settings)


class Sgd:
    """v = momentum v + g, and w -= rate v."""

    def __init__(self, parameters: Iterable[Tensor], clip_norm: float | None, momentum: float) -> None:
        self._parameters, self._clip_norm, self._momentum = list(parameters), clip_norm, momentum
        self._velocities: list[Tensor | None] = [None] * len(self._parameters)

    @torch.no_grad()
    def step(self, gradients: list[Tensor], rate: float) -> None:
        if (excess := _excess(gradients, self._clip_norm)) is not None:
            gradients = [each.div_(excess) for each in gradients]
        sgd(self._parameters, gradients, self._velocities, **_SGD, momentum=self._momentum, lr=rate)


def _excess(gradients: list[Tensor], clip_norm: float | None) -> Tensor | None:
    return (geometry.total_norm(gradients) / clip_norm).clamp(min=1) if clip_norm else None
