"""dry_run=true: all of a run's checks, and what it would need. Nothing is written."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from grmp.records import Run
from grmp.reporting import console
from grmp.runs import forecast, recorded
from grmp.runs.assembly import Assembly, assemble
from grmp.runs.credentials import without_secrets
from grmp.runs.plan import Plan
from grmp.runs.settings import RunSettings
from grmp.runs.storage import check_continues


def assemble_dry(settings: RunSettings) -> Assembly:
    return assemble(replace(settings, cache=replace(settings.cache, enabled=False)))


def target_rows(assembly: Assembly) -> dict[str, int]:
    """How many each attacker holds."""
    simulation, names = assembly.simulation, assembly.splits.client_names
    return {
        f"#{client} {names[client] if names else ''}".strip(): int(
            simulation.target.eligible(simulation.clients[client]).sum()
        )
        for client in simulation.coalition
    }


def describe(settings: RunSettings, plan: Plan, path: Path, earlier: Run | None) -> dict[str, Any]:
    """Print it, and return it as a summary."""
    done, rounds = 0, settings.federation.rounds
    if earlier and not plan.restart:
        check_continues(earlier, without_secrets(plan.stored))
        done = earlier.records[-1].round
    assembly = assemble_dry(settings)
    simulation, vector = assembly.simulation, assembly.simulation.weights.nbytes
    memory = psutil.Process().memory_info().rss + assembly.memory
    disk = recorded.check_room(path, simulation, recorded.chosen_rounds(settings.record_updates, rounds), done)
    kept = simulation.defense.vectors_held(settings.federation.per_round, settings.federation.clients, rounds)
    disk += vector * (2 + kept + len(simulation.server.remembers) + settings.save_model) + 1_000_000
    seconds = forecast.measure(assembly).run(assembly, simulation.attack, done + 1) if done < rounds else 0.0
    held = target_rows(assembly)
    console.show_facts(
        {
            "Folder": f"{path}: " + ("finished already" if done == rounds else f"{done} of {rounds} rounds done"),
            "Rows": {name: len(getattr(assembly.splits, name)) for name in ("train", "validation", "test", "server")},
            "Target rows": held and held | {"test": int(simulation.target.eligible(assembly.splits.test).sum())},
            "Defense": assembly.guarantee and f"runs outside its guarantee: {assembly.guarantee}",
            "Time": f"about {forecast.spoken(seconds)}, or less if rounds are in the cache",
            "Memory": f"about {memory / 1e9:.1f} GB",
            "Disk": f"about {disk / 1e9:.2f} GB, and the cache",
            "Dry run": "nothing was written",
        }
    )
    facts = {"rounds": done, "seconds": seconds, "memory_bytes": memory, "disk_bytes": disk, "target_rows": held}
    return {"status": "dry_run", "attackers": simulation.coalition} | facts
