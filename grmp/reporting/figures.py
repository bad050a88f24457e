"""One run's figures: the paper's Figures 4 and 5, the update graph, and what an audit saw."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grmp.records import FIGURES, Run
from grmp.reporting import style
from grmp.reporting.audit_figures import heat_maps, trust_graph
from grmp.reporting.charts import Chart, effect_chart, score_chart
from grmp.reporting.graph_figure import update_graph

SPARSE_ROUNDS = 40  # Beyond so many rounds, a marker in each would hide the line.
_BLACK = {"color": "black", "linestyle": ""}
_LOOKS: dict[str, dict[str, Any]] = {
    "accuracy": style.series_style(0),
    "asr": style.series_style(1),
    "others": style.series_style(2, mfc="white"),
    "stalled": _BLACK | {"marker": "s", "mfc": "none", "markersize": 9},
    "honest": style.series_style(0, linestyle="", alpha=0.65, markeredgewidth=0),
    "attacker": style.series_style(1, linestyle="", alpha=0.65, markeredgewidth=0),
    "honest-mean": style.series_style(0, markevery=[]),
    "attacker-mean": style.series_style(1, markevery=[]),
    "threshold": _BLACK | {"linestyle": ":", "marker": "_"},
    "rejected": _BLACK | {"marker": "x", "markersize": 7, "markeredgewidth": 0.9},
}


def draw_run(run: Run) -> list[Path]:
    """Write the figures as PDF and PNG into the run's folder. A run without a round has none."""
    if not run.records:
        return []
    figures = {
        "figure4_accuracy_asr": draw_chart(run, effect_chart(run.records)),
        "figure5_scores": draw_chart(run, score_chart(run.records)),
        "update_graph": update_graph(run),
        "heat_maps": heat_maps(run),
        "trust_graph": trust_graph(run),
    }
    return [
        path
        for name, figure in figures.items()
        if figure is not None
        for path in style.save(figure, run.folder / FIGURES / name)
    ]


def draw_chart(run: Run, chart: Chart) -> Figure:
    figure, axes = _by_round(run)
    for name, shape, points, label in chart.plots:
        across, up = np.array(points, dtype=float).T
        if shape == "band":
            axes.fill(across, up, color=style.ATTACKER, alpha=0.18, linewidth=2 * (len(points) == 2))
            continue
        look: dict[str, Any] = {
            "markersize": 4.5,
            "markevery": len(points) // SPARSE_ROUNDS + 1 if shape == "line" else 1,
        } | _LOOKS[name]
        look["markersize"] /= 2 if shape == "marks" and len(chart.values) > 500 else 1
        axes.plot(across, up, label=label, **look)
    values = chart.values
    if chart.percent:
        axes.set_ylim(-0.03, 1.03)
    elif values and min(values) > 0 and max(values) > max(1, 100 * min(values)):  # Outliers would flatten the rest.
        axes.set_yscale("log")
    else:
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.set_ylabel("Rate on the test rows" if chart.percent else chart.title)
    style.tidy(axes, rounds=True, percent=chart.percent)
    if labels := axes.get_legend_handles_labels()[1]:
        figure.legend(
            loc="outside upper center", ncols=3 if len(labels) == 3 and chart.percent else 2, frameon=False, fontsize=9
        )
    return figure


def _by_round(run: Run) -> tuple[Figure, Axes]:
    """Axes over the run's rounds, with those before the first attack shaded."""
    figure = style.new_figure(6.2, 3.8, generated=run.summary["data"]["generated"])
    axes = figure.subplots()
    first, last = run.records[0].round - 0.5, run.records[-1].round + 0.5
    axes.set_xlim(first, last)
    start = next((record.round - 0.5 for record in run.records if record.strength > 0), None)
    if start is None:
        axes.set_title("No attack", loc="left", fontsize=9, color=style.GREY)
        return figure, axes
    if start > first:
        axes.axvspan(first, start, color=style.SHADE, linewidth=0, zorder=0)
        axes.set_title("Trust phase (shaded)", loc="left", fontsize=9, color=style.GREY)
    attacked = [record.round for record in run.records if record.strength > 0]
    recorded = sum(attacked[0] <= record.round <= attacked[-1] for record in run.records)
    span = f"round {attacked[0]}" if len(attacked) == 1 else f"rounds {attacked[0]} to {attacked[-1]}"
    if len(attacked) < recorded:
        span = f"{len(attacked)} of {span}"
    axes.set_title(f"Attack in {span}", loc="right", fontsize=9, color=style.GREY)
    return figure, axes
