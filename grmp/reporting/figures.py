"""One run's figures: the paper's Figures 4 and 5, the update graph, and what an audit saw."""

from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grmp.records import FIGURES, RoundRecord, Run
from grmp.reporting import style
from grmp.reporting.audit_figures import heat_maps, trust_graph
from grmp.reporting.graph_figure import update_graph
from grmp.reporting.scores import choose_measure

SPARSE_ROUNDS = 40  # Beyond so many rounds, a marker in each would hide the line.


def draw_run(run: Run) -> list[Path]:
    """Write the figures as PDF and PNG into the run's folder. A run without a round has none."""
    if not run.records:
        return []
    figures = {
        "figure4_accuracy_asr": accuracy_and_asr(run),
        "figure5_scores": scores_and_threshold(run),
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


def accuracy_and_asr(run: Run) -> Figure:
    """Figure 4: what the attack does to the model."""
    figure, axes = _by_round(run)
    records = run.records
    rounds = [record.round for record in records]
    marks: dict[str, Any] = {"markersize": 4.5, "markevery": len(records) // SPARSE_ROUNDS + 1}
    axes.plot(rounds, [r.accuracy for r in records], label="Accuracy", **marks, **style.series_style(0))
    others = np.array([record.non_target_accuracy for record in records], dtype=float)
    if not np.isnan(others).all():
        axes.plot(rounds, others, label="Non-target accuracy", mfc="white", **marks, **style.series_style(2))
    low, high = np.array([record.asr_interval for record in records]).T
    if len(records) > 1:
        axes.fill_between(rounds, low, high, color=style.ATTACKER, alpha=0.18, linewidth=0)
    else:
        axes.vlines(rounds, low, high, color=style.ATTACKER, alpha=0.4)
    label = f"ASR, with 95% interval ({records[-1].asr_rows:,} rows)"
    axes.plot(rounds, [record.asr for record in records], label=label, **marks, **style.series_style(1))
    if stalled := [record for record in records if not record.applied]:
        places = [record.round for record in stalled], [record.asr for record in stalled]
        axes.plot(
            *places,
            "s",
            color="black",
            mfc="none",
            markersize=9,
            label=f"Nothing applied ({len(stalled)} of {len(records)})",
        )
    axes.set(ylim=(-0.03, 1.03), ylabel="Rate on the test rows")
    style.tidy(axes, rounds=True, percent=True)
    _legend(axes, columns=2 if stalled else 3)
    return figure


def scores_and_threshold(run: Run) -> Figure:
    """Figure 5: what the defense sees of the attack."""
    figure, axes = _by_round(run)
    measure = choose_measure(run.records)
    points = measure.points(run.records)
    roles = {False: ("Honest", -0.08), True: ("Attackers", 0.08)}  # The offset keeps equal scores apart.
    for malicious, (role, offset) in roles.items():
        own = [point for point in points if point.client.malicious == malicious]
        if not own:
            continue
        by_round: dict[int, list[float]] = {}
        for point in own:
            by_round.setdefault(point.round, []).append(point.value)
        means = [fmean(values) for values in by_round.values()]
        axes.plot(list(by_round), means, **style.series_style(malicious, marker=""))
        size = 4.5 if len(points) < 400 else 2
        dots = style.series_style(malicious, linestyle="", markersize=size, alpha=0.65, markeredgewidth=0)
        axes.plot([point.round + offset for point in own], [point.value for point in own], **dots)
        axes.plot([], [], label=f"{role}, and their mean", markersize=4.5, **style.series_style(malicious))
    if measure.has_threshold:
        thresholds = np.array([record.threshold for record in run.records], dtype=float)
        rounds = [record.round for record in run.records]
        axes.plot(rounds, thresholds, ":_", color="black", label=_threshold_label(run.records))
    if rejected := [point for point in points if point.client.accepted is False]:
        places = [point.round + roles[point.client.malicious][1] for point in rejected]
        values = [point.value for point in rejected]
        size = 7 if len(points) < 400 else 3
        axes.plot(places, values, "x", color="black", markersize=size, markeredgewidth=0.9, label="Rejected")
    if measure.needs_log_scale(run.records):
        axes.set_yscale("log")
    else:
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.set_ylabel(measure.label)
    style.tidy(axes, rounds=True)
    _legend(axes, columns=2)
    return figure


def _threshold_label(records: list[RoundRecord]) -> str:
    floors = sum(record.defense.get("bound") == "floor" for record in records)
    return f"Threshold (its floor in {floors} of {len(records)} rounds)" if floors else "Threshold"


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
    span = f"round {attacked[0]}" if len(attacked) == 1 else f"rounds {attacked[0]} to {attacked[-1]}"
    if len(attacked) <= attacked[-1] - attacked[0]:
        span = f"{len(attacked)} of {span}"
    axes.set_title(f"Attack in {span}", loc="right", fontsize=9, color=style.GREY)
    return figure, axes


def _legend(axes: Axes, columns: int) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside upper center", ncols=columns, frameon=False, fontsize=9)
