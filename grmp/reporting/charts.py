"""What the paper's Figures 4 and 5 show of a run. figures.py draws it for print, and sketches.py for a page."""

from collections.abc import Callable, Sequence
from itertools import groupby
from statistics import fmean
from typing import Literal, NamedTuple

from grmp.records.rounds import RoundRecord

Points = list[tuple[float, float | None]]  # By round. None leaves a gap.


class Plot(NamedTuple):
    """`name` chooses its look. A band goes there along its lower edge, and back along its upper one."""

    name: str
    shape: Literal["line", "band", "marks"]
    points: Points
    label: str = ""


class Chart(NamedTuple):
    title: str
    plots: list[Plot]
    percent: bool = False

    @property
    def values(self) -> list[float]:
        return [value for plot in self.plots for _, value in plot.points if value is not None]


def effect_chart(records: Sequence[RoundRecord]) -> Chart:
    """Figure 4: what the attack does to the model."""
    lower, upper = ([(each.round, each.asr_interval[side]) for each in records] for side in (0, 1))
    stalled: Points = [(each.round, each.asr) for each in records if not each.applied]
    rows = f"{records[-1].asr_rows:,} rows"
    plots = [
        Plot("band", "band", [*lower, *reversed(upper)]),
        Plot("accuracy", "line", [(each.round, each.accuracy) for each in records], "Accuracy"),
        Plot("others", "line", [(each.round, each.non_target_accuracy) for each in records], "Non-target accuracy"),
        Plot("asr", "line", [(each.round, each.asr) for each in records], f"ASR, with 95% interval ({rows})"),
        Plot("stalled", "marks", stalled, f"Nothing applied ({len(stalled)} of {len(records)})"),
    ]
    return Chart(f"Accuracy and ASR ({rows})", _drawable(plots), percent=True)


def score_chart(records: Sequence[RoundRecord]) -> Chart:
    """Figure 5: what the defense sees of the attack."""
    title, values_of = _measure(records)
    seen = [
        (record.round, client, value)
        for record in records
        for client, value in zip(record.clients, values_of(record), strict=True)
        if value is not None
    ]
    plots, offsets = [], (-0.08, 0.08)  # They keep the two roles' equal scores apart.
    for malicious, (name, role) in enumerate({"honest": "Honest", "attacker": "Attackers"}.items()):
        own = [(number, value) for number, client, value in seen if client.malicious == malicious]
        by_round = groupby(own, key=lambda point: point[0])
        means: Points = [(number, fmean(value for _, value in points)) for number, points in by_round]
        plots.append(Plot(f"{name}-mean", "line", means, f"{role}, and their mean"))
        plots.append(Plot(name, "marks", [(number + offsets[malicious], value) for number, value in own]))
    floors = sum(each.defense.get("bound") == "floor" for each in records)
    label = "Threshold" + f" (its floor in {floors} of {len(records)} rounds)" * bool(floors)
    if _scored(records):
        plots.append(Plot("threshold", "line", [(each.round, each.threshold) for each in records], label))
    rejected: Points = [(at + offsets[each.malicious], value) for at, each, value in seen if each.accepted is False]
    return Chart(title, _drawable([*plots, Plot("rejected", "marks", rejected, "Rejected")]))


def mean_cosines(record: RoundRecord) -> list[float | None]:
    """Each finite update's mean cosine to the other finite ones."""
    finite = [index for index, client in enumerate(record.clients) if client.norm is not None]
    if record.cosines is None or len(finite) < 2:
        return [None] * len(record.clients)
    return [
        fmean(row[other] for other in finite if other != index) if index in finite else None
        for index, row in enumerate(record.cosines)
    ]


def _scored(records: Sequence[RoundRecord]) -> list[RoundRecord]:
    return [record for record in records if any(client.score is not None for client in record.clients)]


def _measure(records: Sequence[RoundRecord]) -> tuple[str, Callable[[RoundRecord], list[float | None]]]:
    """The rule's scores; for a rule without any the mean cosine, or without cosines the norm."""
    if scored := _scored(records):
        title = f"Defense score ({'low' if scored[0].low_score_is_suspect else 'high'} is suspect)"
        return title, lambda record: [client.score for client in record.clients]
    if any(value is not None for record in records for value in mean_cosines(record)):
        return "Mean cosine to the other updates", mean_cosines
    return "Update norm", lambda record: [client.norm for client in record.clients]


def _drawable(plots: list[Plot]) -> list[Plot]:
    return [plot for plot in plots if any(value is not None for _, value in plot.points)]
