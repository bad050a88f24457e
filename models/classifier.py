"""A Hugging Face sequence classifier, run as a function of its trainable parameters."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Tokens = NDArray[
    np.int64
]  # One row's token ids. Those of a pair's second text are ~id, if the model has a type for it.
Tap = Callable[[Tensor], Tensor]  # Sees, and may replace, the last block's input [all rows' tokens, hidden].


def token_ids(tokens: Tokens) -> Tokens:
    """The ids alone, whichever text of a pair they belong to."""
    return np.maximum(tokens, ~tokens)


class Classifier:
    """Any architecture, through its stock forward.

    The module's own parameters are never written to: each call is given the values to use for the
    trainable ones, by name.
    """

    # The stock forward swaps values into the module and draws from torch's global generator.
    thread_safe = False

    # The embedding table of which a call may be given some rows only, with token ids renumbered to match.
    table: str | None = None

    def __init__(self, module: Any) -> None:
        self.module = module
        self.trainable: dict[str, nn.Parameter] = {
            name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad
        }
        self.initial: dict[str, Tensor] = dict(self.trainable)  # Where training starts.
        self.device: torch.device = module.device

    def __call__(
        self,
        values: Mapping[str, Tensor],
        rows: Sequence[Tokens],
        noise: np.random.Generator | None = None,
        tap: Tap | None = None,
    ) -> Tensor:
        """Logits [rows, classes]. Dropout is drawn from `noise`, and is off without it."""
        lengths = np.array([len(row) for row in rows])
        real = np.arange(lengths.max()) < lengths[:, None]
        if getattr(self.module.config, "summary_type", None) == "last":  # XLNet reads its last position.
            real = real[:, ::-1].copy()
        ids = np.full(real.shape, self.module.config.get_text_config().pad_token_id)
        ids[real] = np.concatenate(rows)
        inputs = {"input_ids": self.upload(token_ids(ids)), "attention_mask": self.upload(real.astype(np.int64))}
        if (ids < 0).any():
            inputs["token_type_ids"] = self.upload((ids < 0).astype(np.int64))
        self.module.train(noise is not None)
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []), ExitStack() as hooks:
            if noise is not None:
                torch.manual_seed(noise.integers(1 << 62))
            if tap is not None:
                hook = partial(_tap_real_tokens, tap, self.upload(real))
                hooks.enter_context(self._last_block().register_forward_pre_hook(hook))
            logits: Tensor = torch.func.functional_call(self.module, dict(values), (), inputs).logits
        return logits

    def _last_block(self) -> nn.Module:
        stacks = (each for each in self.module.modules() if isinstance(each, nn.ModuleList))
        return max(stacks, key=len)[-1]

    def upload(self, array: NDArray[Any]) -> Tensor:
        """`array` on the model's device, without waiting for the work queued there."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor


def _tap_real_tokens(tap: Tap, real: Tensor, block: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    hidden, *others = inputs
    if hidden.shape[:2] != real.shape:
        raise ValueError(
            f"its last block takes {list(hidden.shape)}, not a vector for each of {list(real.shape)} tokens"
        )
    return hidden.index_put((real,), tap(hidden[real])), *others
