"""The round loop: the only place that knows who is malicious."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from grmp import geometry
from grmp.aggregation import aggregate_round
from grmp.contracts import MOST_CLIENTS_WITH_EDGES, Aggregation, Attack, Defense, RoundUpdates, Stateful
from grmp.data.rows import Rows
from grmp.data.target import Target
from grmp.evaluation import Evaluator
from grmp.federation import Federation
from grmp.randomness import derive_seed, training_seed
from grmp.records import ClientRecord, RoundRecord
from grmp.schedule import Schedule
from grmp.threat import AttackView
from grmp.training.trainer import Job, Trainer


@dataclass(eq=False)
class Simulation(Stateful):
    seed: int
    federation: Federation
    clients: Sequence[Rows]
    classes: int
    trainer: Trainer
    defense: Defense
    attack: Attack | None
    schedule: Schedule
    target: Target
    observes: str
    test: Evaluator
    validation: Evaluator
    weights: Tensor
    last_step: Tensor | None = None
    rounds_done: int = 0
    _timings: dict[str, float] = field(default_factory=dict, init=False)

    @property
    def coalition(self) -> list[int]:
        return self.federation.coalition(self.seed)

    def check_attack(self) -> None:
        """Let the attack refuse this federation before any training."""
        if self.attack and self.coalition:
            self.attack.check(self._view(range(self.federation.clients), self.schedule.strength))

    def strength_at(self, round_number: int) -> float:
        present = set(self.coalition).intersection(self.federation.participants(self.seed, round_number))
        return self.schedule.strength_at(round_number) if self.attack and present else 0.0

    def step(self) -> RoundRecord:
        """Play the next round."""
        number, started, self._timings = self.rounds_done + 1, time.perf_counter(), {}
        strength = self.strength_at(number)
        updates, attack_diagnostics = self._collect(self.federation.participants(self.seed, number), strength)
        with self._timed("defense"):
            result = aggregate_round(self.defense, updates)
            self.last_step = result.delta * self.federation.server_rate
            self.weights = self.weights + self.last_step
        with self._timed("evaluation"):
            test, validation = self.test(self.weights), self.validation(self.weights)
        if test.accuracy is None or test.asr is None or test.asr_interval is None:
            raise ValueError("The test rows hold no target.")
        self.rounds_done = number
        return RoundRecord(
            round=number,
            accuracy=test.accuracy,
            non_target_accuracy=test.non_target_accuracy,
            asr=test.asr,
            asr_rows=test.asr_rows,
            asr_interval=test.asr_interval,
            confusion=test.confusion,
            validation={name: getattr(validation, name) for name in ("accuracy", "non_target_accuracy", "asr")},
            strength=strength,
            threshold=_finite(result.threshold),
            low_score_is_suspect=result.low_score_is_suspect,
            applied=result.accepted is None or bool(result.accepted.any()),
            clients=self._verdicts(updates, result, strength),
            cosines=updates.cosines.round(decimals=4).tolist() if len(updates) <= MOST_CLIENTS_WITH_EDGES else None,
            attack=attack_diagnostics,
            defense=result.diagnostics,
            seconds=time.perf_counter() - started,
            timings=self._timings,
        )

    def _collect(self, participants: list[int], strength: float) -> tuple[RoundUpdates, dict[str, Any]]:
        """The round's updates in the order of their ids, and the attack's diagnostics."""
        number, coalition = self.rounds_done + 1, set(self.coalition)
        # Honest rows first, so that the attack can be shown them without a copy.
        order = sorted(participants, key=coalition.__contains__)
        honest = len(set(order) - coalition)
        deltas = self.weights.new_empty(len(order), len(self.weights))
        with self._timed("training"):
            training = order[:honest] if strength else order
            jobs = [Job(self.clients[client], training_seed(self.seed, number, client)) for client in training]
            self.trainer.train(self.weights, jobs, out=deltas[: len(jobs)])

        diagnostics: dict[str, Any] = {}
        if self.attack and honest < len(order):
            view = self._view(participants, strength)
            if self.observes == "updates" and honest:
                view = replace(view, eavesdropped=self._updates(order[:honest], deltas[:honest], "attack"))
            with self._timed("attack"):
                if strength:
                    crafted = self.attack.craft(view)
                    diagnostics = crafted.diagnostics
                    # The guard in front of the rule drops what is not finite, and so what has the wrong shape.
                    deltas[honest:] = crafted.deltas if crafted.deltas.shape == deltas[honest:].shape else math.nan
                    self._timings |= crafted.timings
                else:
                    self.attack.watch(replace(view, trained=deltas[honest:]))
        _sort_rows(deltas, order)
        return self._updates(participants, deltas, "defense"), diagnostics

    def _updates(self, ids: Sequence[int], deltas: Tensor, role: str) -> RoundUpdates:
        sizes = torch.tensor([len(self.clients[client]) for client in ids], dtype=torch.float64)
        return RoundUpdates(tuple(ids), deltas, sizes, self.rounds_done + 1, derive_seed(self.seed, role), self.weights)

    def _view(self, participants: Sequence[int], strength: float) -> AttackView:
        ids = tuple(sorted(set(self.coalition).intersection(participants)))
        rows = [self.clients[client] for client in ids]
        return AttackView(
            round=self.rounds_done + 1,
            seed=derive_seed(self.seed, "attack"),
            strength=strength,
            target=self.target,
            classes=self.classes,
            ids=ids,
            rows=rows,
            training_seeds=tuple(training_seed(self.seed, self.rounds_done + 1, client) for client in ids),
            trainer=self.trainer,
            broadcast=self.weights,
            last_step=self.last_step,
            clients=len(participants),
            share=sum(map(len, rows)) / sum(len(self.clients[client]) for client in participants),
            server_rate=self.federation.server_rate,
        )

    def _verdicts(self, updates: RoundUpdates, result: Aggregation, strength: float) -> list[ClientRecord]:
        coalition = set(self.coalition)
        columns = [
            [None] * len(updates) if column is None else column.tolist()
            for column in (result.scores, result.accepted, result.weights, updates.norms)
        ]
        return [
            ClientRecord(
                id=client,
                malicious=client in coalition,
                attacking=client in coalition and strength > 0,
                score=_finite(score),
                accepted=accepted,
                weight=_finite(weight),
                norm=_finite(norm),
            )
            for client, score, accepted, weight, norm in zip(updates.ids, *columns, strict=True)
        ]

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        if self.weights.is_cuda:
            torch.cuda.synchronize(self.weights.device)
        self._timings[stage] = time.perf_counter() - started

    def state_dict(self) -> dict[str, Any]:
        return {
            "rounds_done": self.rounds_done,
            "weights": self.weights,
            "last_step": self.last_step,
            "attack": self.attack.state_dict() if self.attack else {},
            "defense": self.defense.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rounds_done, self.weights, self.last_step = (
            state["rounds_done"],
            state["weights"],
            state["last_step"],
        )
        self.defense.load_state_dict(state["defense"])
        if self.attack:
            self.attack.load_state_dict(state["attack"])


def _sort_rows(rows: Tensor, ids: Sequence[int]) -> None:
    """Put `rows` in the order of their ids, in place: their position must not tell a defense their role."""
    order = torch.tensor(ids, device=rows.device).argsort()
    for columns in geometry.chunks(rows):
        rows[:, columns] = rows[:, columns].index_select(0, order)


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
