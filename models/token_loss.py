"""The loss of a language model's output layer, which is most of a small model's work."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from grmp.models.products import ROW_MULTIPLE, prefers_onednn, product


def token_losses(hidden: Tensor, weight: Tensor, wanted: Tensor) -> Tensor:
    """The cross-entropy [T] of the logits `hidden` [T, width] @ `weight`.T for the `wanted` ids [T]."""
    if not _plain_float(hidden):
        return functional.cross_entropy(functional.linear(hidden, weight).float(), wanted, reduction="none")
    filling = -len(hidden) % ROW_MULTIPLE
    losses: Tensor = _TokenLosses.apply(  # type: ignore[no-untyped-call]
        functional.pad(hidden, (0, 0, 0, filling)), weight, functional.pad(wanted, (0, filling))
    )
    return losses[: len(hidden)]


def logits_of(hidden: Tensor, weight: Tensor) -> Tensor:
    """[T, ids], without a gradient."""
    if not _plain_float(hidden):
        return functional.linear(hidden, weight)
    return _product(functional.pad(hidden, (0, 0, 0, -len(hidden) % ROW_MULTIPLE)), weight)[: len(hidden)]


def _plain_float(hidden: Tensor) -> bool:
    return hidden.is_cpu and not torch.is_autocast_enabled("cpu")


def _product(left: Tensor, right: Tensor) -> Tensor:
    return product(left, right) if prefers_onednn() else left @ right.T


class _TokenLosses(torch.autograd.Function):
    """One array [T, ids] is the logits, their softmax and their gradient in turn. Autograd would make four."""

    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, wanted: Tensor) -> Tensor:
        logits, own = _product(hidden, weight), (torch.arange(len(wanted)), wanted)
        right = logits[own]
        top = logits.amax(dim=1)
        chances = torch.softmax(logits, dim=1, out=logits)
        losses = top - right - chances.amax(dim=1).log()  # The wanted token's own chance may underflow.
        chances[own] -= 1
        context.save_for_backward(hidden, weight, chances)
        return losses

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, errors = context.saved_tensors
        of_weight = _product((hidden * gradient[:, None]).T, errors.T).T if context.needs_input_grad[1] else None
        return _product(errors, weight.T) * gradient[:, None], of_weight, None
