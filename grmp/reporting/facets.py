"""Sharing many lines out among panels and figures, so that each stays readable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from grmp.reporting import style
from grmp.reporting.dimensions import Label

Item = TypeVar("Item")

FEW_LINES = 4  # So many share one panel, whatever they differ in.
MOST_LINES, MOST_PANELS = 10, 4  # In one figure.


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One figure's worth: items by their panel's title and their line's name."""

    lines: list[str]
    panels: dict[str, dict[str, Item]]

    @property
    def items(self) -> list[Item]:
        return [item for panel in self.panels.values() for item in panel.values()]

    def figure(self, rows: int, generated: bool, note: str) -> tuple[Figure, list[list[Axes]]]:
        """A figure with its legend, and for each panel a column of `rows` axes."""
        width = max(6.2, 0.8 + 2.7 * len(self.panels))
        names = [style.plain(line, 75) for line in self.lines]
        longest = max(len(row) for name in names for row in name.split("\n"))
        columns = max(1, min(len(names), int(width / (0.7 + 0.075 * longest))))
        legend_height = 0.2 * -(-len(names) // columns) * max(name.count("\n") + 1 for name in names)
        figure = style.new_figure(width, 1 + 2.1 * rows + legend_height, generated=generated, note=note)
        grid = figure.subplots(rows, len(self.panels), sharex=True, sharey="row", squeeze=False)
        for axes, title in zip(grid[0], self.panels, strict=True):
            axes.set_title(style.plain(title, int(11 * width / len(self.panels))), fontsize=9)
        handles = [Line2D([], [], markersize=4.5, **style.series_style(index)) for index in range(len(names))]
        figure.legend(
            handles, names, loc="outside upper center", ncols=columns, frameon=False, fontsize=9, handlelength=3
        )
        return figure, [list(column) for column in grid.T]


def paginate(items: dict[Label, Item]) -> list[Page[Item]]:
    """Lines are the attacks; if there is one attack, the defenses; if one of each, the other settings."""
    differing = [
        field for field in ("attack", "defense", "context") if len({getattr(label, field) for label in items}) > 1
    ]
    in_lines = differing[:1] or ["attack"]
    # In a random search, each line would have a panel to itself.
    if len(items) <= FEW_LINES or len({_blank(label, in_lines) for label in items}) == len(items):
        in_lines = differing or in_lines
    in_titles = [field for field in Label._fields if field not in in_lines]
    panels: dict[str, dict[str, Item]] = {}
    lines: dict[str, None] = {}
    for label, item in items.items():
        line = str(_blank(label, in_titles))
        panels.setdefault(str(_blank(label, in_lines)), {})[line] = item
        lines[line] = None
    return [
        Page(
            some_lines,
            {title: {line: panels[title][line] for line in some_lines if line in panels[title]} for title in titles},
        )
        for some_lines in _even_parts(list(lines), MOST_LINES)
        for titles in _even_parts([title for title, own in panels.items() if own.keys() & some_lines], MOST_PANELS)
    ]


def _blank(label: Label, fields: Sequence[str]) -> Label:
    return label._replace(**dict.fromkeys(fields, ""))


def _even_parts(values: Sequence[str], most: int) -> Iterator[list[str]]:
    parts = -(-len(values) // most)
    for part in range(parts):
        yield list(values[part * len(values) // parts : (part + 1) * len(values) // parts])
