"""A sweep's results against the poison rate, with intervals over seeds."""

import json
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
from filelock import FileLock
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grmp.lab.folder import CURVES, SWEEP_MARK, read_summary
from grmp.lab.results import heading, measures
from grmp.lab.stages import STAGES
from grmp.records import flatten
from grmp.records.code import code_versions
from grmp.records.upgrades import Summary
from grmp.reporting import style
from grmp.reporting.intervals import mean_interval
from grmp.reporting.tables import Cell, Table

# The runs of one experiment: at each rate, one for each seed.
Series = dict[float, list[Summary]]


def write(sweep: Path) -> bool:
    """Draw and tabulate the cells that have finished. False if there is none, or the folder is not the lab's."""
    experiments = group([summary for cell in sorted(sweep.iterdir()) if (summary := read_summary(cell))])
    if not (experiments and (sweep / SWEEP_MARK).is_dir()):
        return False
    with FileLock(sweep / SWEEP_MARK / "lock"):
        table(experiments).write(sweep / CURVES)
        style.save(curves(experiments), sweep / CURVES)
    return True


def group(summaries: list[Summary]) -> dict[str, Series]:
    """Only runs that differ in nothing but seed and rate share a series, named by what sets it apart."""
    cells: dict[str, dict[tuple[float, int], Summary]] = defaultdict(dict)
    for summary in summaries:
        settings = flatten(summary["settings"])
        settings |= code_versions(summary) | {"heading": heading(summary), "fingerprint": summary["fingerprint"][:8]}
        rate, seed = settings.pop("attack.rate"), settings.pop("seed")
        cells[json.dumps(settings, sort_keys=True)][rate, seed] = summary
    shared = [json.loads(key) for key in cells]
    experiments: dict[str, Series] = {}
    for settings, runs in zip(shared, cells.values(), strict=True):
        series = experiments[_name(settings, shared)] = {}
        for rate, seed in sorted(runs):
            series.setdefault(rate, []).append(runs[rate, seed])
    return experiments


def _name(settings: dict[str, object], everyone: list[dict[str, object]]) -> str:
    """The heading, and each setting that tells this experiment from others under the same heading."""
    alike = [other for other in everyone if other["heading"] == settings["heading"]]
    differing = [key for key in settings if any(other.get(key, ...) != settings[key] for other in alike)]
    return " ".join([str(settings["heading"]), *(f"{key}={settings[key]}" for key in differing)])


def table(experiments: dict[str, Series]) -> Table:
    rows: list[list[Cell]] = []
    for name, series in experiments.items():
        measured = [(stage, key) for key in measures(_first(series)) for stage in STAGES]
        for part, key in [*measured, ("repair", "precision"), ("repair", "recall")]:
            for rate, runs in series.items():
                if values := [run[part][key] for run in runs if run[part][key] is not None]:
                    interval = (None if math.isnan(value) else value for value in mean_interval(values))
                    rows.append([name, f"{part} {key}", rate, len(values), *interval])
    header = ["experiment", "measure", "rate", "seeds", "mean", "low", "high"]
    return Table(header, rows, "Means over seeds, with 95% t intervals.", labels=2)


def curves(experiments: dict[str, Series]) -> Figure:
    """One panel for each experiment and measure."""
    firsts = {name: _first(series) for name, series in experiments.items()}
    panels = [(name, key, title) for name, first in firsts.items() for key, title in measures(first).items()]
    columns = math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    generated = any(first["data"]["generated"] for first in firsts.values())
    figure = style.new_figure(5.4 * columns, 3.8 * rows, generated=generated)
    for position, (name, key, title) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, position)
        _plot(axes, experiments[name], key)
        axes.set(xlabel="Poison rate (bars: 95% intervals over seeds)", ylabel=title)
        axes.set_title(style.plain(name, 60), fontsize=9)
        style.tidy(axes, percent=True)
    figure.legend(figure.axes[0].lines, STAGES, loc="outside upper center", ncols=len(STAGES), frameon=False)
    return figure


def _plot(axes: Axes, series: Series, key: str) -> None:
    for index, stage in enumerate(STAGES):
        intervals = [mean_interval(run[stage][key] for run in runs) for runs in series.values()]
        mean, low, high = np.array(intervals).T
        # A little apart, or the three intervals at a rate would hide each other.
        rates = np.array(list(series)) + (index - 1) * 0.01 * (max(series) - min(series))
        look = style.series_style(index)
        axes.plot(rates, mean, fillstyle="none", **look)
        axes.vlines(rates, low.clip(0, 1), high.clip(0, 1), color=look["color"], alpha=0.6)


def _first(series: Series) -> Summary:
    return series[min(series)][0]
