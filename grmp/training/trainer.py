"""Honest local training and prediction, as pure functions of a flat weight vector."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
import xxhash
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from grmp.core import geometry
from grmp.core.examples import Encoded, Examples, Indices
from grmp.core.geometry import digest
from grmp.core.layout import Layout, Subspace
from grmp.core.learner import Job, Learner, Trace
from grmp.core.randomness import numpy_generator
from grmp.core.task import Model
from grmp.models.network import Input, Place, Tap
from grmp.training.optimisers import Adam
from grmp.training.recipe import Recipe
from grmp.training.stacking import can_stack, train_stacked
from grmp.training.workers import Workers

_CPU_LENGTH, _GPU_LENGTH = 2048, 32768  # Of all the rows in one batch of predictions.
_PACE, _MOST_PACE = 5.0, 2.0  # Of imitation, in clients' learning rates.
_WRITING_FACTOR = 4  # A step of writing reads one token of each row.


class Trainer(Learner):
    """Clients are data: this one object trains them all, up to `parallel` at a time on a CPU."""

    def __init__(self, model: Model[Any], recipe: Recipe, parallel: int = 1) -> None:
        self.model, self.recipe, self.network, self.device = model, recipe, model.network, model.network.device
        self.layout = Layout({name: each.shape for name, each in self.network.trainable.items()})
        self.vocabulary, self.writes = model.vocabulary, model.writes
        self.round_now: Callable[[], int] = lambda: 1  # For the learning rate's schedule.
        self.workers = Workers(parallel if self.network.thread_safe and self.device.type == "cpu" else 1)
        self.on_step: Callable[[], object] = lambda: None  # For a progress bar.

    def unacquainted(self) -> "Trainer":
        """For an attack or a defense: it trains as this one does, but knows no row and no cached update."""
        return Trainer(self.model.unacquainted(), self.recipe, self.workers.count)

    def initial_weights(self) -> Tensor:
        return torch.cat([each.detach().flatten() for each in self.network.initial.values()])

    def steps(self, rows: Examples) -> int:
        return self.recipe.steps_on(len(rows))

    def encode(self, rows: Examples) -> Sequence[Input]:
        return rows.inputs if isinstance(rows, Encoded) else self.model.encode(rows)

    def spell(self, row: Input) -> list[str]:
        return self.model.spell(row)

    def subspace(self, rows: Examples) -> Subspace:
        if self.recipe.weight_decay:  # It moves the entries that no row uses, too.
            return Subspace(self.layout, None, torch.empty(0, dtype=torch.int64), self.encode(rows))
        return Subspace(self.layout, self.network.table, *self.network.narrowed(self.encode(rows)))

    def forward(
        self,
        values: Mapping[str, Tensor],
        rows: Sequence[Input],
        noise: Generator | None = None,
        tap: Tap | None = None,
    ) -> Tensor:
        """The outputs in float32, computed in the recipe's precision."""
        self.workers.stop_if_abandoned()
        self.on_step()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.bf16):
            return self.network(values, rows, noise, tap).float()

    def predict(self, weights: Tensor, rows: Examples, embeddings: Tensor | None = None) -> Tensor:
        values, inputs = self.layout.split(weights), self.encode(rows)
        given = () if embeddings is None else embeddings.split([len(row) for row in inputs])

        @torch.no_grad()
        def look(batch: Indices) -> Tensor:
            tap = Tap("embeddings", lambda own: torch.cat([given[at] for at in batch]).to(own)) if given else None
            return self.forward(values, [inputs[at] for at in batch], tap=tap)

        batches = self._by_length(inputs)
        return torch.cat(self.workers.map(look, batches)).cpu()[np.concatenate(batches).argsort()]

    def write(self, weights: Tensor, rows: Examples) -> list[str | None]:
        values = self.layout.split(weights)

        @torch.no_grad()
        def answer(batch: Indices) -> list[str | None]:
            self.on_step()
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.bf16):
                return self.model.write(values, rows.take(batch))

        batches = self._by_length(self.encode(rows), _WRITING_FACTOR)
        written = [text for texts in self.workers.map(answer, batches) for text in texts]
        return [written[at] for at in np.concatenate(batches).argsort()]

    def loss(self, weights: Tensor, rows: Examples) -> float:
        return float(self.model.loss(self.predict(weights, rows).to(self.device), rows))

    def softened(self, weights: Tensor, rows: Examples, shares: NDArray[np.float32]) -> Examples:
        return self.model.softened(rows, partial(self.predict, weights), shares)

    def trace(self, weights: Tensor, rows: Examples, place: Place, measure: Callable[[Tensor, Any], Tensor]) -> Trace:
        values, inputs = self.layout.split(weights), self.encode(rows)

        @torch.enable_grad()
        def look(batch: Indices) -> tuple[Tensor, ...]:
            seen: list[Tensor] = []  # A shared block runs many times.

            def keep(vectors: Tensor) -> Tensor:
                seen.append(vectors.detach().requires_grad_())
                return seen[-1]

            outputs = self.forward(values, [inputs[at] for at in batch], tap=Tap(place, keep))
            return (
                outputs.detach(),
                seen[-1].detach(),
                *torch.autograd.grad(measure(outputs, rows.take(batch)), seen[-1]),
            )

        batches, lengths = self._by_length(inputs), np.array([len(row) for row in inputs])
        order = np.concatenate(batches)
        outputs, *of_tokens = (torch.cat(each).cpu() for each in zip(*self.workers.map(look, batches), strict=True))
        vectors, gradients = (each[order.repeat(lengths[order]).argsort(kind="stable")] for each in of_tokens)
        return Trace(outputs[order.argsort()], vectors, gradients, lengths.tolist())

    def _by_length(self, inputs: Sequence[Input], factor: int = 1) -> list[Indices]:
        """Batches for prediction: rows of like length, and as many as suit the device."""
        lengths = np.array([len(row) for row in inputs])
        order = lengths.argsort(kind="stable")
        batch_of = lengths[order].cumsum() // factor // (_CPU_LENGTH if self.device.type == "cpu" else _GPU_LENGTH)
        return np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)

    @torch.enable_grad()
    def step_gradient(
        self, values: Mapping[str, Tensor], inputs: Sequence[Input], rows: Examples, noise: Generator | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        loss = self.model.loss(self.forward(values, inputs, noise), rows)
        return loss.detach(), _gradients(loss, values)

    def train(self, weights: Tensor, jobs: Sequence[Job]) -> Tensor:
        if can_stack(self.model, self.recipe, jobs):
            return train_stacked(self.model, self.recipe, self.layout, weights, jobs, self.rate)
        return self._each(weights, jobs, partial(self._descend, weights))

    def imitate(self, weights: Tensor, rows: Examples, outputs: Tensor) -> Tensor:
        """By squared error, without dropout, at a rate that falls to nothing.

        The rate starts in proportion to the share of `outputs` that is yet to be learnt: once that is small, it is
        mostly noise, which larger steps would copy. A rate above the clients' can wreck the model, so such a pass
        stands only if it halves the error, and is otherwise made again at theirs.
        """

        def error_of(model: Tensor) -> float:
            return float(_squared_error(self.predict(model, rows), outputs))

        error, whole = error_of(weights), float(_squared_error(0 * outputs, outputs))
        pace = min(_MOST_PACE, _PACE * error / max(whole, 1e-30))
        update = self._imitate_at(self.rate * pace, weights, rows, outputs)
        if pace <= 1 or error_of(weights + update) < error / 2:
            return update
        return self._imitate_at(self.rate, weights, rows, outputs)

    @torch.enable_grad()
    def _imitate_at(self, rate: float, weights: Tensor, rows: Examples, outputs: Tensor) -> Tensor:
        subspace, size = self.subspace(rows), self.recipe.batch_size
        current, starts = subspace.gather(weights), range(0, len(rows), size)
        values = {name: view.requires_grad_() for name, view in subspace.split(current).items()}
        optimiser, outputs = Adam(values.values(), self.recipe.clip_norm), outputs.to(self.device)
        for step, batch in enumerate(slice(start, start + size) for start in starts):
            loss = _squared_error(self.forward(values, subspace.inputs[batch]), outputs[batch])
            optimiser.step(_gradients(loss, values), rate * (1 - step / len(starts)))
        return subspace.scatter(subspace.less(current, weights), torch.empty_like(weights))

    @property
    def rate(self) -> float:
        return self.recipe.rate_in(self.round_now()) * self.model.rate_scale

    def _each(self, weights: Tensor, jobs: Sequence[Job], update_of: Callable[[Subspace, Job], Tensor]) -> Tensor:
        updates = weights.new_empty(len(jobs), len(weights))
        subspaces = [self.subspace(job.rows) for job in jobs]  # Here: encoding need not be thread-safe.

        def run(at: int) -> None:
            subspaces[at].scatter(update_of(subspaces[at], jobs[at]).to(self.device), updates[at])

        # Longest first, so that the workers finish together.
        self.workers.map(run, sorted(range(len(jobs)), key=lambda at: -len(jobs[at].rows)))
        return updates

    @torch.no_grad()
    def _descend(self, weights: Tensor, subspace: Subspace, job: Job) -> Tensor:
        recipe, current = self.recipe, subspace.gather(weights)
        values = {name: view.requires_grad_() for name, view in subspace.split(current).items()}
        start = current.clone() if recipe.proximal or job.pull else None
        masks = [] if job.frozen is None else list(subspace.split(subspace.gather(~job.frozen)).values())
        optimiser, noise = recipe.optimiser(values.values()), numpy_generator(job.seed, "dropout")

        for batch in recipe.batches(len(job.rows), job.seed):
            _, gradients = self.step_gradient(
                values, [subspace.inputs[at] for at in batch], job.rows.take(batch), noise
            )
            if start is not None:
                drift = current - start
                drift *= recipe.proximal + job.pull / geometry.total_norm([drift]).clamp(min=1e-30)
                for gradient, part in zip(gradients, subspace.split(drift).values(), strict=True):
                    gradient += part
            if recipe.weight_decay:
                for gradient, value in zip(gradients, values.values(), strict=True):
                    gradient.add_(value, alpha=recipe.weight_decay)
            for gradient, mask in zip(gradients, masks, strict=False):
                gradient.mul_(mask)
            optimiser.step(gradients, self.rate)
            del gradients
        del optimiser
        return subspace.less(current, weights)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model as it was loaded, frozen weights and buffers included."""
        state = self.network.module.state_dict()
        return xxhash.xxh3_128_hexdigest(json.dumps({name: digest(each) for name, each in state.items()}).encode())


def _gradients(loss: Tensor, values: Mapping[str, Tensor]) -> list[Tensor]:
    return [each.contiguous() for each in torch.autograd.grad(loss, list(values.values()), materialize_grads=True)]


def _squared_error(logits: Tensor, wanted: Tensor) -> Tensor:
    """What all of a row's logits share means nothing, and does not count."""
    return (logits - wanted).var(dim=-1, correction=0).mean()
