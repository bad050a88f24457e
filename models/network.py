"""Any torch module, run as a function of its trainable parameters."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

Input = NDArray[Any]  # One row, as a network reads it.
Place = Literal["embeddings", "last block"]  # The tokens' own embeddings, or what enters the last block.


class Tap(NamedTuple):
    """Sees, and may replace, the vectors [all rows' tokens, width] at one place."""

    place: Place
    change: Callable[[Tensor], Tensor]


class Network:
    """The module's own parameters are never written to: each call is given the trainable ones' values, by name."""

    # A module's own forward has the values swapped in, and draws from torch's global generator.
    thread_safe = False

    # The embedding table of which a call may be given some entries only, with its inputs renumbered to match.
    table: str | None = None

    def __init__(self, module: Any) -> None:
        self.module = module
        self.trainable: dict[str, nn.Parameter] = {
            name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad
        }
        self.initial: dict[str, Tensor] = dict(self.trainable)  # Where training starts.
        self.device: torch.device = next(module.parameters()).device

    def __call__(
        self,
        values: Mapping[str, Tensor],
        rows: Sequence[Input],
        noise: Generator | None = None,
        tap: Tap | None = None,
    ) -> Tensor:
        """The outputs [rows, ...]. Dropout is drawn from `noise`, and is off without it."""
        if tap is not None:
            raise ValueError("its inputs are not tokens")
        outputs: Tensor = self.call_module(values, noise, self.upload(np.stack(rows)))
        return outputs

    def call_module(self, values: Mapping[str, Tensor], noise: Generator | None, *inputs: Tensor, **named: Any) -> Any:
        self.module.train(noise is not None)
        # Copies of the buffers, or a batch norm would carry one client's statistics to the next.
        state = {name: each.clone() for name, each in self.module.named_buffers()} | dict(values)
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            if noise is not None:
                torch.manual_seed(noise.integers(1 << 62))
            return torch.func.functional_call(self.module, state, inputs, named)

    def narrowed(self, rows: Sequence[Input]) -> tuple[Tensor, Sequence[Input]]:
        """The entries of `table` that `rows` use, and the rows renumbered for a table of those alone."""
        return torch.empty(0, dtype=torch.int64), rows

    def upload(self, array: NDArray[Any]) -> Tensor:
        """`array` on the model's device, without waiting for the work queued there."""
        tensor = torch.from_numpy(array)
        return (
            tensor.pin_memory().to(self.device, non_blocking=True)
            if self.device.type == "cuda"
            else tensor.to(self.device)
        )

    @property
    def definition(self) -> object:
        """All but its weights that decides what it computes, or None if that cannot be told."""
        return None
