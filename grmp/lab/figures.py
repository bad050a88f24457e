"""An experiment's figures: the three models side by side, and what the poison looks like."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grmp.data.poisoning import Features
from grmp.lab.results import measures, percent
from grmp.lab.stages import STAGES, Outcome
from grmp.records.upgrades import Summary
from grmp.reporting import style

_NAMED_CLASSES = 20  # With more, names and counts would overlap.
_SAMPLE_IMAGES = 8


def draw(outcome: Outcome) -> dict[str, Figure]:
    """The figures that suit the experiment, by name."""
    figures = {"accuracy": bars(outcome.summary), "confusion": confusion_matrices(outcome.summary)}
    if outcome.clean.are_images and outcome.summary["poison"]["rows"]:
        figures["samples"] = sample_images(outcome)
    return figures


def bars(summary: Summary) -> Figure:
    shown = measures(summary)
    figure = style.new_figure(4 * len(shown), 3.4, generated=summary["data"]["generated"])
    for axes, (key, title) in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown.items(), strict=True):
        shares = [summary[stage][key] for stage in STAGES]
        drawn = axes.bar(STAGES, shares, width=0.6, color=style.PALETTE[: len(STAGES)])
        axes.bar_label(drawn, [percent(share) for share in shares], padding=2)
        axes.set(ylim=(0, 1.08), ylabel=title)
        style.tidy(axes, percent=True)
    return figure


def confusion_matrices(summary: Summary) -> Figure:
    """Counts of test rows, shaded by their share of the true class."""
    names = [style.plain(name, 16) for name in summary["data"]["classes"]]
    side = min(6, 2.6 + 0.15 * len(names))
    figure = style.new_figure(3 * side, side + 0.6, generated=summary["data"]["generated"])
    panels = figure.subplots(1, len(STAGES), sharey=True)
    for axes, stage in zip(panels, STAGES, strict=True):
        counts = np.array(summary[stage]["confusion"])
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set(title=f"{stage}: {percent(summary[stage]['accuracy'])}", xlabel="Predicted class")
        if len(names) > _NAMED_CLASSES:
            continue
        axes.set_xticks(range(len(names)), names, rotation=90 * (sum(map(len, names)) > 30), fontsize=9)
        axes.set_yticks(range(len(names)), names, fontsize=9)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, counts[row, column], color=colour, ha="center", va="center", fontsize=9)
    panels[0].set_ylabel("True class")
    return figure


def sample_images(outcome: Outcome) -> Figure:
    """The first poisoned training images, under their originals."""
    flipped, altered = outcome.poisoned.differences(outcome.clean)
    shown = np.flatnonzero(flipped | altered)[:_SAMPLE_IMAGES]
    figure = style.new_figure(0.5 + 1.1 * len(shown), 2.8)
    grid = figure.subplots(2, len(shown), squeeze=False)
    for panels, title, samples in zip(grid, ("clean", "poisoned"), (outcome.clean, outcome.poisoned), strict=True):
        panels[0].set_ylabel(title)
        for axes, index in zip(panels, shown, strict=True):
            _show(axes, samples.features[index], samples.classes[samples.labels[index]])
    return figure


def _show(axes: Axes, image: Features, label: str) -> None:
    axes.imshow(image.clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.set_title(style.plain(label, 14), fontsize=9)
