"""Figures at the width of a paper's column or page, so that their type is printed at its own size."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib import rc_context
from matplotlib.figure import Figure

from grmp.reporting import style
from grmp.reporting.conditions import Condition, Study
from grmp.reporting.dimensions import Label
from grmp.reporting.paper_tables import Selection
from grmp.reporting.study_figures import CURVES, Series, draw_curve

WIDTHS = {"one": 3.3, "two": 6.9}  # In inches.
_POINTS = 8


def plan_paper_figures(study: Study, selection: Selection, widths: Sequence[str]) -> Iterator[Series]:
    """For each attack, a line for each defense."""
    finished = {each.label: each for each in study.conditions if each.finished}
    for width in widths:
        drawings = []
        for row in selection.rows(study):
            found = (finished.get(Label(*row, defense)) for defense in selection.columns(study))
            if any(lines := list(found)):
                drawings.append(partial(_curves, lines, selection, width, generated=study.generated))
        yield Series(f"{width}_column", f"ASR and non-target accuracy, {width} column(s) wide", list(drawings))


def _curves(lines: list[Condition | None], selection: Selection, width: str, *, generated: bool) -> Figure:
    narrow, drawn = width == "one", {index: each for index, each in enumerate(lines) if each}
    names = [style.plain(selection.shown(each.label.defense), 40) + each.marks for each in drawn.values()]
    columns = max(1, min(len(names), int(WIDTHS[width] / (0.55 + 0.06 * max(map(len, names))))))
    with rc_context({"font.size": _POINTS}):
        height = (3.4 if narrow else 2.3) + 0.16 * -(-len(names) // columns)
        figure = style.new_figure(WIDTHS[width], height, generated=generated)
        panels = figure.subplots(*((2, 1) if narrow else (1, 2)), sharex=True)
        for axes, (field, title) in zip(panels, CURVES.items(), strict=True):
            for index, condition in drawn.items():
                draw_curve(axes, condition, field, style.series_style(index))
            style.tidy(axes, rounds=True, percent=True)
            axes.tick_params(labelsize=_POINTS)
            axes.locator_params(axis="x", nbins=7)
            axes.set_ylabel(title)
        label = next(iter(drawn.values())).label
        title = ", ".join(map(selection.shown, filter(None, (label.attack, label.context))))
        panels[0].set(ylim=(-0.03, 1.03), xlabel="" if narrow else "Round")
        panels[0].set_title(style.plain(title, 45), fontsize=_POINTS)
        figure.legend(panels[0].lines, names, loc="outside upper center", ncols=columns, frameon=False, columnspacing=1)
    return figure
