"""Honest local training and prediction, as pure functions of a flat weight vector."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import torch
import xxhash
from torch import Tensor

from grmp.data.rows import Indices, Rows
from grmp.models.classifier import Classifier, Tap, Tokens
from grmp.models.packed_encoder import PackedEncoder
from grmp.models.packing import Packing
from grmp.randomness import numpy_generator
from grmp.training.cache import UpdateCache, digest, environment
from grmp.training.flat import Layout, Subspace
from grmp.training.recipe import Descent, Recipe
from grmp.training.replay import Replayer
from grmp.training.tokenising import Tokeniser
from grmp.training.workers import Workers

_TOKENS_AT_ONCE = {"cpu": 2048, "cuda": 32768}


@dataclass(frozen=True, eq=False)
class Job:
    """One local training. Coordinates where `frozen` [d] is true get no gradient."""

    rows: Rows
    seed: int
    frozen: Tensor | None = None


class Trainer:
    """Clients are data: this one object trains them all, up to `parallel` at a time."""

    def __init__(
        self,
        classifier: Classifier,
        tokeniser: Tokeniser,
        recipe: Recipe,
        *,
        parallel: int = 1,
        cache: UpdateCache | None = None,
    ) -> None:
        self.classifier, self.tokeniser, self.recipe, self._cache = classifier, tokeniser, recipe, cache
        self.device = classifier.device
        self.layout = Layout({name: each.shape for name, each in classifier.trainable.items()})
        self.workers = Workers(parallel if classifier.thread_safe and self.device.type == "cpu" else 1)
        on_gpu = self.device.type == "cuda"
        self._replayer = Replayer(classifier, parallel) if on_gpu and isinstance(classifier, PackedEncoder) else None
        self.on_step: Callable[[], object] = lambda: None  # For a progress bar.

    def initial_weights(self) -> Tensor:
        return torch.cat([each.detach().flatten() for each in self.classifier.trainable.values()])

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
        with self._precision():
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

    def train(self, weights: Tensor, jobs: Sequence[Job], out: Tensor | None = None) -> Tensor:
        """The update [jobs, d] that each job makes to `weights` [d]."""
        updates = weights.new_empty(len(jobs), len(weights)) if out is None else out
        self.tokeniser([text for job in jobs for text in job.rows.texts])  # Here: tokenizers are not thread-safe.
        start = f"{self._identity}{digest(weights)}" if self._cache else ""
        unsaved: dict[str, tuple[Subspace, int]] = {}

        def run(index: int) -> None:
            job = jobs[index]
            subspace = self.subspace(job.rows)
            cache = self._cache if job.frozen is None else None
            key = self._key(start, job) if cache else ""
            update = cache.get(key) if cache else None
            if update is None:
                update = self._descend(weights, subspace, job)
                if cache:
                    unsaved[key] = subspace, index
            subspace.scatter(update.to(self.device), updates[index])

        # Longest first, so that the workers finish together.
        (self._replayer or self.workers).map(run, sorted(range(len(jobs)), key=lambda index: -len(jobs[index].rows)))
        if self._cache:
            for key, (subspace, index) in unsaved.items():  # Only now: reading an update waits for its job.
                self._cache.put(key, subspace.gather(updates[index]))
        return updates

    @torch.enable_grad()
    def _descend(self, weights: Tensor, subspace: Subspace, job: Job) -> Tensor:
        descent = Descent(self.recipe, subspace, weights, job.frozen)
        noise = numpy_generator(job.seed, "dropout")
        batches = [
            ([subspace.rows[index] for index in batch], job.rows.labels[batch])
            for batch in self.recipe.batches(len(job.rows), job.seed)
        ]
        if self._replayer:
            encoder = self._replayer.encoder
            generator = encoder.device_noise(noise)

            def step(packing: Packing, labels: Tensor) -> None:
                with self._precision():
                    logits = encoder.run(descent.values, packing, generator).float()
                descent.step(logits, labels)

            self._replayer.run(step, batches, generator, self.on_step)
        else:
            for rows, labels in batches:
                self.workers.stop_if_abandoned()
                descent.step(self.forward(descent.values, rows, noise), self.classifier.upload(labels))
                self.on_step()
        return descent.finish()

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.bf16)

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
