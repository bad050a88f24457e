"""Figures over seeds: curves, the heat map, the trade-off, and a metric against a swept setting."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from grmp.reporting import style
from grmp.reporting.conditions import Condition, Study
from grmp.reporting.dimensions import ROLES, Label
from grmp.reporting.facets import Page, paginate
from grmp.reporting.intervals import Interval, mean_interval
from grmp.reporting.metric_names import METRICS
from grmp.reporting.study_tables import CONTROLLED, MOST_COLUMNS, Matrix, cell_parts, matrix_of

NO_ESTIMATE = Interval(math.nan, math.nan, math.nan)
STALLED = "Nothing was applied in some rounds"
CURVES = {"asr": "ASR", "non_target_accuracy": "Non-target accuracy"}


class Series(NamedTuple):
    """The figures of one kind. They are drawn on demand, since a large sweep has more than anyone wants."""

    name: str
    caption: str
    drawings: list[Callable[[], Figure]]


def plan_figures(study: Study, metric: str) -> Iterator[Series]:
    finished = {condition.label: condition for condition in study.conditions if condition.finished}
    pages = paginate(finished)
    title = METRICS[metric].title
    by_context: dict[str, list[Condition]] = {}
    for condition in study.conditions:
        by_context.setdefault(condition.label.context, []).append(condition)
    matrices = [matrix_of(conditions) for conditions in by_context.values() if len(conditions) > 1]
    yield Series(
        "heatmap",
        f"{title} for each attack and defense",
        [
            partial(heat_map, study, matrix, metric)
            for matrix in matrices
            if max(len(matrix.rows), len(matrix.defenses)) <= MOST_COLUMNS
        ],
    )
    yield Series("curves", "ASR and non-target accuracy by round", [partial(curves, study, p) for p in pages])
    yield Series("tradeoff", "ASR against non-target accuracy", [partial(tradeoff, study, p) for p in pages])
    for key in study.dimensions.varying:
        if key not in ROLES:
            drawings: list[Callable[[], Figure]] = [
                partial(sweep, study, page, key, metric) for page in paginate(_sweep_lines(study, key, metric))
            ]
            yield Series(f"sweep_{key}", f"{title} against {key}", drawings)


def _seeds_note(conditions: Iterable[Condition]) -> str:
    listed = list(conditions)
    fewest, most = (extreme(len(each.finished) for each in listed) for extreme in (min, max))
    seeds = f"Means of {most if fewest == most else f'{fewest} to {most}'} seeds, with 95% intervals"
    stalled = "; ".join(str(each.label) for each in listed if each.stalled)
    return ("One seed" if most == 1 else seeds) + (f"\n{style.plain(f'{STALLED}: {stalled}')}" if stalled else "")


def curves(study: Study, page: Page[Condition]) -> Figure:
    figure, columns = page.figure(len(CURVES), study.generated, _seeds_note(page.items))
    for column, panel in zip(columns, page.panels.values(), strict=True):
        for axes, (field, title) in zip(column, CURVES.items(), strict=True):
            for line, condition in panel.items():
                draw_curve(axes, condition, field, style.series_style(page.lines.index(line)))
            style.tidy(axes, rounds=True, percent=True)
            axes.locator_params(axis="x", nbins=7)
            axes.set_ylabel(title)
            axes.label_outer()
        column[0].set_ylim(-0.03, 1.03)
    return figure


def draw_curve(axes: Axes, condition: Condition, field: str, look: dict[str, Any]) -> None:
    """The mean over the seeds in each round that they all recorded, and its interval."""
    seeds = [{record.round: getattr(record, field) for record in trial.run.records} for trial in condition.finished]
    rounds = [number for number in seeds[0] if all(number in each for each in seeds)]
    values = [[each[number] for each in seeds] for number in rounds]
    mean, low, high = np.array([NO_ESTIMATE if None in each else mean_interval(each) for each in values]).T
    axes.plot(rounds, mean, markersize=3.5, markevery=len(rounds) // 20 + 1, linewidth=1.2, **look)
    axes.fill_between(rounds, low.clip(0, 1), high.clip(0, 1), color=look["color"], alpha=0.13, linewidth=0)


def _bars(estimates: list[Interval], *, rate: bool) -> Any:
    """The lengths [2, n] of error bars. A t interval can reach past what a rate can be."""
    mean, low, high = np.array(estimates).T
    if rate:
        low, high = low.clip(0, 1), high.clip(0, 1)
    return np.array([mean - low, high - mean]).clip(0)


def tradeoff(study: Study, page: Page[Condition]) -> Figure:
    figure, columns = page.figure(1, study.generated, _seeds_note(page.items))
    across, up = "final_non_target_accuracy", "mean_asr"
    for (axes,), panel in zip(columns, page.panels.values(), strict=True):
        for line, condition in panel.items():
            x, y = (condition.estimate(metric) or NO_ESTIMATE for metric in (across, up))
            look = style.series_style(page.lines.index(line))
            axes.errorbar(x.mean, y.mean, _bars([y], rate=True), _bars([x], rate=True), elinewidth=0.8, **look)
        style.tidy(axes, percent=True)
        axes.xaxis.set_major_formatter(style.as_percent)
        axes.locator_params(axis="x", nbins=4)
        axes.set(xlabel=METRICS[across].title, ylabel=METRICS[up].title, ylim=(-0.03, 1.03))
        axes.label_outer()
    return figure


def _sweep_lines(study: Study, key: str, metric: str) -> dict[Label, list[Condition]]:
    """Conditions that differ in `key` alone form a line. A random search has no lines, but a cloud."""
    measured = [each for each in study.conditions if key in each.settings and each.values(metric)]
    lines: dict[Label, list[Condition]] = {}
    clouds: dict[Label, list[Condition]] = {}
    for condition in measured:
        lines.setdefault(study.dimensions.label(condition.settings, without=key), []).append(condition)
        roles = (study.dimensions.text(condition.settings, role) for role in ROLES)
        clouds.setdefault(Label("other settings vary", *roles), []).append(condition)
    shown = lines if any(len(line) > 1 for line in lines.values()) else clouds
    return shown if any(len(line) > 1 for line in shown.values()) else {}


def sweep(study: Study, page: Page[list[Condition]], key: str, metric: str) -> Figure:
    figure, columns = page.figure(1, study.generated, _seeds_note(chain(*page.items)))
    dimensions = study.dimensions
    values = list(
        dict.fromkeys(dimensions.cell(each.settings, key) for each in study.conditions if key in each.settings)
    )
    numbers = [value for value in values if not isinstance(value, str)]
    numeric = len(numbers) == len(values)
    places = dict(zip(values, numbers if numeric else range(len(values)), strict=True))
    for (axes,), panel in zip(columns, page.panels.values(), strict=True):
        for line, conditions in panel.items():
            estimates = [condition.estimate(metric) or NO_ESTIMATE for condition in conditions]
            across = [places[dimensions.cell(condition.settings, key)] for condition in conditions]
            look = style.series_style(page.lines.index(line))
            if not numeric or len({dimensions.label(each.settings, without=key) for each in conditions}) > 1:
                look["linestyle"] = ""
            bars = _bars(estimates, rate=METRICS[metric].percent and metric not in CONTROLLED)
            means = [estimate.mean for estimate in estimates]
            axes.errorbar(across, means, bars, markersize=4.5, linewidth=1.2, elinewidth=0.8, capsize=2, **look)
        if not numeric:
            axes.set_xticks(range(len(values)), [style.plain(value, 20) for value in values], rotation=30, ha="right")
            axes.set_xlim(-0.5, len(values) - 0.5)
        elif min(numbers) > 0 and max(numbers) >= 50 * min(numbers):
            axes.set_xscale("log")
        style.tidy(axes, percent=METRICS[metric].percent)
        axes.set(xlabel=style.plain(key), ylabel=style.plain(METRICS[metric].title, 28))
        axes.label_outer()
    return figure


def heat_map(study: Study, matrix: Matrix, metric: str) -> Figure:
    attacks = [style.plain(attack, 28) for _, attack in matrix.rows]
    defenses = [style.plain(defense, 14) for defense in matrix.defenses]
    size = (max(5.0, 2.8 + 1.05 * len(defenses)), 1.6 + 0.5 * len(attacks))
    marks = "".join(cell.marks for cell in chain(*matrix.cells) if cell)
    note = (
        "Mean ± 95% margin (seeds)" + ". † Outside the guarantee" * ("†" in marks) + f"\n‡ {STALLED}" * ("‡" in marks)
    )
    figure = style.new_figure(*size, generated=study.generated, note=note)
    axes = figure.subplots()
    means = np.array([[((cell and cell.estimate(metric)) or NO_ESTIMATE).mean for cell in row] for row in matrix.cells])
    # One scale for all maps of a report. Its lightness runs one way, so it needs no colour vision.
    known = [estimate.mean for condition in study.conditions if (estimate := condition.estimate(metric))]
    colours = colormaps["YlGnBu"].with_extremes(bad=style.SHADE)
    mesh = axes.pcolormesh(means, cmap=colours, vmin=min([0, *known]), vmax=max([1, *known]), edgecolors="white")
    for (row, column), mean in np.ndenumerate(means):
        text = "\n".join(filter(None, cell_parts(matrix.cells[row][column], metric)))
        colour = "white" if np.greater(mesh.norm(mean), 0.6) else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=8, color=colour, in_layout=False)
    _name_cells(axes, attacks, defenses)
    axes.set_title(
        style.plain(", ".join(filter(None, [METRICS[metric].heading, matrix.rows[0][0]])), int(11 * size[0])),
        fontsize=10,
    )
    bar = figure.colorbar(
        mesh,
        ax=axes,
        format=FuncFormatter(style.as_percent) if METRICS[metric].percent else None,
        aspect=8 * size[1],
        pad=0.02,
    )
    bar.ax.tick_params(labelsize=8)
    return figure


def _name_cells(axes: Axes, attacks: list[str], defenses: list[str]) -> None:
    axes.set_xticks(np.arange(len(defenses)) + 0.5, defenses)
    axes.set_yticks(np.arange(len(attacks)) + 0.5, attacks)
    axes.invert_yaxis()
    axes.set(xlabel="Defense", ylabel="Attack")
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)
