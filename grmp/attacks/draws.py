"""Model-sized random numbers, drawn on the model's device."""

from collections.abc import Callable

from torch import Tensor

from grmp.core.attack import AttackView
from grmp.core.randomness import torch_generator


def draw(view: AttackView, purpose: str, fill: Callable[..., Tensor]) -> Tensor:
    """[f, d], each attacker's row from a generator of its own. `fill` is such as `Tensor.normal_`."""
    rows = view.broadcast.new_empty(len(view.ids), len(view.broadcast))
    for row, client in zip(rows, view.ids, strict=True):
        fill(row, generator=torch_generator(view.seed, purpose, view.round, client, device=row.device))
    return rows
