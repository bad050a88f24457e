"""Many small clients in one pass: their weights are the rows of a matrix, and each step is one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grmp.core.examples import Examples
from grmp.core.layout import Layout
from grmp.core.learner import Job
from grmp.core.randomness import numpy_generator
from grmp.core.task import Model
from grmp.models.functional import Functional
from grmp.training.recipe import Recipe


def can_stack(model: Model[Any], recipe: Recipe, jobs: Sequence[Job]) -> bool:
    """It needs plain training, and batches of one size in each step."""
    if not (isinstance(model.network, Functional) and model.network.stacks and recipe.fast and not recipe.bf16):
        return False
    sizes = {min(len(job.rows), recipe.batch_size) if recipe.steps else len(job.rows) for job in jobs}
    return len(sizes) == 1 and all(job.frozen is None and not job.pull for job in jobs)


@torch.enable_grad()
def train_stacked(
    model: Model[Any], recipe: Recipe, layout: Layout, weights: Tensor, jobs: Sequence[Job], rate: float
) -> Tensor:
    """The updates [jobs, d]."""
    network = model.network
    assert isinstance(network, Functional)
    current = weights.repeat(len(jobs), 1)
    optimiser = recipe.optimiser([current], clipping=False)
    noises = [numpy_generator(job.seed, "dropout") for job in jobs] if network.dropout else []
    for batches in zip(*(recipe.batches(len(job.rows), job.seed) for job in jobs), strict=True):
        rows = Examples.join([job.rows.take(batch) for job, batch in zip(jobs, batches, strict=True)])
        inputs = network.upload(np.asarray(model.encode(rows))).unflatten(0, (len(jobs), -1))
        values = {name: each.requires_grad_() for name, each in layout.split(current).items()}
        loss = len(jobs) * model.loss(network.stacked(values, inputs, noises).flatten(0, 1), rows)
        gradient = torch.cat([each.flatten(1) for each in torch.autograd.grad(loss, list(values.values()))], dim=1)
        if recipe.weight_decay:
            gradient.add_(current, alpha=recipe.weight_decay)
        if recipe.proximal:
            gradient.add_(current - weights, alpha=recipe.proximal)
        if recipe.clip_norm:
            gradient /= (gradient.norm(dim=1, keepdim=True) / recipe.clip_norm).clamp(min=1)
        optimiser.step([gradient], rate)
    return current.sub_(weights)
