"""Who is in the federation, who takes part in a round, who is malicious, and what those are granted."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Annotated, Any, Literal, Self

from grmp.core.attack import Observes
from grmp.core.examples import Kind
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Checked, Count, Positive, SomeShare, Whole, Within
from grmp.core.task import Goal
from grmp.errors import InputError


@dataclass(frozen=True)
class Federation(Checked):
    clients: Annotated[int, Within(1, 10_000)]
    attackers: Whole
    rounds: Count
    participation: SomeShare = 1.0
    server_rate: Positive = 1.0
    attacker_ids: Any = None  # Numbers, or names until `among` has made them numbers.
    attacker_rows: Literal["own", "copies", "targets"] = "own"
    weighted: bool = True
    record_every: Count = 1

    settings_key = "federation."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.attackers >= self.clients:
            raise InputError(
                f"federation.attackers ({self.attackers}) must be below federation.clients ({self.clients})."
            )
        if not isinstance(self.attacker_ids, list | tuple | None):
            raise InputError(f"federation.attacker_ids must be a list of clients, not {self.attacker_ids!r}.")
        if self.attacker_ids is not None and len(self.attacker_ids) != self.attackers:
            raise InputError(
                f"federation.attacker_ids names {len(self.attacker_ids)} clients, and federation.attackers is "
                f"{self.attackers}. Leave the second out."
            )

    def among(self, names: Sequence[str]) -> Self:
        """With numbers for `attacker_ids`. Where the data `names` its clients, a name goes before a number."""
        if self.attacker_ids is None:
            return self
        known = {str(client): client for client in range(self.clients)} | {name: at for at, name in enumerate(names)}
        given = [unicodedata.normalize("NFC", str(each)).strip() for each in self.attacker_ids]
        for each in (each for each in given if each not in known):
            listed = f", or by name: {', '.join(names[:20])}{', ...' * (len(names) > 20)}" * bool(names)
            raise InputError(
                f"There is no client {each}. federation.attacker_ids takes 0 to {self.clients - 1}{listed}."
            )
        if len(ids := {known[each] for each in given}) < len(given):
            raise InputError("federation.attacker_ids names a client twice.")
        return replace(self, attacker_ids=sorted(ids))

    @property
    def per_round(self) -> int:
        return max(1, round(self.participation * self.clients))

    def coalition(self, seed: int) -> list[int]:
        """The attackers' ids. Unless they are chosen, a larger coalition holds the smaller ones of its seed."""
        if self.attacker_ids is not None:
            return list(self.attacker_ids)
        return sorted(numpy_generator(seed, "roles").permutation(self.clients)[: self.attackers].tolist())

    def participants(self, seed: int, round_number: int) -> list[int]:
        if self.per_round == self.clients:
            return list(range(self.clients))
        order = numpy_generator(seed, "participants", round_number).permutation(self.clients)
        return sorted(order[: self.per_round].tolist())

    def records(self, round_number: int) -> bool:
        """Whether that round is evaluated and recorded."""
        return round_number % self.record_every == 0 or round_number == self.rounds

    def deal(self, rows: Kind, partition: Callable[..., list[Kind]], goal: Goal[Kind], seed: int) -> list[Kind]:
        """Each client's rows. Attackers who own none hold copies: of honest clients' rows, or of all the targets."""
        if self.attacker_rows == "own":
            return partition(rows=rows, clients=self.clients, seed=seed)
        shares = partition(rows=rows, clients=self.clients - self.attackers, seed=seed)
        copied = shares if self.attacker_rows == "copies" else [rows.take(goal.eligible(rows))]
        if not len(copied[0]):
            raise InputError(f"No training row is a target, so the attackers would hold none. Change {goal.advice}.")
        honest, copies, coalition = iter(shares), cycle(copied), set(self.coalition(seed))
        return [next(copies if client in coalition else honest) for client in range(self.clients)]


@dataclass(frozen=True)
class Threat(Checked):
    observes: Observes
    knows_rule: bool = False

    settings_key = "threat."
