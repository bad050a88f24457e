"""What an attack is given, which is all that the threat model grants, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.checking import coalition_updates
from grmp.core.defense import Defense, RoundUpdates
from grmp.core.examples import Examples
from grmp.core.layers import Layers
from grmp.core.learner import Job, Learner
from grmp.core.momentum import WorkerMomentum
from grmp.core.randomness import derive_seed, numpy_generator
from grmp.core.settings import Checked
from grmp.core.state import Stateful
from grmp.core.task import Goal
from grmp.errors import InputError

# This round's honest updates, the last round's, or the broadcast models alone.
Observes = Literal["updates", "late", "global"]


class Eavesdropping:
    """The honest updates of a round, and whether the attack has looked at them."""

    def __init__(self, updates: RoundUpdates) -> None:
        self._updates, self.used = updates, False

    def overhear(self) -> RoundUpdates:
        self.used = True
        return self._updates


@dataclass(frozen=True, eq=False)
class AttackView:
    """The f attackers that take part in this round. Nobody may write to the tensors."""

    round: int
    seed: int  # The coalition's own, which is neither the run's nor the rule's.
    strength: float
    target: Goal[Any]
    ids: tuple[int, ...]
    rows: Sequence[Any]  # Each attacker's own, as the task's kind of `Examples`.
    training_seeds: tuple[int, ...]  # Each attacker's for this round, as if it were honest.
    trainer: Learner
    broadcast: Tensor  # [d] the global weights
    last_step: Tensor | None  # [d] what the last round added to them
    clients: int  # How many take part, the attackers among them.
    share: float  # The attackers' share of the rows, and so of FedAvg's weight.
    server_rate: float
    eavesdropping: Eavesdropping | None = None  # If `observes` grants it, and there was anything to see.
    observes: Observes = "updates"
    rule: Defense | None = None  # The attackers' copy of the defense, if `threat.knows_rule` grants it.
    rule_rows: Examples | None = None  # The coalition's rows that the copy uses in place of the server's.
    sizes: tuple[float, ...] | None = None  # What the server takes for their row counts, if not those.
    momentum: WorkerMomentum = field(default_factory=WorkerMomentum)  # The attackers' own.
    server_step: Callable[[Tensor], Tensor] | None = None  # A copy of the server's optimiser, with `knows_rule`.
    trained: Tensor | None = None  # [f, d] `own_updates`, if they exist already
    _with_stand_ins: dict[int, RoundUpdates] = field(default_factory=dict, init=False)
    _own_digests: list[str] = field(default_factory=list, init=False)

    def generator(self, purpose: str) -> np.random.Generator:
        """Randomness for this round."""
        return numpy_generator(self.seed, purpose, self.round)

    def layers(self, updates: Tensor) -> Layers:
        """Each parameter's name to a view of `updates` ([f, d] or [d]), through which they can be written to."""
        return self.trainer.layout.split(updates)

    def train(self, rows: Sequence[Examples], frozen: Tensor | None = None, pull: float = 0.0) -> Tensor:
        """[f, d]: each attacker trains as an honest client would, on the rows given for it."""
        jobs = [Job(each, seed, frozen, pull) for each, seed in zip(rows, self.training_seeds, strict=True)]
        return self.momentum.apply(self.ids, self.trainer.train(self.broadcast, jobs))

    @cached_property
    def own_updates(self) -> Tensor:
        """[f, d]: what the attackers would send if they were honest. Trained only if it is asked for."""
        updates = self.train(self.rows) if self.trained is None else self.trained
        self._own_digests[:] = map(geometry.digest, updates)  # The attack may go on to change the tensor.
        return updates

    def blend(self, payload: Tensor) -> Tensor:
        """[f, d]: (1 - strength) times the attackers' honest updates plus strength times `payload`."""
        payload = coalition_updates(payload, "The attack's payload", len(self.ids), self.broadcast)
        return payload if self.strength == 1 else torch.lerp(self.own_updates, payload, self.strength)

    def is_honest(self, updates: Tensor) -> list[bool]:
        """Which of `updates` [f, d] are known to be what their attackers would have sent anyway."""
        return [
            bool(self._own_digests) and geometry.digest(each) == self._own_digests[at]
            for at, each in enumerate(updates)
        ]

    def observed(self, at_least: int = 1) -> RoundUpdates:
        """The honest updates, as far as the threat model grants them, and stand-ins where it does not.

        Stand-ins are the attackers' own honest updates and the last global step, scaled to their length.
        If those are too few still, the attackers train on resamples of their rows. Those that belong to
        no client have negative ids.
        """
        seen = self.eavesdropping.overhear() if self.eavesdropping else None
        if seen is not None and len(seen) >= at_least:
            return seen
        if at_least not in self._with_stand_ins:
            self._with_stand_ins[at_least] = self._add_stand_ins(seen, at_least)
        return self._with_stand_ins[at_least]

    def model_after(self, delta: Tensor) -> Tensor:
        """The global weights [d] that the attackers expect, if the rule returns `delta`."""
        return self.broadcast + (self.server_step(delta) if self.server_step else self.server_rate * delta)

    @property
    def _sizes(self) -> list[float]:
        return list(self.sizes or map(float, map(len, self.rows)))

    def require_rule(self) -> Defense:
        if self.rule is None:
            raise InputError("This attack needs a copy of the rule. Set threat.knows_rule=true.")
        return self.rule

    def trial(self, sent: Tensor) -> tuple[Tensor, bool]:
        """What the copy of the rule returns [d] if the attackers send `sent`, and whether it rejects one of them."""
        result = self.require_rule()(updates := self.round_with(sent))
        own = [updates.ids.index(client) for client in self.ids]
        return result.delta, result.accepted is not None and not result.accepted[own].all()

    def round_with(self, sent: Tensor) -> RoundUpdates:
        """The round as the attackers expect the server to get it, if they send `sent` ([f, d] or [d])."""
        honest = self.clients - len(self.ids)
        observed = self.observed(at_least=honest)
        ids = observed.ids[:honest]
        if not self.eavesdropping or self.observes == "late":  # Stand-ins take the honest clients' places.
            ids = tuple(sorted(set(range(self.clients)) - set(self.ids))[:honest])
        deltas = [*observed.deltas[:honest], *coalition_updates(sent, "A trial", len(self.ids), self.broadcast)]
        sizes = torch.tensor([*observed.sizes[:honest].tolist(), *self._sizes], dtype=torch.float64)
        everyone, order = torch.tensor(ids + self.ids).sort()
        stack, seed = torch.stack([deltas[at] for at in order]), derive_seed(self.seed, "copy of the rule")
        layout = observed.layout
        return RoundUpdates(tuple(everyone.tolist()), stack, sizes[order], self.round, seed, self.broadcast, layout)

    def _add_stand_ins(self, seen: RoundUpdates | None, at_least: int) -> RoundUpdates:
        ids, sizes, deltas = list(self.ids), self._sizes, [self.own_updates]
        if seen is not None:
            ids, sizes, deltas = [*seen.ids, *ids], seen.sizes.tolist() + sizes, [seen.deltas, *deltas]
        if self.last_step is not None and (length := geometry.norm(self.last_step)) > 0:
            typical = geometry.gram(self.own_updates).diagonal().sqrt().mean().item()
            deltas.append(self.last_step[None] * (typical / length))
        if (missing := at_least - sum(map(len, deltas))) > 0:
            deltas.append(self._train_on_resamples(missing))
        extra = sum(map(len, deltas)) - len(ids)
        sizes += [float(np.mean(sizes))] * extra
        ids += range(-1, -1 - extra, -1)
        counts = torch.tensor(sizes, dtype=torch.float64)
        layout = self.trainer.layout
        return RoundUpdates(tuple(ids), torch.cat(deltas), counts, self.round, self.seed, self.broadcast, layout)

    def _train_on_resamples(self, count: int) -> Tensor:
        pool, generator = Examples.join(self.rows), self.generator("stand-ins")
        samples = generator.integers(len(pool), size=(count, len(pool) // len(self.rows)))
        jobs = [Job(pool.take(sample), int(generator.integers(1 << 62))) for sample in samples]
        return self.trainer.train(self.broadcast, jobs)


@dataclass(frozen=True, eq=False)
class Crafted:
    """The coalition's updates for one round."""

    deltas: Tensor  # [f, d]
    diagnostics: dict[str, Any] = field(default_factory=dict)  # For the record.
    timings: dict[str, float] = field(default_factory=dict)  # Seconds by stage, which no seed repeats.
    poisoned: Sequence[bool] | None = None  # [f] False for an attacker who had no poison to send. None: all had.


class Attack(Checked, Stateful, ABC):
    """One object for the whole coalition. The schedule is the simulation's business."""

    settings_key = "attack."

    def check(self, view: AttackView) -> None:
        """Called before any training: raise InputError if the coalition cannot run this attack."""

    def effort(self, attackers: int) -> tuple[float, int]:
        """For a dry run: how many clients' training its round is worth, and how often it asks its copy of the rule."""
        return attackers, 0

    def watch(self, view: AttackView) -> None:
        """Called in the rounds in which the coalition behaves honestly."""

    @abstractmethod
    def payload(self, view: AttackView) -> Tensor | Crafted:
        """What the attackers would send at full strength: [f, d], or [d] for all alike, or that as a `Crafted`."""

    def craft(self, view: AttackView) -> Crafted:
        """What they send. Override it to disguise the blend."""
        full = self.payload(view)
        return replace(full, deltas=view.blend(full.deltas)) if isinstance(full, Crafted) else Crafted(view.blend(full))
