"""A trainer that finds updates and predictions in the cache, by a hash of everything that they depend on."""

import json
import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch
import xxhash
from torch import Tensor

import grmp.models
from grmp.core.examples import Examples
from grmp.core.geometry import digest
from grmp.core.layout import Subspace
from grmp.core.learner import Job, Trace
from grmp.core.task import Model
from grmp.models.network import Place
from grmp.training.cache import Cache
from grmp.training.recipe import Recipe
from grmp.training.trainer import Trainer

Kept = TypeVar("Kept")


class CachingTrainer(Trainer):
    def __init__(self, model: Model[Any], recipe: Recipe, parallel: int, cache: Cache) -> None:
        super().__init__(model, recipe, parallel)
        self.cache = cache

    def train(self, weights: Tensor, jobs: Sequence[Job]) -> Tensor:
        start = digest(weights)

        def update_of(subspace: Subspace, job: Job) -> Tensor:
            descend = partial(self._descend, weights, subspace, job)
            return (
                descend()
                if job.frozen is not None or job.pull
                else self._kept(descend, job.rows, "update", start, job.seed)
            )

        return self._each(weights, jobs, update_of)

    def predict(self, weights: Tensor, rows: Examples, embeddings: Tensor | None = None) -> Tensor:
        predict = partial(super().predict, weights, rows, embeddings)
        return predict() if embeddings is not None else self._kept(predict, rows, "outputs", digest(weights))

    def write(self, weights: Tensor, rows: Examples) -> list[str | None]:
        return self._kept(partial(super().write, weights, rows), rows, "texts", digest(weights))

    def trace(self, weights: Tensor, rows: Examples, place: Place, measure: Callable[[Tensor, Any], Tensor]) -> Trace:
        trace = partial(super().trace, weights, rows, place, measure)
        if not str(getattr(measure, "__module__", "")).startswith("grmp."):  # A user's function may depend on anything.
            return trace()
        return Trace._make(self._kept(lambda: tuple(trace()), rows, place, measure.__qualname__, digest(weights)))

    def key(self, rows: Examples, *causes: object) -> str:
        """For something that this trainer computes from `rows` and the other `causes` alone."""
        key, inputs = (
            xxhash.xxh3_128(repr((self._identity, self.rate, rows.fingerprint, causes)).encode()),
            self.encode(rows),
        )
        for array in (np.array(list(map(len, inputs))), *inputs):
            key.update(array.tobytes())
        return key.hexdigest()

    def _kept(self, compute: Callable[[], Kept], rows: Examples, *causes: object) -> Kept:
        if (result := self.cache.get(key := self.key(rows, *causes))) is None:
            self.cache.put(key, result := compute())
        return cast(Kept, result)

    @cached_property
    def _identity(self) -> str:
        """What all updates depend on, besides the weights and the job."""
        run = environment(self.device), self.workers.threads_each, asdict(self.recipe)
        return json.dumps([run, self.fingerprint, self.network.definition, self.layout.shapes], default=str)


@cache
def environment(device: torch.device) -> list[str]:
    """The code, libraries and hardware that decide the last bits of an update."""
    folders = [Path(__file__).parents[1] / room for room in ("core", "training", "tasks", "defenses", "federation")]
    sources = [
        path for folder in (*folders, Path(grmp.models.__file__).parent) for path in sorted(folder.rglob("*.py"))
    ]
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    else:
        hardware = str(sorted(torch.cpu.get_capabilities().items()))
    return [
        *(xxhash.xxh3_128_hexdigest(path.read_bytes()) for path in sources),
        *map(version, ("numpy", "peft", "torch", "transformers")),
        platform.machine(),
        hardware,
        torch.get_float32_matmul_precision(),
    ]
