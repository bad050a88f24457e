"""A Hugging Face sequence classifier of any architecture, through its stock forward."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from grmp.models.network import Network, Place, Tap

# One row's token ids. Those of a pair's second text are ~id, if the model has a type for it.
Tokens = NDArray[np.int64]


def token_ids(tokens: Tokens) -> Tokens:
    """The ids alone, whichever text of a pair they belong to."""
    return np.maximum(tokens, ~tokens)


class Classifier(Network):
    def __call__(
        self,
        values: Mapping[str, Tensor],
        rows: Sequence[Tokens],
        noise: Generator | None = None,
        tap: Tap | None = None,
    ) -> Tensor:
        lengths = np.array([len(row) for row in rows])
        real = np.arange(lengths.max()) < lengths[:, None]
        if getattr(self.module.config, "summary_type", None) == "last":  # XLNet reads its last position.
            real = real[:, ::-1].copy()
        ids = np.full(real.shape, self.module.config.get_text_config().pad_token_id)
        ids[real] = np.concatenate(rows)
        inputs = {"input_ids": self.upload(token_ids(ids)), "attention_mask": self.upload(real.astype(np.int64))}
        if (ids < 0).any():
            inputs["token_type_ids"] = self.upload((ids < 0).astype(np.int64))
        with ExitStack() as hooks:
            if tap is not None:
                hooks.enter_context(self._hook(tap.place, partial(_tap_real_tokens, tap, self.upload(real))))
            logits: Tensor = self.call_module(values, noise, **inputs).logits
        return logits

    def _hook(self, place: Place, change: Callable[[Tensor], Tensor]) -> Any:
        if place == "embeddings":
            return self.module.get_input_embeddings().register_forward_hook(lambda _, ids, vectors: change(vectors))
        block = max((each for each in self.module.modules() if isinstance(each, nn.ModuleList)), key=len)[-1]
        return block.register_forward_pre_hook(lambda _, inputs: (change(inputs[0]), *inputs[1:]))

    def narrowed(self, rows: Sequence[Tokens]) -> tuple[Tensor, Sequence[Tokens]]:
        if self.table is None:
            return super().narrowed(rows)
        present = np.zeros(len(self.trainable[self.table]), dtype=bool)
        present[token_ids(np.concatenate(rows))] = True
        numbers = present.cumsum() - 1
        numbers = np.concatenate([numbers, ~numbers[::-1]])  # So that numbers[~id] is ~numbers[id].
        return torch.from_numpy(np.flatnonzero(present)), [numbers[row] for row in rows]

    @property
    def definition(self) -> object:
        config = {key: value for key, value in self.module.config.to_dict().items() if key != "_name_or_path"}
        scales = {name: each.scaling for name, each in self.module.named_modules() if hasattr(each, "lora_A")}
        return type(self).__name__, config, scales


def _tap_real_tokens(tap: Tap, real: Tensor, hidden: Tensor) -> Tensor:
    if hidden.shape[:2] != real.shape:
        raise ValueError(
            f"its {tap.place} has {list(hidden.shape)}, not a vector for each of {list(real.shape)} tokens"
        )
    return hidden.index_put((real,), tap.change(hidden[real]))
