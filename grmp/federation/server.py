"""The server's optimiser: from a rule's result to the step that the global weights take."""

import copy
from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.settings import Checked, Positive, Within
from grmp.core.state import Stateful

Decay = Annotated[float, Within(0, 0.999999)]


@dataclass
class Server(Checked, Stateful):
    """Plain descent. An optimiser with a memory overrides `step`, and replaces the tensors that it `remembers`."""

    rate: float

    settings_key = "server."

    def step(self, delta: Tensor) -> Tensor:
        return delta * self.rate

    def preview(self, delta: Tensor) -> Tensor:
        """The step that it would take."""
        return copy.copy(self).step(delta)

    @property
    def gain(self) -> float:
        """About how far the next step moves if the rule's result moves by 1."""
        return self.rate


@dataclass
class Momentum(Server):
    """FedAvgM (Hsu et al. 2019): m = momentum m + a, and the step is rate m."""

    momentum: Decay
    mean: Tensor | None = field(default=None, init=False, repr=False)

    remembers = ("mean",)

    def step(self, delta: Tensor) -> Tensor:
        self.mean = delta.clone() if self.mean is None else delta.add(self.mean, alpha=self.momentum)
        return self.mean * self.rate


@dataclass
class Yogi(Server):
    """FedYogi (Reddi et al. 2021): the step is rate m / (sqrt(v) + tau), where v moves by a^2 towards a^2."""

    beta1: Decay
    beta2: Decay
    tau: Positive
    mean: Tensor | None = field(default=None, init=False, repr=False)
    square: Tensor | None = field(default=None, init=False, repr=False)
    steps: int = field(default=0, init=False)

    remembers = ("mean", "square", "steps")

    def step(self, delta: Tensor) -> Tensor:
        if self.mean is None or self.square is None:
            self.mean = self.square = torch.zeros_like(delta)
        self.mean, self.steps = self.mean.lerp(delta, 1 - self.beta1), self.steps + 1
        self.square = self._moved(self.square, delta.square())
        return self._rate(self.steps) * self.mean / (self.square.sqrt() + self.tau)

    def _moved(self, square: Tensor, new: Tensor) -> Tensor:
        return square - (1 - self.beta2) * new * (square - new).sign()

    def _rate(self, steps: int) -> float:
        return self.rate

    @property
    def gain(self) -> float:
        typical = 0.0
        if self.square is not None and self.square.any():  # Over the coordinates that move, by how much they do.
            typical = geometry.norm(self.square) / geometry.norm(self.square.sqrt())
        return self._rate(self.steps + 1) * (1 - self.beta1) / (typical + self.tau)


@dataclass
class Adam(Yogi):
    """FedAdam: v is a moving mean of a^2. The rate corrects both means' bias as Flower does, by round t + 1."""

    def _moved(self, square: Tensor, new: Tensor) -> Tensor:
        return square.lerp(new, 1 - self.beta2)

    def _rate(self, steps: int) -> float:
        return float(self.rate * (1 - self.beta2 ** (steps + 1)) ** 0.5 / (1 - self.beta1 ** (steps + 1)))
