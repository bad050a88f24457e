"""A fresh Adam without weight decay, on torch's fused kernel."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from grmp.core import geometry
from grmp.core.layout import Layout

_SETTINGS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_SETTINGS |= {"amsgrad": False, "maximize": False, "fused": True}


class Adam:
    """For `values`, which are the views of `weights` by `layout`. Gradients are clipped to `clip_norm`."""

    def __init__(self, layout: Layout, weights: Tensor, values: Mapping[str, Tensor], clip_norm: float | None) -> None:
        self._parameters, self._clip_norm = list(values.values()), clip_norm
        self._means, self._squares = (list(layout.split(torch.zeros_like(weights)).values()) for _ in range(2))
        self._steps = list(weights.new_zeros(len(values)))

    @torch.no_grad()
    def step(self, gradients: list[Tensor], rate: float) -> None:
        # The kernel divides by `excess` as it reads the gradients, which saves clipping a pass of its own.
        excess = (geometry.total_norm(gradients) / self._clip_norm).clamp(min=1) if self._clip_norm else None
        moments = self._means, self._squares
        adam(self._parameters, gradients, *moments, [], self._steps, **_SETTINGS, lr=rate, grad_scale=excess)
