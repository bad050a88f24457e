"""One run from its settings to its folder: start or resume, play the rounds, and finish."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from grmp.core.defense import RoundUpdates
from grmp.core.settings import Settings
from grmp.errors import Diverged, InputError
from grmp.federation.recording import success
from grmp.records import FIGURES, Run, flatten
from grmp.records.metrics import summarise
from grmp.records.upgrades import as_of_today
from grmp.reporting import console
from grmp.reporting.figures import draw_run
from grmp.runs import dry_run, recorded
from grmp.runs.assembly import Assembly, assemble
from grmp.runs.credentials import hide, without_secrets
from grmp.runs.folders import writing
from grmp.runs.interrupts import unwrapping_interrupts
from grmp.runs.plan import Plan
from grmp.runs.predictions import Predictions
from grmp.runs.provenance import describe
from grmp.runs.resuming import Checkpoints
from grmp.runs.saved_model import SavedModel
from grmp.runs.settings import RunSettings, for_its_task
from grmp.runs.storage import RunFolder, open_folder, stored_run


def run(composed: Settings, path: Path, sweep: str | None = None, typed: Collection[str] = ()) -> Run:
    """Run into the folder `path`, going on from what it holds.

    `sweep` names a cell's sweep, and `typed` are the keys that the command gave.
    """
    in_sweep = sweep is not None
    with _recording_failed_start(composed, path, in_sweep=in_sweep):
        earlier, today = stored_run(path), for_its_task(as_of_today(composed), typed)
        plan = Plan.of(today, path, (earlier.config, earlier.summary) if earlier else None, typed, in_sweep)
        settings = RunSettings.of(plan.effective)
        logger = settings.logger() if settings.logger else None
        fresh = partial(assemble, settings, in_sweep=in_sweep, shared_seed=plan.upgraded.get("shared_seed", False))
        if settings.dry_run:
            return Run(path, without_secrets(plan.stored), [], dry_run.describe(settings, plan, path, earlier))
        assembly = fresh()
        to_record = recorded.chosen_rounds(settings.record_updates, settings.federation.rounds)
        done = earlier.records[-1].round if earlier and not plan.restart else 0
        room = recorded.check_room(path, assembly.simulation, to_record, done)

    public, description = without_secrets(plan.stored), without_secrets(describe(assembly))
    with open_folder(path, public, restart=plan.restart) as folder:
        _check_same_inputs(folder, description)
        model, predictions = SavedModel(folder), Predictions(folder, settings.save_predictions)
        for notice in plan.notices:
            console.say(notice)
        complete = folder.summary.get("status") == "finished" and folder.rounds_done == settings.federation.rounds
        if complete and (model.ours or not settings.save_model) and predictions.ours == predictions.due:
            if fields := plan.code_fields(folder.summary, folder.rounds_done, going_on=False):
                folder.update(**fields)
            console.say(f"{path} is finished already.")
            console.show_result(folder.run)
            if logger and not logger.has_run(folder.run):
                logger.upload(folder.run, sweep)
            return folder.run
        if settings.save_model:
            model.check_writable()
        _show_data(assembly, description, {"Recording": f"{room / 1e9:.2f} GB of updates"} if room else {})
        checkpoints = Checkpoints(assembly, plan.code).resume(folder, fresh)
        assembly, done = checkpoints.assembly, folder.rounds_done
        _compare_environments(folder, description)
        found_again = in_sweep or settings.output_dir is not None
        with _recording_failure(assembly, folder, partial(_message, settings=composed), found_again=found_again):
            code = plan.code_fields(folder.summary, done, going_on=done < settings.federation.rounds)
            folder.begin(description | code | _results(assembly, folder))
            with logger.session(path, public, folder.records, sweep) if logger else nullcontext() as log:
                assembly.simulation.on_updates = partial(_keep, assembly, folder.path, {*to_record}, predictions)
                _play(checkpoints, folder, log, settings.save_seconds)
                if predictions.due:
                    predictions.write(assembly, fresh)
                # A model saved before the run was extended would pass for the final one.
                _finish(assembly, folder, model if settings.save_model or model.ours else None)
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


def _keep(
    assembly: Assembly,
    path: Path,
    rounds: set[int],
    predictions: Predictions,
    updates: RoundUpdates,
    poisoned: list[bool],
) -> None:
    predictions.watch(assembly, updates)
    if updates.round in rounds:
        after_gap = updates.round > 1 and updates.round - 1 not in rounds
        recorded.write_round(path, updates, poisoned, after_gap and assembly.simulation.defense.state_dict())


def _play(checkpoints: Checkpoints, folder: RunFolder, log: Any, save_seconds: float) -> None:
    assembly = checkpoints.assembly
    simulation, federation = assembly.simulation, assembly.simulation.federation
    steps = sum(map(simulation.trainer.steps, simulation.clients)) * federation.participation
    with closing(console.Progress(simulation.rounds_done, federation.rounds, round(steps) + 1)) as progress:
        simulation.on_stage = progress.stage
        for trainer in assembly.trainers:
            trainer.on_step = progress.step
        unsaved, due = [], 0.0
        while simulation.rounds_done < federation.rounds:
            unsaved.append(record := simulation.step())
            if time.monotonic() >= due or record.round == federation.rounds:
                folder.add_rounds(unsaved, checkpoints.state())
                folder.update(**_results(assembly, folder))
                for each in unsaved if log else ():
                    log.round(each)
                unsaved, due = [], time.monotonic() + save_seconds
            progress.round(record)


def _finish(assembly: Assembly, folder: RunFolder, model: SavedModel | None) -> None:
    simulation, trainer = assembly.simulation, assembly.simulation.trainer
    if len(unused := assembly.spare_targets):
        folder.update(spare=success(assembly.task.scorer(trainer, unused, simulation.target)(simulation.weights)))
    with writing(folder.path / FIGURES):
        draw_run(folder.run)
    if model:
        model.replace(partial(trainer.model.save, trainer.layout.split(simulation.weights)))
    folder.update(status="finished")


def _results(assembly: Assembly, folder: RunFolder) -> dict[str, Any]:
    failed = (record.defense.get("outside_guarantee") for record in folder.records)
    return {
        "guarantee": assembly.guarantee or next(filter(None, failed), None),
        "spare": None,
        **({"recorded_rounds": kept} if (kept := recorded.recorded_rounds(folder.path)) else {}),
        "metrics": summarise(folder.records, assembly.simulation.schedule),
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
        if in_sweep and settings.get("dry_run") is not True:
            with suppress(InputError), open_folder(path, without_secrets(settings)) as folder:
                if not folder.records:
                    folder.begin({})
                    folder.update(status="failed", error=_message(error, settings))
        raise


def _show_data(assembly: Assembly, description: dict[str, Any], more: dict[str, str]) -> None:
    simulation, splits = assembly.simulation, assembly.splits
    targets = {name: int(simulation.target.eligible(getattr(splits, name)).sum()) for name in ("train", "test")}
    details = assembly.task.describe(splits, simulation.trainer.model)
    console.show_data(description, list(map(len, simulation.clients)), {"Target rows": targets} | details | more)


@contextmanager
def _recording_failure(
    assembly: Assembly, folder: RunFolder, message: Callable[[BaseException], str], *, found_again: bool
) -> Iterator[None]:
    """Put a stop or an error into the summary, and add to it how to go on."""
    try:
        with unwrapping_interrupts():
            yield
    except (Exception, KeyboardInterrupt) as error:
        if folder.summary.get("status") != "finished":
            failure = {"status": "failed", "error": message(error)}
            with suppress(InputError):  # The disk may be what failed.
                ending = failure if isinstance(error, Exception) else {"status": "stopped"}
                folder.update(**_results(assembly, folder), **ending)
        if isinstance(error, KeyboardInterrupt) or (folder.records and not isinstance(error, Diverged)):
            where = "" if found_again else f" with output_dir={folder.path.as_posix()}"
            error.add_note(f"To go on, run the same command{where or '.'}")
        raise


def _message(error: BaseException, settings: Settings) -> str:
    return hide(str(error) or type(error).__name__, settings)
