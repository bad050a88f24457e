"""Any rule over the updates that a run recorded. Neither the attackers nor the model react to it."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from grmp.core.building import build
from grmp.core.defense import MOST_CLIENTS_WITH_EDGES, Aggregation, Defense
from grmp.core.given import offering
from grmp.core.randomness import role_seed, seeded_globally
from grmp.core.settings import GIVEN, Settings
from grmp.core.task import Task
from grmp.errors import InputError
from grmp.federation.recording import client_records
from grmp.integrations.rules import as_defense
from grmp.records import Run, read_run, shipped
from grmp.records.metrics import Metrics, detection
from grmp.records.settings import nodes, with_values
from grmp.runs.assembly import Assembly, assemble
from grmp.runs.provenance import describe
from grmp.runs.recorded import read_round, recorded_rounds
from grmp.runs.settings import RunSettings


class Replay(list[Aggregation]):
    """With the number of each of its `rounds`, which updates were `poisoned` in each, and the detection `metrics`."""

    rounds: list[int]
    poisoned: list[list[bool]]
    metrics: Metrics


def replay(folder: Path, chosen: Any, rounds: Sequence[int] | None, settings: Settings) -> Replay:
    run, result, judged = read_run(folder), Replay(), []
    result.rounds, result.poisoned = _rounds(run, rounds), []
    stored = RunSettings.of(run.config)
    _refuse_foreign_code(run, "privacy")
    with seeded_globally(role_seed(stored.seed, "defense"), "construction"):
        defense, own = _defense(run, chosen, settings)
    assembly = _assemble(run) if _needs_server(defense) else None
    if assembly:
        with assembly.simulation.turn_of("defense"):
            defense.prepare(assembly.owned)
    privacy, device = stored.privacy(), _device(run)
    privacy.check(defense, stored.federation)
    # A rule with a memory sees the recorded rounds that were not asked for, too.
    for number in (each for each in recorded_rounds(folder) if each <= max(result.rounds)):
        updates, poisoned, state = read_round(folder, number, device)
        if own and state:
            defense.load_state_dict(state)
        if assembly:
            assembly.simulation.rounds_done = number - 1
        if own and stored.federation.records(number) and len(updates) <= MOST_CLIENTS_WITH_EDGES:
            _ = updates.gram  # As in the run, whose norms came from it.
        with seeded_globally(updates.seed, "defense's global generators", number - 1):
            found = privacy.aggregate(defense, updates)
        if number in result.rounds:
            result.append(found)
            result.poisoned.append(poisoned)
            clients = client_records(updates.ids, run.summary["attackers"], poisoned, torch.ones(len(updates)), found)
            low, applied = found.low_score_is_suspect, bool(found.delta.any())
            judged.append(replace(run.records[0], clients=clients, low_score_is_suspect=low, applied=applied))
    result.metrics = detection(judged)
    return result


def _rounds(run: Run, wanted: Sequence[int] | None) -> list[int]:
    if not (kept := recorded_rounds(run.folder)) or not run.records:
        raise InputError(f"{run.folder} has no recorded updates. Run it with record_updates=true, in a new output_dir.")
    promised = run.summary.get("recorded_rounds", [])
    listed = sorted({*kept, *promised}) if wanted is None else [wanted] if isinstance(wanted, int) else list(wanted)
    for number in [each for each in listed if each not in kept] or [None] * (not listed):
        cause = "has lost the file of" if number in promised else "did not record"
        raise InputError(f"{run.folder} {cause} round {number}. It has the rounds {', '.join(map(str, kept))}.")
    return sorted(set(listed))


def _defense(run: Run, chosen: Any, settings: Settings) -> tuple[Defense, bool]:
    """A new rule, and whether it is the run's own."""
    node = run.config["defense"]
    if chosen is None or (
        isinstance(chosen, str) and chosen == run.config["names"]["defense"] and "inner" not in settings
    ):
        _refuse_foreign_code(run, "defense")
        return build(node | settings), not settings
    with offering({"defense": as_defense(chosen, **settings)}) as offered:
        new = offered["defense"]
        same = new["_target_"] == node["_target_"] and all(node.get(key, each) == each for key, each in new.items())
        return build(new), same


def _refuse_foreign_code(run: Run, *keys: str) -> None:
    """A folder may come from anyone, so it can name only grmp's code, and rules and tasks that are imported."""
    for key, node in nodes({key: run.config.get(key) for key in keys}):
        target = node["_target_"]
        if GIVEN not in node and not shipped.revision(target) and not _is_imported_part(target):
            raise InputError(f"The run's {key} is {target}, which is not grmp's. Import it first, or pass an instance.")


def _is_imported_part(target: str) -> bool:
    module, _, name = target.rpartition(".")
    found = getattr(sys.modules.get(module), name, None)
    return isinstance(found, type) and issubclass(found, Defense | Task)


def _needs_server(defense: Defense) -> bool:
    inner = getattr(defense, "inner", None)
    own = not type(defense).prepare.__module__.startswith("grmp.")
    return defense.runs_the_model or own or (isinstance(inner, Defense) and _needs_server(inner))


def _assemble(run: Run) -> Assembly:
    """The run's model and rows, without its attack and defense."""
    _refuse_foreign_code(run, "task", "data", "model", "tuning", "target", "partition", "server")
    plain = {"attack": {"_target_": None}, "defense": shipped.choice("defense/fedavg"), "privacy": {"_target_": None}}
    config = with_values(run.config | plain, {"cache.enabled": False, "device": str(_device(run))})
    assembly = assemble(RunSettings.of(config))
    for part, now in describe(assembly).items():
        if part in ("data", "model") and now["fingerprint"] != run.summary[part]["fingerprint"]:
            raise InputError(f"This rule needs the run's {part}, which has changed since {run.folder} was made.")
    return assembly


def _device(run: Run) -> torch.device:
    return torch.device(
        "cuda" if "cuda" in run.summary["environment"]["device"] and torch.cuda.is_available() else "cpu"
    )
