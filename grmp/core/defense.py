"""What a defense is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.examples import Examples
from grmp.core.layers import Layers
from grmp.core.layout import Layout
from grmp.core.learner import Learner
from grmp.core.settings import Checked
from grmp.core.state import Stateful

MOST_CLIENTS_WITH_EDGES = 64  # Records hold n x n matrices up to this n.


@dataclass(frozen=True, eq=False)
class RoundUpdates:
    """One round's updates as the server sees them: no roles. Nobody may write to the tensors."""

    ids: tuple[int, ...]
    deltas: Tensor  # [n, d]
    sizes: Tensor  # [n] row counts, float64 on the CPU
    round: int = 1
    seed: int = 0  # With `round`, the source of a rule's randomness. It is not the run's seed.
    broadcast: Tensor | None = None  # [d] the weights that the round started from
    layout: Layout | None = None  # None for vectors that belong to no model.

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def like(self) -> Tensor:
        """Zeros [d] of the updates' type, on their device. They take no memory."""
        return self.deltas.new_zeros(()).expand(self.deltas.shape[1])

    @property
    def layers(self) -> Layers:
        """Each parameter's name to a view [n, *shape]. Without a layout there is one, named "all"."""
        return self.layout.split(self.deltas) if self.layout else Layers(all=self.deltas)

    @cached_property
    def gram(self) -> Tensor:
        """Inner products [n, n], float64 on the CPU."""
        return geometry.gram(self.deltas)

    @cached_property
    def _squares(self) -> Tensor:
        return self.gram.diagonal() if "gram" in vars(self) else geometry.squares(self.deltas)

    @property
    def norms(self) -> Tensor:
        """[n], float64 on the CPU."""
        return self._squares.sqrt()

    def finite(self) -> Tensor:
        """A mask [n] of the updates without NaN or infinity whose squared norm float64 can hold."""
        return self._squares < geometry.LARGEST_SQUARE

    @property
    def median_norm(self) -> float:
        return float(self.norms.quantile(0.5))

    @property
    def cosines(self) -> Tensor:
        return geometry.cosines(self.gram)

    @cached_property
    def squared_distances(self) -> Tensor:
        """[n, n], float64 on the CPU, accurate wherever the updates lie."""
        return geometry.squared_distances(self.deltas, self.gram)

    def gram_about(self, index: int, squared_radius: float) -> Tensor:
        """The inner products of the updates less one of them, accurate for those within that distance of it."""
        if squared_radius < geometry.CANCELLATION * self.gram[index, index]:
            return geometry.gram_about(self.deltas[index], self.deltas)
        return self.gram - self.gram[index] - self.gram[index, :, None] + self.gram[index, index]

    def layer_grams(self, spans: Sequence[slice]) -> Tensor:
        """The inner products [spans, n, n] within each span of coordinates, such as `layout.layers`."""
        return torch.stack([geometry.gram(self.deltas[:, span]) for span in spans])

    def mean(self) -> Tensor:
        """The mean update [d], by row count."""
        return self.combine(self.sizes / self.sizes.sum())

    def combine(self, weights: Tensor) -> Tensor:
        """The sum [d] of the updates with these `weights` [n]."""
        if (used := weights.nonzero().flatten()).shape == (1,):
            return geometry.combine(weights[used], self.deltas[int(used), None])
        return geometry.combine(weights, self.deltas)

    def take(self, kept: Tensor) -> Self:
        """The updates where the mask `kept` [n] is true. They are copied only if one is left out."""
        if kept.all():
            return self
        ids = tuple(client for client, keep in zip(self.ids, kept.tolist(), strict=True) if keep)
        return replace(self, ids=ids, deltas=self.deltas[kept], sizes=self.sizes[kept])


@dataclass(frozen=True, eq=False)
class Aggregation:
    """A rule's result. The per-client tensors are [n] on the CPU, or None where the rule has no such thing."""

    delta: Tensor  # [d], zero if nobody was accepted
    scores: Tensor | None = None
    weights: Tensor | None = None  # Each update's coefficient in `delta`.
    accepted: Tensor | None = None
    threshold: float | None = None
    low_score_is_suspect: bool = True  # True for a similarity or a trust, False for a distance.
    diagnostics: dict[str, Any] = field(default_factory=dict)  # For the record.


@dataclass(frozen=True)
class ServerView:
    """What a defense may own: a few clean rows that no client and no test has, and the means to train."""

    rows: Examples
    trainer: Learner
    rate: float = 1.0  # The server adds this times a rule's result.


class Defense(Checked, Stateful, ABC):
    """An aggregation rule. It is given finite updates only."""

    # What tells which updates are finite without a pass of its own: the Gram matrix if the rule reads that anyway,
    # or its own result if it remembers nothing and any NaN or infinity spoils that.
    finite_by: ClassVar[Literal["norms", "gram", "result"]] = "norms"
    # Whether it keeps a history for each client id, so that a wrapper must not hand one id to several clients.
    remembers_clients = False
    runs_the_model = False  # Whether it trains or predicts, which makes its rounds worth sharing between runs.
    # The diagnostics that hold only while no update depends on another client's, such as a privacy budget.
    privacy_claims: ClassVar[tuple[str, ...]] = ()

    def check(self, clients: int) -> str | None:
        """Raise InputError if the rule is undefined for so many updates.

        Returns the condition that fails if the rule can run but its guarantee does not hold.
        """
        return None

    def vectors_held(self, updates: int, clients: int, rounds: int) -> int:
        """The most model-sized vectors that it keeps, given so many updates a round from so many clients."""
        return 0

    def prepare(self, server: ServerView) -> None:
        """Called once before the first round."""

    @abstractmethod
    def __call__(self, updates: RoundUpdates) -> Aggregation: ...


@dataclass
class FunctionRule(Defense):
    """A plain function from the round's updates to a delta [d], or to a whole `Aggregation`."""

    function: Callable[[RoundUpdates], Any]

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        result = self.function(updates)
        return result if isinstance(result, Aggregation) else Aggregation(result)
