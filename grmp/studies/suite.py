"""The runs that an evaluation is made of, as overrides."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import fields
from importlib import resources
from shlex import join
from typing import NamedTuple

import yaml

from grmp.core.schedule import Schedule
from grmp.core.settings import Settings
from grmp.errors import InputError, check_number
from grmp.runs.composing import compose, compose_with, searching
from grmp.runs.overrides import keys_of
from grmp.runs.settings import for_its_task

GOALS = ("keywords", "trigger", "accuracy")
CONTROL, REFERENCE = "none", "fedavg"  # No attack, under the defense and without one.
SEARCHING = "tailored"


class Cell(NamedTuple):
    """One attack for one goal, on any seed."""

    goal: str
    attack: str

    @property
    def attacks(self) -> bool:
        return self.attack not in (CONTROL, REFERENCE)

    @property
    def control(self) -> "Cell":
        """Runs for the goal of accuracy are measured on the rows of the keywords."""
        return Cell("trigger" if self.goal == "trigger" else "keywords", CONTROL)


class Suite:
    def __init__(
        self, overrides: Sequence[str], quick: bool, config_dir: str | None = None, own: Settings | None = None
    ) -> None:
        """`own` is the node of a defense that was given as an object."""
        self._objects = {"defense": own} if own else {}
        self._composed: dict[tuple[Cell, int], Settings] = {}
        self._options, self._search = ["--config-dir", config_dir] if config_dir else [], searching(config_dir)
        overrides = [*self._search, *overrides]
        timing = {f"attack.{each.name}" for each in fields(Schedule)}
        for key in sorted(keys_of(overrides) - timing):
            if key.partition(".")[0] == "attack" or key == "threat.knows_rule":
                raise InputError(f"The evaluation chooses the attacks itself. Leave out {key}, or run grmp with it.")
        file = yaml.safe_load((resources.files("grmp.conf") / "suites.yaml").read_bytes())
        self.form, self.version = "quick" if quick else "full", file["version"]
        self._given = [each for each in overrides if keys_of([each]) - {"output_dir", "dry_run"}]
        self._attacks: dict[str, dict[str, list[str]]] = file[self.form]["attacks"]
        self._gentler: dict[str, list[str]] = file["gentler"]
        self.base = compose_with([*overrides, "attack=none"], self._objects)
        rule = self.base["defense"]["_target_"]  # An override may name another class than its YAML's.
        self.defense = (
            rule.rpartition(".")[2] if "defense._target_" in keys_of(overrides) else self.base["names"]["defense"]
        )
        check_number("seed", seed := self.base["seed"], 0, whole=True)
        self.screening_seed: int = seed
        self.confirming_seeds = [seed + 1 + index for index in range(file[self.form]["confirming_seeds"])]
        if Schedule.of(self.base["attack"]).start_round > self.base["federation"]["rounds"]:
            raise InputError("attack.start_round lies after the last round, so nothing would be attacked.")

        # The overrides of each goal's target. A user who names a trigger and no source has no goal of keywords.
        target = self.base["target"]
        plain = ["target.trigger=null"] * (target["trigger"] is not None)
        trigger = file["triggers"].get(self.base["names"]["task"], file["triggers"]["other"])
        triggered = [f"target.trigger={trigger}"] * (not plain) + ["target.source=null", "target.keywords=[]"]
        self._targets = {"keywords": plain, "trigger": triggered, "accuracy": plain}
        self.goals: Sequence[str] = GOALS
        if "target" not in for_its_task(self.base, ()):  # Its task has one goal of its own.
            self._targets, self.goals = {goal: [] for goal in GOALS}, ("keywords", "accuracy")
        elif (
            plain
            and compose([*overrides, "attack=none", *plain])["target"]["source"] is None
            and not target["keywords"]
        ):
            self._targets, self.goals = dict.fromkeys(GOALS, triggered), GOALS[1:]

    @property
    def attacks(self) -> list[Cell]:
        return [Cell(goal, attack) for goal in self.goals for attack in self._attacks[goal]]

    def gentler(self, cell: Cell) -> Cell | None:
        ladder = [SEARCHING, *self._gentler]
        return Cell(cell.goal, ladder[ladder.index(cell.attack) + 1]) if cell.attack in ladder[:-1] else None

    def overrides(self, cell: Cell, seed: int) -> list[str]:
        attack = self._attacks[cell.goal].get(cell.attack, ["attack=none"])
        if cell.attack in self._gentler:
            attack = self._attacks[cell.goal][SEARCHING] + self._gentler[cell.attack]
        own = [*attack, *self._targets[cell.goal], f"seed={seed}", *["defense=fedavg"] * (cell.attack == REFERENCE)]
        kept = (each for each in self._given if not keys_of([each]) & keys_of(own))
        if cell.attack == REFERENCE:
            kept = (each for each in kept if not each.lstrip("+~").startswith(("defense.", "defense@")))
        return [*kept, *own]

    def settings(self, cell: Cell, seed: int) -> Settings:
        if (cell, seed) not in self._composed:
            objects = {} if cell.attack == REFERENCE else self._objects
            self._composed[cell, seed] = compose_with(self.overrides(cell, seed), objects)
        return deepcopy(self._composed[cell, seed])

    def command(self, cell: Cell, seed: int) -> str:
        if self._objects:
            return f"grmp.run({', '.join(map(repr, self.overrides(cell, seed)))}, defense=<your {self.defense}>)"
        return join(
            ["grmp", *self._options, *(each for each in self.overrides(cell, seed) if each not in self._search)]
        )
