"""dry_run=true for a sweep, without Hydra's launcher, which would make the sweep's folder."""

from collections.abc import Sequence
from pathlib import Path

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from hydra.types import RunMode

from grmp.errors import InputError
from grmp.reporting.console import say
from grmp.runs import runner
from grmp.runs.composing import composed, resolve, searching
from grmp.runs.folders import folder_or
from grmp.runs.forecast import spoken
from grmp.runs.overrides import keys_of
from grmp.studies.cells import cell_folder
from grmp.studies.tally import is_search


def dry_sweep(arguments: Sequence[str], default: Path) -> bool:
    """Describe each cell of the command line's sweep. False if it is none."""
    options = next((arguments[at:] for at, each in enumerate(arguments) if each.startswith("-")), [])
    overrides = list(arguments[: len(arguments) - len(options)])
    parts = [part for each in options for part in (each.split("=", 1) if each.startswith("--") else [each])]
    search = searching(
        next((parts[at + 1] for at, each in enumerate(parts[:-1]) if each in ("--config-dir", "-cd")), None)
    )
    with composed([*search, *cells_of(overrides)[0]]) as config:
        sweeper = config.hydra.sweeper
        if not {"-m", "--multirun"} & {*options} and config.hydra.mode != RunMode.MULTIRUN:
            return False
        listed = [
            f"{key}={each}" for key, each in (sweeper.get("params") or {}).items() if key not in keys_of(overrides)
        ]
        trials, folder = sweeper.n_trials if is_search(sweeper) else None, folder_or(config.output_dir, default)
    cells, summaries, failed = cells_of([*listed, *overrides])[: 1 if trials else None], [], 0
    for number, cell in enumerate(cells, 1):
        say(f"Cell {number}: {' '.join(each for each in cell if each not in overrides) or 'the only one'}")
        try:
            with composed([*search, *cell]) as config:
                settings = resolve(config, config.hydra.runtime.choices, keys_of(cell))
            summary = runner.run(settings, cell_folder(folder, cell, arguments), folder.name, keys_of(cell)).summary
            summaries.append(summary)
        except InputError as error:
            say(f"Would fail: {error}\n")
            failed += 1
    seconds, disk = (sum(each[key] for each in summaries) * (trials or 1) for key in ("seconds", "disk_bytes"))
    done = sum(not each["seconds"] for each in summaries)
    count = f"A search of {trials} trials like this one" if trials else f"{len(cells)} cells, {done} of them done"
    say(f"{count}, in {folder}. One after another: about {spoken(seconds)}, and {disk / 1e9:.2f} GB of disk.")
    if failed:
        raise InputError(f"{failed} of the {len(cells)} cells would fail.")
    return True


def cells_of(overrides: Sequence[str]) -> list[list[str]]:
    """The grid. An interval counts by its middle."""
    parser, fixed = OverridesParser.create(), []
    for text, each in zip(overrides, parser.parse_overrides(list(overrides)), strict=True):
        span = each.value()
        fixed.append(
            f"{each.get_key_element()}={((span.start or 0) + (span.end or 0)) / 2}"
            if isinstance(span, IntervalSweep)
            else text
        )
    return [list(cell) for cell in BasicSweeper.split_arguments(parser.parse_overrides(fixed), None)[0]]
