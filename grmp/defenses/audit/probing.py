"""What a model does on the server's probe rows: its logits, and the tokens that it relies on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grmp.core.defense import ServerView
from grmp.core.examples import Examples
from grmp.core.learner import Learner
from grmp.errors import InputError


@dataclass(frozen=True)
class Behaviour:
    logits: Tensor  # [rows, classes]
    heat: Tensor  # [rows, longest] each row's token heat map, scaled to a maximum of 1 and padded with 0


def probe(trainer: Learner, weights: Tensor, rows: Examples) -> Behaviour:
    """LayerCAM for each row's true class c: heat_t = ReLU(sum_k ReLU(dy_c / dA_tk) A_tk).

    A is the last block's input, since only one token of its output reaches the classifier.
    """
    trace = trainer.trace(weights, rows, "last block", _true_logits)
    heat = (trace.gradients.relu() * trace.vectors).sum(dim=1).relu().float()
    maps = pad_sequence(list(heat.split(trace.lengths)), batch_first=True)
    return Behaviour(trace.outputs, maps / maps.amax(dim=1, keepdim=True).clamp(min=1e-30))


def _true_logits(logits: Tensor, rows: Examples) -> Tensor:
    return logits[torch.arange(len(rows)), torch.from_numpy(rows.labels)].sum()


def check_probing(server: ServerView) -> None:
    """Refuse, before any training, a network that keeps no vector for each token where `probe` looks."""
    try:
        probe(server.trainer, server.trainer.initial_weights(), server.rows.take(np.arange(1)))
    except (ValueError, RuntimeError, IndexError, AttributeError, TypeError) as error:
        raise InputError(
            f"The semantic audit cannot draw heat maps for this model: {error}. "
            "Use another model, or defense=structural_audit."
        ) from error


def contrast(server: ServerView, models: Sequence[tuple[int | None, Behaviour]], with_text: bool) -> dict[str, Any]:
    """For the records: each (client, model)'s heat map, on the row where the last two disagree most."""
    first, second = (behaviour.logits.softmax(dim=1) for _, behaviour in models[-2:])
    row = int((first - second).abs().sum(dim=1).nan_to_num(0).argmax())
    tokens = server.trainer.encode(server.rows)[row]
    return {
        "label": int(server.rows.labels[row]),
        "tokens": server.trainer.spell(tokens) if with_text else None,
        "models": [
            {
                "client": client,
                "predicted": int(behaviour.logits[row].argmax()),
                "heat": behaviour.heat[row, : len(tokens)].nan_to_num(0).double().round(decimals=2).tolist(),
            }
            for client, behaviour in models
        ],
    }
