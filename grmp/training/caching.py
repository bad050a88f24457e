"""A trainer that finds an update in the cache by a hash of everything that it depends on."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

import grmp.models
from grmp.core.geometry import digest
from grmp.core.layout import Subspace
from grmp.core.learner import Job
from grmp.core.task import Model
from grmp.training.cache import Cache
from grmp.training.trainer import Recipe, Trainer


class CachingTrainer(Trainer):
    def __init__(self, model: Model[Any], recipe: Recipe, parallel: int, cache: Cache) -> None:
        super().__init__(model, recipe, parallel)
        self.cache = cache

    def train(self, weights: Tensor, jobs: Sequence[Job]) -> Tensor:
        start = f"{self._identity}{digest(weights)}"

        def update_of(subspace: Subspace, job: Job) -> Tensor:
            if job.frozen is not None:
                return self._descend(weights, subspace, job)
            key = xxhash.xxh3_128(f"{start}/{job.seed}/{job.rows.fingerprint}".encode())
            for array in (subspace.entries.numpy(), np.array(list(map(len, subspace.inputs))), *subspace.inputs):
                key.update(array.tobytes())
            if (update := self.cache.get(key.hexdigest())) is None:
                self.cache.put(key.hexdigest(), update := self._descend(weights, subspace, job))
            return update

        return self._each(weights, jobs, update_of)

    @cached_property
    def _identity(self) -> str:
        """What all updates depend on, besides the weights and the job."""
        run = environment(self.device), self.workers.threads_each, asdict(self.recipe), self.model.rate_scale
        return json.dumps([run, self.fingerprint, self.network.definition, self.layout.shapes], default=str)


@cache
def environment(device: torch.device) -> list[str]:
    """The code, libraries and hardware that decide the last bits of an update."""
    folders = [Path(__file__).parents[1] / room for room in ("core", "training", "tasks")]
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
