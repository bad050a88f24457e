"""Settings to a simulation. Whatever is wrong with them is refused here, before any training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from grmp.core.defense import ServerView
from grmp.core.examples import Splits
from grmp.core.randomness import role_seed, seeded_globally
from grmp.core.task import Task
from grmp.errors import InputError
from grmp.federation.privacy.sealed import Privacy
from grmp.federation.rule_copy import RuleCopy
from grmp.federation.simulation import Simulation
from grmp.runs.memory import check_memory
from grmp.runs.rehearsal import check_privacy
from grmp.runs.settings import RunSettings
from grmp.runs.sharing import SharedAggregation
from grmp.training.caching import CachingTrainer
from grmp.training.trainer import Trainer

_MOST_SPARE_ROWS = 2000  # Enough for an interval of two points either way.


@dataclass(frozen=True)
class Assembly:
    simulation: Simulation
    task: Task[Any]
    splits: Splits[Any]
    guarantee: str | None  # The defense's condition that this federation fails, if any.
    trainers: tuple[Trainer, ...]
    owned: ServerView
    memory: int  # The bytes of the model-sized vectors.

    @property
    def spare_targets(self) -> Any:
        """Target rows that no split used, for the final model."""
        spare = self.splits.spare
        return spare.take(np.flatnonzero(self.simulation.target.eligible(spare))[:_MOST_SPARE_ROWS])


def assemble(settings: RunSettings, *, in_sweep: bool = False, shared_seed: bool = False) -> Assembly:
    """Cheap checks come first, then the data, then the model."""
    seed, federation, task, privacy = settings.seed, settings.federation, settings.task(), settings.privacy()
    server = settings.server(rate=federation.server_rate)
    with seeded_globally(role_seed(seed, "attack"), "construction"):
        attack = settings.attack() if settings.attack else None
        rule_copy = RuleCopy(settings.defense(), privacy) if attack and settings.threat.knows_rule else None
    if attack and settings.schedule.strength and not federation.attackers:
        raise InputError("federation.attackers is 0, so nobody can attack. For a clean run use attack=none.")
    with seeded_globally(role_seed(seed, "defense"), "construction"):
        defense = settings.defense()
    guarantee = privacy.check(defense, federation)

    splits = task.load_rows(seed)
    goal = task.goal(splits)
    if not goal.eligible(splits.test).any():
        raise InputError(
            f"None of the {len(splits.test)} test rows is a target, so the attack success rate is undefined. "
            f"Change {goal.advice}, or raise data.test_size."
        )
    federation = federation.among(splits.client_names)
    clients = federation.deal(splits.train, settings.partition, goal, seed)

    with seeded_globally(seed, "initial weights"):
        model = task.load_model(splits, choose_device(str(settings.device)), settings.training.fast)
    # A key cannot tell when a user's own network or loss has changed.
    known = model.network.definition and all(
        type(each).__module__.startswith("grmp.") for each in (model, model.network)
    )
    cache = settings.cache.open(public_data=splits.public, in_sweep=in_sweep) if known else None
    arguments = model, settings.training, federation.per_round
    trainer = CachingTrainer(*arguments, cache) if cache else Trainer(*arguments)
    held = defense.vectors_held(federation.per_round, federation.clients, federation.rounds)
    held += (2 * held + federation.per_round) * bool(rule_copy)  # The copy, and a trial's own copy and updates.
    held += len(server.remembers) + min(federation.clients, federation.per_round * federation.rounds) * bool(
        settings.training.worker_momentum
    )
    memory = check_memory(trainer, federation, held, attack is not None)
    simulation = Simulation(
        seed=seed,
        federation=federation,
        clients=clients,
        trainer=trainer,
        defense=defense,
        server=server,
        privacy=privacy,
        attack=attack,
        attack_trainer=trainer.unacquainted(),
        schedule=settings.schedule,
        target=goal,
        threat=settings.threat,
        test=task.scorer(trainer, splits.test, goal),
        validation=task.scorer(trainer, splits.validation, goal),
        weights=trainer.initial_weights(),
        rule_copy=rule_copy,
        shared_seed=shared_seed,
    )
    owned = ServerView(splits.server, defense_trainer := trainer.unacquainted(), server.gain)
    defense_trainer.round_now = trainer.round_now
    with simulation.turn_of("defense"):
        check_privacy(simulation, settings.defense, owned)
        defense.prepare(owned)
    # A rule on vectors alone is quicker than the cache.
    shared = defense.runs_the_model and type(privacy) is Privacy
    if isinstance(trainer, CachingTrainer) and settings.shipped_defense and shared:
        simulation.aggregate_clean = SharedAggregation(trainer, defense, settings.shipped_defense, owned)
    simulation.check_attack(len(splits.server))
    return Assembly(
        simulation, task, splits, guarantee, (trainer, simulation.attack_trainer, defense_trainer), owned, memory
    )


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    usable = ["cpu"] + [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if ("cuda:0" if name == "cuda" else name) not in usable:
        raise InputError(f"device={name} is not available here. Use one of: auto, {', '.join(usable)}.")
    return torch.device(name)
