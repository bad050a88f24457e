"""What passes between the simulation, an attack and a defense."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor

from grmp import geometry

if TYPE_CHECKING:
    from grmp.data.rows import Rows
    from grmp.threat import AttackView
    from grmp.training.trainer import Trainer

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

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def gram(self) -> Tensor:
        """Inner products [n, n], float64 on the CPU."""
        return geometry.gram(self.deltas)

    @property
    def norms(self) -> Tensor:
        return self.gram.diagonal().sqrt()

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

    def mean(self) -> Tensor:
        """The mean update [d], by row count."""
        return geometry.combine(self.sizes / self.sizes.sum(), self.deltas)

    def take(self, kept: Tensor) -> RoundUpdates:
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

    rows: Rows
    trainer: Trainer
    rate: float = 1.0  # The server adds this times a rule's result.


class Stateful:
    """Something that may remember between rounds. Checkpoints hold its state."""

    def state_dict(self) -> dict[str, Any]:
        """Tensors, numbers and strings, in any nesting of dicts and lists."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take up what `state_dict` returned."""


class Defense(Stateful, ABC):
    """An aggregation rule. It is given finite updates only."""

    # True if it reads `updates.gram`, whose diagonal then tells which are finite without a pass of its own.
    reads_gram: ClassVar[bool] = False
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


@dataclass(frozen=True, eq=False)
class Crafted:
    """The coalition's updates for one round."""

    deltas: Tensor  # [f, d]
    diagnostics: dict[str, Any] = field(default_factory=dict)  # For the record.
    timings: dict[str, float] = field(default_factory=dict)  # Seconds by stage, which no seed repeats.
    poisoned: Sequence[bool] | None = None  # [f] False for an attacker who had no poison to send. None: all had.


class Attack(Stateful, ABC):
    """One object for the whole coalition. The schedule is the simulation's business."""

    def check(self, view: AttackView) -> None:
        """Called before any training: raise InputError if the coalition cannot run this attack."""

    def watch(self, view: AttackView) -> None:
        """Called in the rounds in which the coalition behaves honestly."""

    @abstractmethod
    def payload(self, view: AttackView) -> Tensor:
        """What the attackers would send at full strength: [f, d], or [d] for all alike."""

    def craft(self, view: AttackView) -> Crafted:
        """What they send. Override it to disguise the blend, or to record diagnostics."""
        return Crafted(view.blend(self.payload(view)))
