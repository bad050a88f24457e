"""Honest local training and prediction, as pure functions of a flat weight vector."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from grmp.data.rows import Indices, Rows
from grmp.errors import check_number
from grmp.models.classifier import Classifier, Tap, Tokens
from grmp.randomness import numpy_generator
from grmp.training.cache import Cache, digest, environment
from grmp.training.flat import Layout, Subspace
from grmp.training.tokenising import Tokeniser
from grmp.training.workers import Workers

_TOKENS_AT_ONCE = {"cpu": 2048, "cuda": 32768}


@dataclass(frozen=True)
class Recipe:
    """How a client trains: a fresh Adam each round, without weight decay."""

    epochs: int
    batch_size: int
    learning_rate: float
    clip_norm: float | None = 1.0
    proximal: float = 0.0  # FedProx's mu
    bf16: bool = False

    def __post_init__(self) -> None:
        check_number("training.epochs", self.epochs, 1, 100_000, whole=True)
        check_number("training.batch_size", self.batch_size, 1, 10**9, whole=True)
        check_number("training.learning_rate", self.learning_rate, 0, above=True)
        check_number("training.proximal", self.proximal, 0)
        if self.clip_norm is not None:
            check_number("training.clip_norm", self.clip_norm, 0, above=True)

    def steps(self, rows: int) -> int:
        return self.epochs * math.ceil(rows / self.batch_size)

    def batches(self, rows: int, seed: int) -> Iterator[Indices]:
        for epoch in range(self.epochs):
            order = numpy_generator(seed, "row order", epoch).permutation(rows)
            yield from np.split(order, range(self.batch_size, rows, self.batch_size))


@dataclass(frozen=True, eq=False)
class Job:
    """One local training. Coordinates where `frozen` [d] is true get no gradient."""

    rows: Rows
    seed: int
    frozen: Tensor | None = None


class Trainer:
    """Clients are data: this one object trains them all, up to `parallel` at a time on a CPU."""

    def __init__(
        self,
        classifier: Classifier,
        tokeniser: Tokeniser,
        recipe: Recipe,
        *,
        parallel: int = 1,
        cache: Cache | None = None,
    ) -> None:
        self.classifier, self.tokeniser, self.recipe, self._cache = classifier, tokeniser, recipe, cache
        self.device = classifier.device
        self.layout = Layout({name: each.shape for name, each in classifier.trainable.items()})
        self.workers = Workers(parallel if classifier.thread_safe and self.device.type == "cpu" else 1)
        self.on_step: Callable[[], object] = lambda: None  # For a progress bar.

    def unacquainted(self) -> "Trainer":
        """For an attack or a defense: it trains as this one does, but knows no text and no cached update."""
        return Trainer(self.classifier, self.tokeniser.unacquainted(), self.recipe, parallel=self.workers.count)

    def initial_weights(self) -> Tensor:
        return torch.cat([each.detach().flatten() for each in self.classifier.initial.values()])

    def subspace(self, rows: Rows) -> Subspace:
        return Subspace(self.layout, self.classifier.table, self.tokeniser(rows.texts))

    def forward(
        self,
        values: Mapping[str, Tensor],
        rows: Sequence[Tokens],
        noise: np.random.Generator | None = None,
        tap: Tap | None = None,
    ) -> Tensor:
        """Logits [rows, classes] in float32, computed in the recipe's precision."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.bf16):
            return self.classifier(values, rows, noise, tap).float()

    def logits(self, weights: Tensor, rows: Rows) -> Tensor:
        """The logits [rows, classes] of the model `weights` [d], on the CPU."""
        values, tokens = self.layout.split(weights), self.tokeniser(rows.texts)
        batches = self.batches_by_length(tokens)

        @torch.no_grad()
        def predict(batch: Indices) -> Tensor:
            return self.forward(values, [tokens[index] for index in batch])

        return torch.cat(self.workers.map(predict, batches)).cpu()[np.concatenate(batches).argsort()]

    def batches_by_length(self, tokens: Sequence[Tokens]) -> list[Indices]:
        """Batches for prediction: rows of like length, and as many tokens as suit the device."""
        lengths = np.array([len(row) for row in tokens])
        order = lengths.argsort(kind="stable")
        batch_of = lengths[order].cumsum() // _TOKENS_AT_ONCE[self.device.type]
        return np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)

    def train(self, weights: Tensor, jobs: Sequence[Job]) -> Tensor:
        """The update [jobs, d] that each job makes to `weights` [d]."""
        updates = weights.new_empty(len(jobs), len(weights))
        self.tokeniser([text for job in jobs for text in job.rows.texts])  # Here: tokenizers are not thread-safe.
        start = f"{self._identity}{digest(weights)}" if self._cache else ""

        def run(index: int) -> None:
            job = jobs[index]
            subspace = self.subspace(job.rows)
            cache = self._cache if job.frozen is None else None
            key = self._key(start, job) if cache else ""
            update = cache.get(key) if cache else None
            if update is None:
                update = self._descend(weights, subspace, job)
                if cache:
                    cache.put(key, update)
            subspace.scatter(update.to(self.device), updates[index])

        # Longest first, so that the workers finish together.
        self.workers.map(run, sorted(range(len(jobs)), key=lambda index: -len(jobs[index].rows)))
        return updates

    @torch.enable_grad()
    def _descend(self, weights: Tensor, subspace: Subspace, job: Job) -> Tensor:
        recipe, current = self.recipe, subspace.gather(weights)
        values = {name: view.requires_grad_() for name, view in subspace.split(current).items()}
        parameters = list(values.values())
        anchors = list(subspace.split(current.clone()).values()) if recipe.proximal else []
        masks = [] if job.frozen is None else list(subspace.split(subspace.gather(~job.frozen)).values())
        means, squares = (list(subspace.split(torch.zeros_like(current)).values()) for _ in range(2))
        steps = list(current.new_zeros(len(parameters)))
        noise = numpy_generator(job.seed, "dropout")

        for batch in recipe.batches(len(job.rows), job.seed):
            self.workers.stop_if_abandoned()
            logits = self.forward(values, [subspace.rows[index] for index in batch], noise)
            loss = functional.cross_entropy(logits, self.classifier.upload(job.rows.labels[batch]))
            gradients = gradients_of(loss, parameters)
            with torch.no_grad():
                for gradient, parameter, anchor in zip(gradients, parameters, anchors, strict=False):
                    gradient.add_(parameter - anchor, alpha=recipe.proximal)
                for gradient, mask in zip(gradients, masks, strict=False):
                    gradient.mul_(mask)
                # Adam divides by `excess` as it reads the gradients, which saves clipping a pass of its own.
                excess = (total_norm(gradients) / recipe.clip_norm).clamp(min=1) if recipe.clip_norm else None
                adam(
                    *(parameters, gradients, means, squares, [], steps),
                    **_ADAM,
                    lr=recipe.learning_rate,
                    grad_scale=excess,
                )
            del gradients
            self.on_step()
        del means, squares
        return current.sub_(subspace.gather(weights))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model as it was loaded, frozen weights and buffers included."""
        state = self.classifier.module.state_dict()
        return xxhash.xxh3_128_hexdigest(json.dumps({name: digest(each) for name, each in state.items()}).encode())

    @cached_property
    def _identity(self) -> str:
        """What all updates depend on, besides the weights and the job."""
        module = self.classifier.module
        return json.dumps(
            [
                environment(self.device),
                self.workers.threads_each,
                type(self.classifier).__name__,
                asdict(self.recipe),
                self.fingerprint,
                {key: value for key, value in module.config.to_dict().items() if key != "_name_or_path"},
                {name: each.scaling for name, each in module.named_modules() if hasattr(each, "lora_A")},
                self.layout.shapes,
            ],
            default=str,
        )

    def _key(self, start: str, job: Job) -> str:
        tokens = self.tokeniser(job.rows.texts)
        key = xxhash.xxh3_128(f"{start}/{job.seed}/{len(tokens)}".encode())
        for array in (np.array([len(row) for row in tokens]), np.concatenate(tokens), job.rows.labels):
            key.update(array.tobytes())
        return key.hexdigest()


def gradients_of(loss: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    """Contiguous gradients, zero for a parameter that the loss does not depend on."""
    return [each.contiguous() for each in torch.autograd.grad(loss, parameters, materialize_grads=True)]


def total_norm(tensors: Sequence[Tensor]) -> Tensor:
    """The length of all the tensors as one vector, left on their device."""
    return torch.stack([each.view(-1).dot(each.view(-1)) for each in tensors]).sum().sqrt()


_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}
