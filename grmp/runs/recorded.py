"""The folder recorded_updates/ of a run: a safetensors file for each chosen round, which only its owner can read."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from grmp.core.defense import RoundUpdates
from grmp.core.files import PARTIAL, replacing
from grmp.core.geometry import digest
from grmp.core.layout import Layout
from grmp.errors import InputError, check_number
from grmp.federation.simulation import Simulation
from grmp.runs.folders import writing
from grmp.runs.remembering import is_plain

RECORDED = "recorded_updates"
_FORMAT = "1"


class Recorded(NamedTuple):
    updates: RoundUpdates
    poisoned: list[bool]
    state: dict[str, Any] | None  # What the run's rule remembered, if the round before was not recorded.


def chosen_rounds(setting: Any, rounds: int) -> list[int]:
    """What the setting `record_updates` stands for."""
    if isinstance(setting, bool | None):
        return list(range(1, rounds + 1)) if setting else []
    listed = setting if isinstance(setting, list) else [setting]
    for each in listed:
        check_number("record_updates is true, false or a list of rounds. Each", each, 1, rounds, whole=True)
    return sorted(set(listed))


def recorded_rounds(folder: Path) -> list[int]:
    names = (path.stem.removeprefix("round-") for path in (folder / RECORDED).glob("round-*.safetensors"))
    return sorted(int(name) for name in names if name.isdecimal())


def bytes_needed(simulation: Simulation, rounds: Sequence[int]) -> int:
    return len(rounds) * (simulation.federation.per_round + 1) * simulation.weights.nbytes


def check_room(folder: Path, simulation: Simulation, rounds: Sequence[int], done: int) -> int:
    """The bytes that the rounds after the first `done` will take."""
    if missed := sorted({each for each in rounds if each <= done} - set(recorded_rounds(folder))):
        raise InputError(
            f"{folder} has played round {missed[0]} without recording it. Record later rounds only, or choose "
            "another output_dir."
        )
    needed = bytes_needed(simulation, [each for each in rounds if each > done])
    free = shutil.disk_usage(
        next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
    ).free
    if needed and needed + 4 * simulation.weights.nbytes > free:  # Checkpoints need room too.
        raise InputError(
            f"record_updates needs {needed / 1e9:.2f} GB, and the disk has {free / 1e9:.2f} GB free. "
            "Name fewer rounds, as in record_updates=[6,7], or use tuning=lora."
        )
    return needed


def write_round(folder: Path, updates: RoundUpdates, poisoned: Sequence[bool], state: object) -> None:
    assert updates.broadcast is not None
    assert updates.layout
    tensors = {"deltas": updates.deltas.cpu(), "broadcast": updates.broadcast.cpu(), "sizes": updates.sizes.clone()}
    facts = {"ids": updates.ids, "round": updates.round, "seed": updates.seed, "poisoned": poisoned}
    facts |= {"shapes": updates.layout.shapes, "digests": {name: digest(each) for name, each in tensors.items()}}
    path = _path(folder, updates.round)
    draft = path.with_suffix(PARTIAL)
    with writing(path):
        path.parent.mkdir(0o700, exist_ok=True)
        if state and is_plain(state):
            with replacing(path.with_suffix(".rule.pt"), mode=0o600) as file:
                torch.save(state, file)
        try:
            save_file(tensors, draft, {"format": _FORMAT, "round": json.dumps(facts)})
            draft.chmod(0o600)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def read_round(folder: Path, number: int, device: torch.device) -> Recorded:
    path = _path(folder, number)
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["round"])
            tensors = {name: file.get_tensor(name) for name in facts["digests"]}
        if facts["round"] != number or any(digest(tensors[name]) != each for name, each in facts["digests"].items()):
            raise ValueError("its content is not what was written")
        memory = path.with_suffix(".rule.pt")
        state = (
            torch.load(memory, weights_only=True, map_location=None if device.type == "cuda" else "cpu")
            if memory.exists()
            else None
        )
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is cut short or damaged: {error}. Restore it, or record the run again.") from error
    deltas, broadcast = (tensors[name].to(device) for name in ("deltas", "broadcast"))
    layout = Layout(facts["shapes"])
    updates = RoundUpdates(tuple(facts["ids"]), deltas, tensors["sizes"], number, facts["seed"], broadcast, layout)
    return Recorded(updates, facts["poisoned"], state)


def _path(folder: Path, number: int) -> Path:
    return folder / RECORDED / f"round-{number}.safetensors"
