"""Attacks that go as far along one line as the copy of the rule lets them."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from grmp.attacks import moments
from grmp.core import geometry
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.settings import Count, Positive


@dataclass
class Furthest(Attack):
    """All attackers send base + t direction, with the t that puts the rule's result furthest from the honest mean.

    t starts at 0 with a step of `step`, which doubles until a trial fails, and is halved at each trial from then on.
    A trial fails if the rule rejects an attacker, or if its result lies no further away than the best so far.
    """

    step: Positive
    trials: Count

    @abstractmethod
    def line(self, honest: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        """The base [d] and the direction [d], from the `honest` updates [n, d] and their `mean` [d]."""

    def check(self, view: AttackView) -> None:
        view.require_rule()

    def payload(self, view: AttackView) -> Crafted:
        honest = view.observed(at_least=2).deltas
        base, direction = self.line(honest, mean := moments.mean(honest))
        factor, furthest, step, growing = 0.0, -math.inf, self.step, True
        for _ in range(self.trials):
            delta, rejected = view.trial(base.add(direction, alpha=factor + step))
            if better := not rejected and (distance := geometry.norm(delta - mean)) > furthest:
                factor, furthest = factor + step, distance
            growing &= better
            step *= 2 if growing else 0.5
        return Crafted(base.add(direction, alpha=factor), {"factor": factor})


@dataclass
class AgrTailored(Furthest):
    """mu - t q, where q is the mean, its sign or the deviation, at unit length.

    Source: Shejwalkar and Houmansadr 2021.
    """

    direction: Literal["mean", "sign", "deviation"]

    def line(self, honest: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        direction = moments.direction(self.direction, honest, mean)
        return mean, direction / -max(geometry.norm(direction), 1e-30)


class OptimalAlie(Furthest):
    """mu + t sigma. Source: Baruch et al. 2019, with the factor searched for as in ByzFL."""

    def line(self, honest: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        return mean, moments.deviation(honest, mean)


class OptimalInnerProduct(Furthest):
    """-t mu. Source: Xie et al. 2019, with the factor searched for as in ByzFL."""

    def line(self, honest: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        return torch.zeros_like(mean), -mean
