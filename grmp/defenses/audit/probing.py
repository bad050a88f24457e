"""What a model does on the server's probe rows: its logits, and the tokens that it relies on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grmp.data.rows import Indices, Rows
from grmp.errors import InputError
from grmp.models.classifier import token_ids
from grmp.training.trainer import Trainer


@dataclass(frozen=True)
class Behaviour:
    logits: Tensor  # [rows, classes]
    heat: Tensor  # [rows, longest] each row's token heat map, scaled to a maximum of 1 and padded with 0


def probe(trainer: Trainer, weights: Tensor, rows: Rows) -> Behaviour:
    """LayerCAM for each row's true class c: heat_t = ReLU(sum_k ReLU(dy_c / dA_tk) A_tk).

    A is the last block's input, since only one token of its output reaches the classifier.
    """
    values, tokens = trainer.layout.split(weights), trainer.tokeniser(rows.texts)

    @torch.enable_grad()
    def look(batch: Indices) -> tuple[Tensor, Tensor]:
        seen: list[Tensor] = []

        def tap(hidden: Tensor) -> Tensor:
            seen.append(hidden.detach().requires_grad_())
            return seen[-1]

        logits = trainer.forward(values, [tokens[index] for index in batch], tap=tap)
        labels = trainer.classifier.upload(rows.labels[batch])
        (gradient,) = torch.autograd.grad(
            logits.gather(1, labels[:, None]).sum(), seen[-1]
        )  # A shared block runs many times.
        return logits.detach(), (gradient.relu() * seen[-1].detach()).sum(dim=1).relu().float()

    batches = trainer.batches_by_length(tokens)
    order = np.concatenate(batches)
    logits, heat = (torch.cat(parts).cpu() for parts in zip(*trainer.workers.map(look, batches), strict=True))
    maps = pad_sequence(list(heat.split([len(tokens[index]) for index in order])), batch_first=True)
    maps /= maps.amax(dim=1, keepdim=True).clamp(min=1e-30)
    return Behaviour(logits[order.argsort()], maps[order.argsort()])


def check_probing(trainer: Trainer, rows: Rows) -> None:
    """Refuse, before any training, an architecture that keeps no vector for each token where `probe` looks."""
    try:
        probe(trainer, trainer.initial_weights(), rows.take(np.arange(1)))
    except (ValueError, RuntimeError, IndexError, AttributeError, TypeError) as error:
        raise InputError(
            f"The semantic audit cannot draw heat maps for a {type(trainer.classifier.module).__name__}: {error}. "
            "Use another model, or defense=structural_audit."
        ) from error


def contrast(
    trainer: Trainer, rows: Rows, models: Sequence[tuple[int | None, Behaviour]], with_text: bool
) -> dict[str, Any]:
    """For the records: each (client, model)'s heat map, on the row where the last two disagree most."""
    first, second = (behaviour.logits.softmax(dim=1) for _, behaviour in models[-2:])
    row = int((first - second).abs().sum(dim=1).nan_to_num(0).argmax())
    (tokens,) = trainer.tokeniser([rows.texts[row]])
    return {
        "label": int(rows.labels[row]),
        "tokens": trainer.tokeniser.tokenizer.convert_ids_to_tokens(token_ids(tokens).tolist()) if with_text else None,
        "models": [
            {
                "client": client,
                "predicted": int(behaviour.logits[row].argmax()),
                "heat": behaviour.heat[row, : len(tokens)].nan_to_num(0).double().round(decimals=2).tolist(),
            }
            for client, behaviour in models
        ],
    }
