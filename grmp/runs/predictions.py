"""predictions.csv: what the model says to each test row before the attack, and at the end."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import xxhash
from torch import Tensor

from grmp.core.defense import RoundUpdates
from grmp.core.examples import Examples
from grmp.core.files import replacing
from grmp.errors import InputError
from grmp.records.reading import PREDICTIONS
from grmp.reporting.tables import Table
from grmp.runs.assembly import Assembly
from grmp.runs.folders import writing
from grmp.runs.storage import RunFolder

_HEADER = ("text", "label", "is_target", "before_attack", "final")


class _Reached(Exception):
    """The round in which the attack would start."""


class Predictions:
    """grmp replaces only a file that it wrote, and that nobody has changed. The summary has its hashes."""

    def __init__(self, folder: RunFolder, wanted: bool) -> None:
        self._folder, self.path = folder, folder.path / PREDICTIONS
        present = xxhash.xxh3_64_hexdigest(self.path.read_bytes()) if self.path.exists() else None
        self.ours = present in folder.summary.get("predictions", ())
        if wanted and present and not self.ours:
            raise InputError(f"{self.path} is not as grmp wrote it. Move it away, or leave out save_predictions.")
        self.due = wanted or self.ours  # Those of a shorter run would pass for the final ones.
        self._before: list[str] | None = None

    def watch(self, assembly: Assembly, updates: RoundUpdates) -> bool:
        if reached := (self.due and updates.round == assembly.simulation.schedule.start_round):
            assert updates.broadcast is not None
            self._before = _answers(assembly, updates.broadcast)
        return reached

    def write(self, assembly: Assembly, fresh: Callable[[], Assembly]) -> None:
        simulation = assembly.simulation
        final, (rows, is_target) = _answers(assembly, simulation.weights), _rows(assembly)
        if self._before is None and simulation.schedule.start_round <= simulation.rounds_done:
            self._play_trust_phase(fresh())
        texts, labels = assembly.task.shown(rows, assembly.splits.classes)
        cells = zip(texts, labels, map(str, is_target), self._before or final, final, strict=True)
        content = Table(_HEADER, list(cells)).csv().encode("utf-8-sig", "backslashreplace")  # Excel needs the mark.
        digest = xxhash.xxh3_64_hexdigest(content)
        self._folder.update(predictions=[*self._folder.summary.get("predictions", [])[-1:], digest])
        with writing(self.path), replacing(self.path) as file:
            file.write(content)

    def _play_trust_phase(self, assembly: Assembly) -> None:
        """For a run that was resumed after it."""

        def stop_there(updates: RoundUpdates, poisoned: object) -> None:
            if self.watch(assembly, updates):
                raise _Reached

        assembly.simulation.attack, assembly.simulation.on_updates = None, stop_there
        with suppress(_Reached):
            while True:
                assembly.simulation.step()


def _rows(assembly: Assembly) -> tuple[Examples, list[bool]]:
    """The test rows, then any that hold a trigger; and which of them are targets."""
    test, goal = assembly.splits.test, assembly.simulation.target
    victims = goal.victims(test) if goal.trigger is not None else test.take(np.empty(0, np.int64))
    return Examples.join([test, victims]), goal.mask(test).tolist() + [True] * len(victims)


def _answers(assembly: Assembly, weights: Tensor) -> list[str]:
    return assembly.task.answers(assembly.simulation.trainer, weights, _rows(assembly)[0], assembly.splits.classes)
