"""The command `grmp-lab`. Its heavy imports wait until they are needed, so that `--help` is quick."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from grmp.code_changes import POLICIES, CodeChange
from grmp.commands import launch, typed_keys
from grmp.configuration import Settings, build
from grmp.errors import InputError, check_choice
from grmp.fingerprints import code_of
from grmp.records.settings import with_values
from grmp.records.upgrades import as_of_today, kept_values


def main() -> None:
    if sys.argv[1:2] in (["manifest"], ["verify"]):
        from grmp.lab import integrity

        sys.exit(integrity.main(sys.argv[1:]))
    launch(lambda settings, output, sweep: run_task(settings, output, sweep, typed_keys()), "grmp.conf.lab")


def run_task(settings: Settings, output: Path, sweep_folder: Path | None, typed: Collection[str] = ()) -> float:
    """Run one experiment, unless its folder holds it already. Returns the recovered accuracy."""
    from grmp.lab import experiment, folder, report, sweep

    check_choice("on_code_change", settings.get("on_code_change"), POLICIES)
    settings, summary = as_of_today(settings), folder.read_summary(output)
    code = code_of(settings, as_imported=sweep_folder is not None)
    change = CodeChange(output, (summary["settings"], summary["code"]), (settings, code)) if summary else None
    if change and change.restarts(settings["on_code_change"]):
        change = None
    if change:
        settings = with_values(settings, kept_values(settings, summary["settings"], summary["upgraded"], typed))
    samples = build(settings["data"])
    try:
        if sweep_folder:
            sweep.claim(sweep_folder)
        if change:
            folder.check_same(output, summary, experiment.identity(settings, samples))
            if fields := change.recorded(summary, 1, going_on=False):
                folder.write_summary(output, summary | fields)
            print(report.describe(summary), "", *change.notices(), sep="\n")
            print(f"This run is already in {output}, which is left as it is.")
        else:
            if not summary:
                folder.check_free(output, experiment.identity(settings, samples)["settings"])
            outcome = experiment.run(settings, samples)
            print(report.describe(outcome.summary))
            folder.write(output, outcome, code, restart=bool(summary))
            summary = outcome.summary
            print(f"\nWritten to {output}")
    except OSError as error:
        raise InputError(f"Cannot write to {output}: {error}. Make room, or choose another output_dir.") from error
    return float(summary["recovered"]["accuracy"])


class DrawCurves(Callback):
    """Once, when a sweep ends."""

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        from grmp.lab import sweep

        folder = Path(config.hydra.sweep.dir)
        try:
            if sweep.write(folder):
                print(f"\nThe sweep's curves: {folder / sweep.CURVES}.png and .md")
        except OSError as error:  # Hydra would make a warning of it.
            sys.exit(f"Error: Cannot write to {folder}: {error}. Once there is room, the same command goes on.")
