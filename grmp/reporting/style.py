"""The look that all figures share. Nothing here uses pyplot or leaves matplotlib's settings changed."""

import textwrap
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grmp.reporting.fonts import legible, use_borrowed_fonts

# Okabe and Ito's colours for readers without full colour vision. Marker and dash always say the same again.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
ATTACKER = PALETTE[1]
GREY, SHADE = "#555555", "#EBEBEB"
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "<", ">", "*", "h")
DASHES = ("-", "--", "-.", ":")
GENERATED_NOTE = "Generated data"


def series_style(index: int, **changes: Any) -> dict[str, Any]:
    """Colour, marker and dash of the index-th line. The cycles' lengths are coprime, so 308 lines differ."""
    return {
        "color": PALETTE[index % len(PALETTE)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
    } | changes


def plain(text: object, width: int = 90) -> str:
    """Users' text for a label: wrapped, never read as mathtext, and never hidden from a legend."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    label = textwrap.fill(legible(printable), width, max_lines=4, placeholder=" …").replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def new_figure(width: float = 6.0, height: float = 3.6, *, generated: bool = False, note: str = "") -> Figure:
    """An empty figure, in inches. Its footer holds `note`, and says so if its data is generated."""
    figure = Figure(figsize=(width, height), layout="constrained")
    if footer := ". ".join(filter(None, [note, GENERATED_NOTE if generated else ""])):
        figure.supxlabel(footer, x=0.99, ha="right", fontsize=8, color=GREY)
    return figure


def as_percent(fraction: float, _position: object) -> str:
    """A tick's label, with no more digits than it needs."""
    return f"{round(100 * fraction, 6):zg}%"


def tidy(axes: Axes, *, rounds: bool = False, percent: bool = False) -> None:
    """A light grid and no box; with `rounds` on the x axis, and fractions as `percent` on the y axis."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#D9D9D9", linewidth=0.5)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=9)
    if rounds:
        axes.set_xlabel("Round")
        axes.xaxis.set_major_locator(MaxNLocator(14, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    if percent:
        axes.yaxis.set_major_formatter(as_percent)


def save(figure: Figure, path: Path) -> list[Path]:
    """Write `path` plus .pdf and .png. The same figure gives the same bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pdf, png = Path(f"{path}.pdf"), Path(f"{path}.png")
    use_borrowed_fonts(figure)
    figure.savefig(png, dpi=200)
    figure.set_layout_engine("none")  # The layout is half the cost, and the PDF can use the same.
    # Publishers refuse the default Type 3 fonts, and matplotlib has no argument for this.
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(pdf, metadata={"CreationDate": None})
    return [pdf, png]
