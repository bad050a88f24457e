"""Small SVG versions of Figures 4 and 5. Matplotlib would take minutes over the runs of a large sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from grmp.records import RoundRecord
from grmp.reporting.charts import Chart, effect_chart, score_chart

LEFT, RIGHT, TOP, BOTTOM = 46, 330, 8, 130  # The plot's edges, in the template's view box of 340 x 150.

# Drawn from a point, as SVG path commands.
MARKS = {"honest": "h0", "attacker": "m0-3l3 5h-6z", "rejected": "m-3.5-3.5l7 7m0-7l-7 7", "stalled": "m-4-4h8v8h-8z"}


@dataclass
class Sketch:
    """Axes over rounds, and paths by their CSS class."""

    title: str
    rounds: int
    low: float
    high: float
    number_format: str
    paths: dict[str, str] = field(default_factory=dict)

    def x(self, round: float) -> str:
        return f"{LEFT + (RIGHT - LEFT) * (round - 0.5) / self.rounds:.0f}"

    def y(self, value: float) -> str:
        return f"{BOTTOM - (BOTTOM - TOP) * (value - self.low) / (self.high - self.low):.0f}"

    @property
    def levels(self) -> list[tuple[str, str]]:
        """Height and text of each grid line."""
        values = (self.low, (self.low + self.high) / 2, self.high)
        return [(self.y(value), format(value, self.number_format)) for value in values]


def sketch_run(records: Sequence[RoundRecord]) -> list[Sketch]:
    charts = (effect_chart(records), score_chart(records)) if records else ()
    return [_sketch(chart, records) for chart in charts if chart.plots]


def _sketch(chart: Chart, records: Sequence[RoundRecord]) -> Sketch:
    low, high = min(chart.values), max(chart.values)
    margin = 0.05 * (high - low) or max(1, abs(low))
    scale = (0, 1, ".0%") if chart.percent else (low - margin, high + margin, ".2g")
    sketch = Sketch(chart.title, records[-1].round, *scale)
    if start := next((record.round for record in records if record.strength > 0), None):
        sketch.paths["trust"] = f"M{LEFT} {TOP}H{sketch.x(start - 0.5)}V{BOTTOM}H{LEFT}z"
    for name, shape, points, _ in chart.plots:
        places = [f"{sketch.x(round)} {sketch.y(value)}" for round, value in points if value is not None]
        marks = (f"M{place}{MARKS[name]}" for place in places)
        sketch.paths[name] = "".join(marks) if shape == "marks" else f"M{'L'.join(places)}h0"
    return sketch
