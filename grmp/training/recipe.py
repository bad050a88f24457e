"""How a client trains."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Annotated, Literal

import numpy as np
from torch import Tensor

from grmp.core.examples import Indices
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Amount, Checked, Count, Positive, SomeShare, Whole, Within
from grmp.errors import InputError
from grmp.training.optimisers import Adam, Sgd

Momentum = Annotated[float, Within(0, 0.9999)]


@dataclass(frozen=True)
class Recipe(Checked):
    """conf/config.yaml describes the settings."""

    epochs: Annotated[int, Within(1, 100_000)]
    batch_size: Annotated[int, Within(1, 10**9)]
    learning_rate: Positive
    clip_norm: Positive | None = 1.0
    proximal: Amount = 0.0
    bf16: bool = False
    fast: bool = True
    steps: Annotated[int, Within(1, 10**7)] | None = None
    optimizer: Literal["adam", "sgd"] = "adam"
    momentum: Momentum = 0.0
    weight_decay: Amount = 0.0
    worker_momentum: Momentum = 0.0
    warmup_rounds: Whole = 0
    decay: SomeShare = 1.0
    decay_rounds: Count = 1

    settings_key = "training."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.momentum and self.optimizer != "sgd":
            raise InputError("training.momentum belongs to training.optimizer=sgd. Adam has its own.")

    def steps_on(self, rows: int) -> int:
        return self.steps or self.epochs * math.ceil(rows / self.batch_size)

    def batches(self, rows: int, seed: int) -> Iterator[Indices]:
        """Whole epochs, or so many `steps` of full batches. No row recurs before all have been drawn."""
        return islice(self._epochs(rows, seed), self.steps_on(rows))

    def _epochs(self, rows: int, seed: int) -> Iterator[Indices]:
        size = min(rows, self.batch_size)
        for epoch in count():
            generator = numpy_generator(seed, "row order", epoch)
            if self.steps:
                yield from generator.choice(rows, (min(self.steps, rows // size), size), replace=False)
            else:
                yield from np.split(generator.permutation(rows), range(size, rows, size))

    def rate_in(self, round_number: int) -> float:
        warmth = min(1.0, round_number / max(1, self.warmup_rounds))
        return self.learning_rate * warmth * self.decay ** ((round_number - 1) // self.decay_rounds)

    def optimiser(self, parameters: Iterable[Tensor], *, clipping: bool = True) -> Adam | Sgd:
        bound = self.clip_norm if clipping else None
        return Adam(parameters, bound) if self.optimizer == "adam" else Sgd(parameters, bound, self.momentum)
