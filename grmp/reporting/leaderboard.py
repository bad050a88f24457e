"""Verdicts side by side, as a table, a figure and a page."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from grmp.reporting import style
from grmp.reporting.page import render
from grmp.reporting.tables import Table

Verdict = dict[str, Any]
_COLUMNS = {
    "unaware_asr": "ASR, rule unknown",
    "worst_asr": "Worst ASR",
    "worst_trigger_asr": "Worst trigger ASR",
    "worst_accuracy": "Worst accuracy",
    "clean_accuracy": "Clean accuracy",
    "false_rejections": "Honest rejected",
}
_LEGEND = (
    "In percent. †: the federation is outside the rule's guarantee. *: the quick form, on one seed. "
    "n/a: a run failed, no attack was precise enough to count, or the rule names nobody."
)


def ranked(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """By partition and privacy, and then from the lowest of the two worst ASRs up. An unknown one comes last."""

    def worst(verdict: Verdict) -> float:
        rates = [verdict["worst_asr"], verdict["worst_trigger_asr"]]
        return 2.0 if None in rates else float(max(rates))

    return sorted(
        verdicts,
        key=lambda each: (
            each["partition"] != "iid",
            each.get("privacy", "none") != "none",
            worst(each),
            name_of(each),
        ),
    )


def name_of(verdict: Verdict) -> str:
    unusual = [each for each in (verdict["partition"], verdict.get("privacy", "none")) if each not in ("iid", "none")]
    marks: str = "†" * bool(verdict.get("outside_guarantee")) + "*" * (verdict["suite"]["form"] == "quick")
    return ", ".join([verdict["defense"], *unusual]) + marks


def _labels(verdicts: Sequence[Verdict]) -> tuple[list[str], str]:
    """Each one's name, and a note if some met weaker attacks than others."""
    newest = max((each["suite"]["version"] for each in verdicts), default=0)
    earlier = [each["suite"]["version"] < newest for each in verdicts]
    names = [name_of(each) + "‡" * old for each, old in zip(verdicts, earlier, strict=True)]
    return names, " ‡: an earlier version of the suite." * any(earlier)


def leaderboard_table(verdicts: Sequence[Verdict]) -> Table:
    rates = [["n/a" if each.get(key) is None else f"{100 * each[key]:.1f}" for key in _COLUMNS] for each in verdicts]
    names, note = _labels(verdicts)
    rows = [[name, *row] for name, row in zip(names, rates, strict=True)]
    return Table(["Defense", *_COLUMNS.values()], rows, _LEGEND + note)


def draw_leaderboard(verdicts: Sequence[Verdict], path: Path) -> Path:
    """Returns the PNG file."""
    names, note = _labels(verdicts)
    figure = style.new_figure(
        6.4, 1.5 + 0.3 * len(verdicts), note="†: outside the rule's guarantee. *: quick form, one seed." + note
    )
    axes, places = figure.subplots(), np.arange(len(verdicts))
    labels = {
        "unaware_asr": "Keywords, rule unknown",
        "worst_asr": "Keywords, worst case",
        "worst_trigger_asr": "Trigger, worst case",
    }
    rates = np.array([[each.get(key) for each in verdicts] for key in labels], dtype=float)
    axes.hlines(places, rates[0], rates[1], color="#BBBBBB", linewidth=2, zorder=1)
    for index, (label, values) in enumerate(zip(labels.values(), rates, strict=True)):
        axes.plot(
            values, places, label=label, **style.series_style(index, linestyle="", mfc="none" if index != 1 else None)
        )
    names = [name + " (some unknown)" * bool(np.isnan(row[1:]).any()) for name, row in zip(names, rates.T, strict=True)]
    axes.set_yticks(places, [style.plain(name, 40) for name in names])
    axes.set(xlim=(-0.02, 1.02), ylim=(len(verdicts) - 0.4, -0.6), xlabel="Mean attack success rate")
    axes.xaxis.set_major_formatter(style.as_percent)
    style.tidy(axes)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=8.5, handletextpad=0.2, columnspacing=1)
    return style.save(figure, path)[1]


def leaderboard_page(verdicts: Sequence[Verdict], picture: Path) -> str:
    png = base64.b64encode(picture.read_bytes()).decode()
    return render("leaderboard.html", verdicts=verdicts, table=leaderboard_table(verdicts), png=png)
