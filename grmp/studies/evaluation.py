"""A defense's worst case: screen a suite of attacks on one seed, and confirm the worst on others."""

import io
import json
import math
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from timeit import repeat
from typing import Any

import numpy as np

from grmp.core.examples import Examples
from grmp.core.learner import Job
from grmp.core.schedule import Schedule
from grmp.errors import Diverged, InputError
from grmp.records.reading import CONFIG
from grmp.records.upgrades import as_of_today
from grmp.reporting import console
from grmp.reporting.page import PAGE
from grmp.reporting.verdicts import verdict_page, verdict_text
from grmp.runs import runner
from grmp.runs.assembly import assemble
from grmp.runs.composing import compose
from grmp.runs.credentials import hide, without_secrets
from grmp.runs.folders import ELSEWHERE, RUNS, folder_or, write_text, writing
from grmp.runs.overrides import keys_of
from grmp.runs.settings import RunSettings, for_its_task
from grmp.studies.cells import sweep_name
from grmp.studies.suite import CONTROL, REFERENCE, SEARCHING, Cell, Suite
from grmp.studies.verdict import Measured, Outcome, judge, worst_first

VERDICT = "verdict.json"
_MARK = ".grmp-evaluation"
_SEARCHING_COST = 2.2  # A round of attack=tailored, in honest rounds.


def evaluate(overrides: Sequence[str], *, quick: bool = False, config_dir: str | None = None) -> dict[str, Any]:
    """Run what the folder lacks, write the verdict and its page there, and return the verdict."""
    suite = Suite(overrides, quick, config_dir)
    folder = folder_or(suite.base["output_dir"], RUNS / sweep_name(f"evaluation {suite.form}", overrides))
    if not (folder / _MARK).exists() and any((folder / name).exists() for name in (VERDICT, PAGE, CONFIG)):
        raise InputError(f"{folder} holds other results. {ELSEWHERE}")
    console.say(_forecast(suite))
    console.say(f"The evaluation's folder is {folder}. If it is stopped, the same command goes on.\n")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).touch()
    runs = _Runs(suite, folder)

    for cell in suite.attacks:
        runs.precise(cell, [suite.screening_seed])
    screened = [each for each in runs.measured.values() if each.cell.attacks]
    seeds, worst = suite.confirming_seeds or [suite.screening_seed], {}
    for goal in suite.goals:
        confirmed = (runs.precise(each.cell, seeds) for each in worst_first(goal, screened))
        worst[goal] = next((each for each in confirmed if each.counts_for(goal)), None)
    clean, reference = (runs.measure(Cell("keywords", attack), seeds) for attack in (CONTROL, REFERENCE))

    # A crude attack with another goal may do more to accuracy, if it was run on these seeds too.
    on_those = (each for each in runs.measured.values() if each.cell.attacks and each.outcomes[0].seed == seeds[0])
    worst["accuracy"] = next(iter(worst_first("accuracy", on_those)), None)

    verdict: dict[str, Any] = without_secrets(judge(suite, list(runs.measured.values()), worst, clean, reference))
    shown = {goal: each.outcomes[0].records for goal, each in worst.items() if each}
    write_text(folder / PAGE, verdict_page(verdict, shown))
    write_text(folder / VERDICT, json.dumps(verdict, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
    console.say(f"\n{verdict_text(verdict)}\n\nPage: {folder / PAGE}")
    return verdict


class _Runs:
    """Each run once, beside its control."""

    def __init__(self, suite: Suite, folder: Path) -> None:
        self._suite, self._folder = suite, folder
        self._outcomes: dict[tuple[Cell, int], Outcome] = {}
        self.measured: dict[tuple[Cell, int], Measured] = {}

    def measure(self, cell: Cell, seeds: Sequence[int]) -> Measured:
        controls = [self._outcome(cell.control, seed) for seed in seeds]
        found = Measured(cell, [self._outcome(cell, seed) for seed in seeds], controls)
        return self.measured.setdefault((cell, seeds[0]), found)

    def precise(self, cell: Cell, seeds: Sequence[int]) -> Measured:
        """The attack, or a gentler form if it is too crude to count for its goal."""
        found, gentler = self.measure(cell, seeds), self._suite.gentler(cell)
        return (
            self.precise(gentler, seeds) if gentler and not found.failed and not found.counts_for(cell.goal) else found
        )

    def _outcome(self, cell: Cell, seed: int) -> Outcome:
        if (cell, seed) not in self._outcomes:
            self._outcomes[cell, seed] = outcome = self._run(cell, seed)
            for name in (VERDICT, PAGE):  # Those of an earlier evaluation must not outlast its runs.
                (self._folder / name).unlink(missing_ok=True)
            figures = outcome.error or f"mean ASR {outcome.mean('asr'):6.1%}  accuracy {outcome.mean('accuracy'):6.1%}"
            console.say(f"Seed {seed}  {cell.goal:<9} {cell.attack:<18} {figures}")
        return self._outcomes[cell, seed]

    def _run(self, cell: Cell, seed: int) -> Outcome:
        """What the attack or the defense raises is a finding. Any other error stops the evaluation."""
        overrides, path = self._suite.overrides(cell, seed), self._folder / "runs" / f"{cell.goal}-{cell.attack}-{seed}"
        settings = compose(overrides)
        try:
            with redirect_stdout(io.StringIO()):
                run = runner.run(settings, path, self._folder.resolve().name, keys_of(overrides))
        except Exception as error:
            culprit = "divergence" if isinstance(error, Diverged) else getattr(error, "raised_by", None)
            if culprit is None or (not cell.attacks and isinstance(error, InputError)):
                raise
            message = hide(
                str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}", settings
            )
            return Outcome(seed, [], Schedule(), culprit, message)
        return Outcome(seed, run.records, Schedule.of(run.config["attack"]))


def _forecast(suite: Suite) -> str:
    """From the time of a few batches. It also refuses bad settings before anything is written."""
    overrides = suite.overrides(Cell("keywords", CONTROL), suite.screening_seed)
    settings = RunSettings.of(for_its_task(as_of_today(compose(overrides)), keys_of(overrides)))
    simulation = assemble(settings).simulation
    trainer, rows = simulation.attack_trainer, Examples.join(simulation.clients)
    sample = rows.take(np.arange(min(len(rows), 4 * settings.training.batch_size)))
    jobs = [Job(sample, seed) for seed in range(trainer.workers.count)]
    seconds = min(repeat(partial(trainer.train, simulation.weights, jobs), number=1, repeat=2))
    a_round = seconds * len(rows) * settings.federation.participation / (len(jobs) * len(sample))

    rounds, seeds = settings.federation.rounds, len(suite.confirming_seeds)
    attacked = rounds - settings.schedule.start_round + 1
    screening = sum(_SEARCHING_COST if cell.attack == SEARCHING else 1 for cell in suite.attacks)
    cost = rounds * (1 + seeds + max(1, seeds)) + attacked * (screening + seeds * len(suite.goals) * _SEARCHING_COST)
    more = ", and longer because this defense runs the model" * simulation.defense.runs_the_model
    return f"The {suite.form} evaluation will take about {math.ceil(cost * a_round / 60)} min from scratch{more}."
