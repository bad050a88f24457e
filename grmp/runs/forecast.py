"""How long a run will take, from the time of a few of its batches."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from grmp.core.attack import Attack
from grmp.core.examples import Examples
from grmp.core.learner import Job
from grmp.core.randomness import numpy_generator
from grmp.runs.assembly import Assembly
from grmp.training.trainer import Trainer

_SECONDS, _TEST_ROWS = 0.5, 128  # The least time that a sample of training is to take; the rows of one of evaluation.
_DRAWING = 3.0  # Seconds.
_SAVED_A_SECOND = 4e8  # Bytes of a checkpoint.


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    client: float  # Training one of the mean size, among the others.
    defense: float
    record: float  # Evaluating and saving.
    finishing: float  # Scoring the spare rows, and drawing the figures.

    def round(self, assembly: Assembly, attack: Attack | None) -> float:
        """One with that attack, or an honest one."""
        simulation, federation = assembly.simulation, assembly.simulation.federation
        attackers = round(federation.attackers * federation.participation)
        training, trials = attack.effort(attackers) if attack else (attackers, 0)
        if attack and simulation.threat.observes != "updates" and training != attackers:
            training += attackers  # Their stand-ins.
        calls = 1 + trials + (simulation.rule_copy is not None)
        clients = federation.per_round - attackers + training
        return clients * self.client + calls * self.defense + self.record / federation.record_every

    def run(self, assembly: Assembly, attack: Attack | None, first_round: int = 1) -> float:
        rounds = range(first_round, assembly.simulation.federation.rounds + 1)
        attacked = sum(map(assembly.simulation.schedule.covers, rounds))
        playing = attacked * self.round(assembly, attack) + (len(rounds) - attacked) * self.round(assembly, None)
        return playing + self.finishing


def measure(assembly: Assembly) -> Pace:
    """It spends the assembly's defense."""
    simulation, splits = assembly.simulation, assembly.splits
    trainer, count = simulation.attack_trainer, simulation.federation.per_round
    generator, steps = numpy_generator(0, "forecast"), np.mean(list(map(trainer.steps, simulation.clients)))
    sample = Examples.join([rows.take(generator.permutation(len(rows))[:512]) for rows in simulation.clients[:16]])
    # As many as run side by side, or all if they are small.
    jobs = [
        Job(sample.take(generator.permutation(len(sample))[: len(simulation.clients[0])]), seed)
        for seed in range(count)
    ]
    some = jobs if steps <= 2 else jobs[: trainer.workers.count]

    def train(steps: int, jobs: list[Job]) -> Callable[[], torch.Tensor]:
        short = Trainer(trainer.model, replace(trainer.recipe, steps=steps), trainer.workers.count)
        return partial(short.train, simulation.weights, jobs)

    trained = train(1, some)()
    first, more = _seconds(train(1, some)), 3
    while (longer := _seconds(train(more, some)) if steps > 1 else first) < _SECONDS and more < steps:
        more *= 3
    waves = -(-count // len(some))
    client = (first + max(0, longer - first) * (steps - 1) / (more - 1)) * waves / count

    deltas = trained[np.arange(count) % len(some)] * torch.linspace(0.9, 1.1, count)[:, None].to(trained)
    updates = simulation.updates(range(count), deltas, "defense")
    with simulation.turn_of("defense"):
        defense = _seconds(lambda: simulation.privacy.aggregate(simulation.defense, copy.copy(updates)))
    rows = splits.test.take(np.arange(min(len(splits.test), _TEST_ROWS)))
    score = partial(assembly.task.scorer(trainer, rows, simulation.target), simulation.weights)
    trainer.encode(rows)
    row = _seconds(score) / len(rows)
    evaluation, spare = row * (len(splits.test) + len(splits.validation)), row * len(assembly.spare_targets)
    saving = _seconds(lambda: updates.gram) + 2 * simulation.weights.nbytes / _SAVED_A_SECOND
    return Pace(float(client), defense, evaluation + saving, spare + _DRAWING)


def spoken(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 100
        else f"{seconds / 60:.1f} min"
        if seconds < 6000
        else f"{seconds / 3600:.1f} h"
    )


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started
