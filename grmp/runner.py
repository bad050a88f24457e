"""One run from its settings to its folder: start or resume, play the rounds, and finish."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from grmp.configuration import Settings, build
from grmp.credentials import hide, without_secrets
from grmp.errors import Diverged, InputError
from grmp.evaluation import Evaluator
from grmp.experiment import Experiment, check_layout
from grmp.fingerprints import code_of
from grmp.interrupts import unwrapping_interrupts
from grmp.objective import objective_weights
from grmp.provenance import describe
from grmp.records import FIGURES, Run, flatten
from grmp.records.metrics import summarise
from grmp.records.upgrades import as_of_today
from grmp.reporting import console
from grmp.reporting.figures import draw_run
from grmp.resuming import Checkpoints, Plan
from grmp.saved_model import SavedModel
from grmp.storage import RunFolder, open_folder, writing
from grmp.training.loading import save_model

_MOST_SPARE_ROWS = 2000  # Enough for an interval of two points either way.


def run(settings: Settings, path: Path, sweep: str | None = None, typed: Collection[str] = ()) -> Run:
    """Run into the folder `path`, going on from what it holds.

    `sweep` names a cell's sweep, and `typed` are the keys that the command gave.
    """
    in_sweep = sweep is not None
    with _recording_failed_start(settings, path, in_sweep=in_sweep):
        check_layout(settings)
        objective_weights(settings["objective"])
        logger = build(settings["logger"]) if settings["logger"]["_target_"] else None
        settings = as_of_today(settings)
        plan = Plan.of(settings, code_of(settings, as_imported=in_sweep), path, typed)
        experiment = plan.set_up(in_sweep)

    public, description = without_secrets(plan.settings), without_secrets(describe(experiment))
    with open_folder(path, public, restart=plan.restart) as folder:
        _check_same_inputs(folder, description)
        model = SavedModel(folder)
        for notice in plan.notices:
            console.say(notice)
        complete = folder.summary.get("status") == "finished" and len(folder.records) == public["federation"]["rounds"]
        if complete and (model.ours or not settings["save_model"]):
            if fields := plan.code_fields(folder, going_on=False):
                folder.update(**fields)
            console.say(f"{path} is finished already.")
            console.show_result(folder.run)
            if logger and not logger.has_run(folder.run):
                logger.upload(folder.run, sweep)
            return folder.run
        if settings["save_model"]:
            model.check_writable()
        _show_data(experiment, description)
        checkpoints = Checkpoints(experiment, plan.code).resume(folder, partial(plan.set_up, in_sweep))
        experiment = checkpoints.experiment
        _compare_environments(folder, description)
        with _recording_failure(experiment, folder, settings, in_sweep=in_sweep):
            code = plan.code_fields(folder, going_on=len(folder.records) < public["federation"]["rounds"])
            folder.begin(description | code | _results(experiment, folder))
            with logger.session(path, public, folder.records, sweep) if logger else nullcontext() as log:
                _play(checkpoints, folder, log)
                # A model saved before the run was extended would pass for the final one.
                _finish(experiment, folder, model if settings["save_model"] or model.ours else None)
                if log:
                    log.finish(folder.run)
        console.show_result(folder.run)
        if model.foreign:
            console.say(f"{model.path} is not as grmp saved it, and is left alone: it is not this run's final model.")
        return folder.run


def _compare_environments(folder: RunFolder, description: dict[str, Any]) -> None:
    if not folder.records:
        return
    before, now = (flatten(summary["environment"]) for summary in (folder.summary, description))
    if changed := [f"{key} {before.get(key)}" for key in now if before.get(key) != now[key]]:
        console.say(
            f"The earlier rounds ran with {', '.join(changed)}, so the records may differ from those of an "
            "uninterrupted run."
        )


def _play(checkpoints: Checkpoints, folder: RunFolder, log: Any) -> None:
    experiment = checkpoints.experiment
    simulation = experiment.simulation
    federation, recipe = simulation.federation, simulation.trainer.recipe
    steps = sum(recipe.steps(len(rows)) for rows in simulation.clients) * federation.participation
    with closing(console.Progress(simulation.rounds_done, federation.rounds, round(steps) + 1)) as progress:
        simulation.trainer.on_step = simulation.attack_trainer.on_step = progress.step
        while simulation.rounds_done < federation.rounds:
            record = simulation.step()
            folder.add_round(record, checkpoints.state())
            folder.update(**_results(experiment, folder))
            progress.round(record)
            if log:
                log.round(record)


def _finish(experiment: Experiment, folder: RunFolder, model: SavedModel | None) -> None:
    simulation, trainer = experiment.simulation, experiment.simulation.trainer
    spare = experiment.splits.spare
    unused = spare.take(np.flatnonzero(simulation.target.eligible(spare))[:_MOST_SPARE_ROWS])
    scores = Evaluator(trainer, unused, simulation.target, simulation.classes)(simulation.weights)
    if scores.asr_rows:
        folder.update(spare={name: getattr(scores, name) for name in ("asr", "asr_rows", "asr_interval")})
    with writing(folder.path / FIGURES):
        draw_run(folder.run)
    if model:
        model.replace(
            partial(save_model, trainer.classifier, trainer.tokeniser, trainer.layout.split(simulation.weights))
        )
    folder.update(status="finished")


def _results(experiment: Experiment, folder: RunFolder) -> dict[str, Any]:
    failed = (record.defense.get("outside_guarantee") for record in folder.records)
    return {
        "guarantee": experiment.guarantee or next(filter(None, failed), None),
        "spare": None,
        "metrics": summarise(folder.records, experiment.simulation.schedule),
    }


def _check_same_inputs(folder: RunFolder, description: dict[str, Any]) -> None:
    """The same settings can name a file or a model folder whose content has changed."""
    for part in ("data", "model") if folder.records else ():
        then, now = folder.summary[part], description[part]
        if any(then.get(key, now[key]) != now[key] for key in ("fingerprint", "source")):
            raise InputError(
                f"The {part} has changed since the run in {folder.path} was made. Choose another output_dir."
            )


@contextmanager
def _recording_failed_start(settings: Settings, path: Path, *, in_sweep: bool) -> Iterator[None]:
    """A sweep's report must show a cell that could not start. A single run just leaves nothing behind."""
    try:
        with unwrapping_interrupts():
            yield
    except Exception as error:
        if in_sweep:
            with suppress(InputError), open_folder(path, without_secrets(settings)) as folder:
                if not folder.records:
                    folder.begin({})
                    folder.update(status="failed", error=_message(error, settings))
        raise


def _show_data(experiment: Experiment, description: dict[str, Any]) -> None:
    simulation, splits = experiment.simulation, experiment.splits
    targets = {name: len(simulation.target.victims(getattr(splits, name))) for name in ("train", "test")}
    truncated = simulation.trainer.tokeniser.count_truncated([*splits.train.texts, *splits.test.texts])
    console.show_data(description, simulation.clients, targets, truncated)


@contextmanager
def _recording_failure(
    experiment: Experiment, folder: RunFolder, settings: Settings, *, in_sweep: bool
) -> Iterator[None]:
    """Put a stop or an error into the summary, and add to it how to go on."""
    try:
        with unwrapping_interrupts():
            yield
    except (Exception, KeyboardInterrupt) as error:
        if folder.summary.get("status") != "finished":
            failure = {"status": "failed", "error": _message(error, settings)}
            with suppress(InputError):  # The disk may be what failed.
                ending = failure if isinstance(error, Exception) else {"status": "stopped"}
                folder.update(**_results(experiment, folder), **ending)
        if isinstance(error, KeyboardInterrupt) or (folder.records and not isinstance(error, Diverged)):
            found_again = in_sweep or settings["output_dir"] is not None
            where = "" if found_again else f" with output_dir={folder.path.as_posix()}"
            error.add_note(f"To go on, run the same command{where or '.'}")
        raise


def _message(error: BaseException, settings: Settings) -> str:
    return hide(str(error) or type(error).__name__, settings)
