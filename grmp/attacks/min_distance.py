"""Min-Max and Min-Sum: the longest shift from the honest mean that distances do not give away.

Source: Shejwalkar and Houmansadr 2021. Both bounds are quadratic in the shift, so neither needs a search.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from grmp.attacks import moments
from grmp.core import geometry
from grmp.core.attack import Attack, AttackView, Crafted


@dataclass
class BoundedShift(Attack):
    """All attackers send u = mu - gamma q, for a unit vector q along `direction` and the largest gamma."""

    direction: Literal["mean", "sign", "deviation"]

    @abstractmethod
    def longest(self, spread: Tensor, along: Tensor) -> Tensor:
        """Gamma, from the Gram matrix `spread` [n, n] of the c_i = u_i - mu and their products [n] with q."""

    def payload(self, view: AttackView) -> Crafted:
        honest = view.observed(at_least=2).deltas
        mean = moments.mean(honest)
        direction = moments.direction(self.direction, honest, mean)
        products = moments.centred(geometry.gram(honest, direction[None]), len(honest))
        if not (length := float(products[-1, -1].sqrt())) > 0:
            return Crafted(mean, {"gamma": 0.0})
        # Rounding can leave a negative square where the honest updates are all alike.
        gamma = float(self.longest(products[:-1, :-1], products[-1, :-1] / length).nan_to_num(0.0))
        return Crafted(mean.sub(direction, alpha=gamma / length), {"gamma": gamma})


class MinMax(BoundedShift):
    """No honest update is further from u than two honest updates are from each other."""

    def longest(self, spread: Tensor, along: Tensor) -> Tensor:
        # |u - u_i|^2 = gamma^2 + 2 gamma q.c_i + |c_i|^2 reaches the bound at its positive root.
        squares = spread.diagonal()
        bound = (squares[:, None] + squares - 2 * spread).max()
        return ((along.square() + bound - squares).sqrt() - along).min()


class MinSum(BoundedShift):
    """The sum of u's squared distances to the honest updates is at most that of an honest update."""

    def longest(self, spread: Tensor, along: Tensor) -> Tensor:
        # That sum is n |x - mu|^2 + sum |c_i|^2 for any x, so u lies as far from mu as the furthest u_i.
        return spread.diagonal().max().sqrt()
