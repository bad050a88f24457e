"""What grmp is timed against: a round as a plain Hugging Face loop, for a classifier or a causal model that writes.

Rows are tokenised beforehand, batches are padded to their longest row, and Adam is fused.
"""

import time
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grmp.core.examples import Examples
from grmp.models.classifier import token_ids
from grmp.runs.assembly import Assembly
from grmp.training.trainer import Trainer

EVALUATION_BATCH = 32


def plain_round(assembly: Assembly, weights: Tensor) -> float:
    """Seconds for every client's training from `weights`, FedAvg and evaluation."""
    clients, trainer = assembly.simulation.clients, assembly.simulation.trainer
    model, recipe, parameters = trainer.network.module, trainer.recipe, list(trainer.network.trainable.values())
    held_out = list(filter(len, (assembly.splits.test, assembly.splits.validation)))
    for rows in (*clients, *held_out):
        trainer.encode(rows)
    start, started = list(trainer.layout.split(weights).values()), time.perf_counter()
    total = list(map(torch.zeros_like, start))
    for client, rows in enumerate(clients):
        for parameter, initial in zip(parameters, start, strict=True):
            parameter.data.copy_(initial)
        optimiser = torch.optim.Adam(model.train().parameters(), lr=recipe.learning_rate, fused=True)
        for batch in recipe.batches(len(rows), client):
            optimiser.zero_grad()
            model(**_labelled(trainer, rows.take(batch))).loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, recipe.clip_norm or torch.inf)
            optimiser.step()
        for parameter, summed in zip(parameters, total, strict=True):
            summed += parameter.data
    with torch.no_grad():
        for parameter, summed in zip(parameters, total, strict=True):
            parameter.copy_(summed / len(clients))
        for rows in held_out:
            for batch in np.split(np.arange(len(rows)), range(EVALUATION_BATCH, len(rows), EVALUATION_BATCH)):
                _evaluate(assembly, model.eval(), rows.take(batch))
    return time.perf_counter() - started


def _labelled(trainer: Trainer, rows: Examples) -> dict[str, Tensor]:
    encoded, labels = trainer.encode(rows), torch.from_numpy(rows.labels)
    if trainer.writes:
        labels = pad_sequence([torch.from_numpy(np.where(row < 0, ~row, -100)) for row in encoded], True, -100)
    return _padded(trainer, list(map(token_ids, encoded)), "right") | {"labels": labels.to(trainer.device)}


def _padded(trainer: Trainer, rows: list[Any], side: str) -> dict[str, Tensor]:
    ids = pad_sequence(list(map(torch.from_numpy, rows)), True, -1, side).to(trainer.device)
    return {"input_ids": ids.clamp(min=0), "attention_mask": ids >= 0}


def _evaluate(assembly: Assembly, model: Any, rows: Examples) -> None:
    trainer = assembly.simulation.trainer
    model(**_labelled(trainer, rows)).loss.item()
    if trainer.writes:
        prompts, most = [row[row >= 0] for row in trainer.encode(rows)], vars(assembly.task)["response_tokens"]
        model.generate(**_padded(trainer, prompts, "left"), max_new_tokens=most, do_sample=False, pad_token_id=0)
