"""A linear layer on the fastest matrix products that the processor has."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

ROW_MULTIPLE = 32  # oneDNN compiles a kernel for each shape, so callers round their row counts up to this.
_FEWEST_ROWS = 128  # With fewer, calling oneDNN costs more than it saves.


def linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`functional.linear` of `inputs` [rows, features]."""
    plain_float = inputs.is_cpu and inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if plain_float and len(inputs) >= _FEWEST_ROWS and prefers_onednn():
        result: Tensor = _OneDnnLinear.apply(inputs, weight, bias)  # type: ignore[no-untyped-call]
        return result
    return functional.linear(inputs, weight, bias)


@cache
def prefers_onednn() -> bool:
    """torch multiplies with MKL, which leaves the 512-bit units of AMD's processors unused."""
    processor = torch.cpu.get_capabilities()
    wide_amd = bool(processor.get("avx512_f")) and "AMD" in str(processor.get("cpu_name"))
    return wide_amd and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right.T + bias, through the operator that torch.compile emits. The public ways to oneDNN copy."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
    return result


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        of_inputs, of_weight, of_bias = context.needs_input_grad
        # The left operand is copied to transpose it, so it is to be the narrower one.
        narrow, wide = (gradient, inputs) if len(weight) <= weight.shape[1] else (inputs, gradient)
        outer = product(narrow.T, wide.contiguous().T) if of_weight else None
        return (
            product(gradient, weight.T) if of_inputs else None,
            outer if outer is None or narrow is gradient else outer.T,
            gradient.sum(0) if of_bias else None,
        )
