"""One run from its settings to its folder: start or resume, play the rounds, and finish."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from grmp.configuration import Settings, build
from grmp.credentials import hide, without_secrets
from grmp.errors import InputError
from grmp.evaluation import Evaluator
from grmp.experiment import Experiment, check_layout, set_up
from grmp.interrupts import unwrapping_interrupts
from grmp.metrics import summarise
from grmp.objective import objective_weights
from grmp.provenance import describe
from grmp.records import FIGURES, Run, flatten
from grmp.reporting import console
from grmp.reporting.figures import draw_run
from grmp.storage import MODEL, RunFolder, open_folder, writing
from grmp.training.loading import save_model

_MOST_SPARE_ROWS = 2000  # Enough for an interval of two points either way.


def run(settings: Settings, path: Path, sweep: str | None = None) -> Run:
    """Run into the folder `path`, going on from what it holds. `sweep` names a cell's sweep."""
    public = without_secrets(settings)
    try:
        with unwrapping_interrupts():
            check_layout(settings)
            objective_weights(settings["objective"])
            logger = build(settings["logger"]) if settings["logger"]["_target_"] else None
            experiment = set_up(settings)
    except Exception as error:
        # A sweep's report must show a cell that could not start. A single run just leaves nothing behind.
        if sweep is not None:
            with suppress(InputError), open_folder(path, public) as folder:
                if not folder.records:
                    folder.begin({})
                    folder.update(status="failed", error=_message(error, settings))
        raise

    simulation, description = experiment.simulation, without_secrets(describe(experiment))
    with open_folder(path, public) as folder:
        _check_same_inputs(folder, description)
        has_model = (path / MODEL).exists()
        complete = folder.summary.get("status") == "finished" and len(folder.records) == simulation.federation.rounds
        if complete and (has_model or not settings["save_model"]):
            console.say(f"{path} is finished already.")
            if logger and not logger.has_run(path):
                logger.upload(folder.run, sweep)
            return folder.run
        _show_data(experiment, description)
        _resume(experiment, folder, description)
        with _recording_failure(experiment, folder, settings, in_sweep=sweep is not None):
            folder.begin(description | _results(experiment, folder))
            with logger.session(path, public, folder.records, sweep) if logger else nullcontext() as log:
                _play(experiment, folder, log)
                # A model saved before the run was extended would pass for the final one.
                _finish(experiment, folder, settings["save_model"] or has_model)
                if log:
                    log.finish(folder.run)
        console.show_result(folder.run)
        return folder.run


def _resume(experiment: Experiment, folder: RunFolder, description: dict[str, Any]) -> None:
    simulation = experiment.simulation
    if not (state := folder.resume(simulation.trainer.device)):
        return
    simulation.load_state_dict(state)
    console.say(f"Going on after round {simulation.rounds_done}.")
    before, now = (flatten(summary["environment"]) for summary in (folder.summary, description))
    if changed := [f"{key} {before.get(key)}" for key in now if before.get(key) != now[key]]:
        console.say(
            f"The earlier rounds ran with {', '.join(changed)}, so the records may differ from those of an "
            "uninterrupted run."
        )


def _play(experiment: Experiment, folder: RunFolder, log: Any) -> None:
    simulation = experiment.simulation
    federation, trainer = simulation.federation, simulation.trainer
    steps = sum(trainer.recipe.steps(len(rows)) for rows in simulation.clients) * federation.participation
    with closing(console.Progress(simulation.rounds_done, federation.rounds, round(steps) + 1)) as progress:
        trainer.on_step = progress.step
        while simulation.rounds_done < federation.rounds:
            record = simulation.step()
            folder.add_round(record, simulation.state_dict())
            folder.update(**_results(experiment, folder))
            progress.round(record)
            if log:
                log.round(record)


def _finish(experiment: Experiment, folder: RunFolder, with_model: bool) -> None:
    simulation, trainer = experiment.simulation, experiment.simulation.trainer
    spare = experiment.splits.spare
    unused = spare.take(np.flatnonzero(simulation.target.eligible(spare))[:_MOST_SPARE_ROWS])
    scores = Evaluator(trainer, unused, simulation.target, simulation.classes)(simulation.weights)
    if scores.asr_rows:
        folder.update(spare={name: getattr(scores, name) for name in ("asr", "asr_rows", "asr_interval")})
    with writing(folder.path / FIGURES):
        draw_run(folder.run)
    if with_model:
        with writing(folder.path / MODEL):
            values = trainer.layout.split(simulation.weights)
            save_model(trainer.classifier, trainer.tokeniser, values, folder.path / MODEL)
    folder.update(status="finished")


def _results(experiment: Experiment, folder: RunFolder) -> dict[str, Any]:
    return {"spare": None, "metrics": summarise(folder.records, experiment.simulation.schedule.start_round)}


def _check_same_inputs(folder: RunFolder, description: dict[str, Any]) -> None:
    """The same settings can name a file or a model folder whose content has changed."""
    for part in ("data", "model"):
        if folder.records and folder.summary[part]["fingerprint"] != description[part]["fingerprint"]:
            raise InputError(
                f"The {part} has changed since the run in {folder.path} was made. Choose another output_dir."
            )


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
        if isinstance(error, KeyboardInterrupt) or folder.records:
            found_again = in_sweep or settings["output_dir"] is not None
            where = "" if found_again else f" with output_dir={folder.path.as_posix()}"
            error.add_note(f"To go on, run the same command{where or '.'}")
        raise


def _message(error: BaseException, settings: Settings) -> str:
    return hide(str(error) or type(error).__name__, settings)
