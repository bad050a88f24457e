"""Draw the ablation's figure, and print the tables of it that docs/ablation.md holds."""

import argparse
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
from findings import IID, SKEWED, Results, change
from matplotlib.figure import Figure
from publish import conditions

from grmp.records import FIGURES, RoundRecord
from grmp.reporting import style
from grmp.reporting.conditions import Condition
from grmp.reporting.dimensions import Label
from grmp.reporting.intervals import mean_interval
from grmp.reporting.metric_names import METRICS, Metric
from grmp.reporting.study_tables import cell_parts
from grmp.reporting.tables import Table

DEFENSES = {"flame": "FLAME", "flame, clusters=updates": "FLAME on updates"}
STRAY, TOLERANCE = Metric("Stray edges"), 1e-3  # GRMP puts edges on the very ends of the range.
PARTITIONS = {IID: "IID", SKEWED: "Dirichlet 0.5"}
VARIANTS = {
    "grmp": "GRMP",
    "grmp, vgae=false": "No VGAE",
    "grmp, lagrangian=false": "No Lagrangian",
    "grmp, vgae=false, lagrangian=false": "Neither",
    "payload": "No disguise",
    "grmp, optimise_payload=false": "No payload search",
    "grmp, threat.observes=global": "Global model only",
    "none": "No attack",
}


def stray_share(record: RoundRecord) -> float:
    """The share of the attackers' cosines that lie outside the range of those between honest updates."""
    first, second = np.triu_indices(len(record.clients), 1)
    attacking = np.array([client.attacking for client in record.clients])
    cosines, poisoned = np.array(record.cosines)[first, second], attacking[first] | attacking[second]
    honest, others = cosines[~poisoned], cosines[poisoned]
    return float(np.mean(abs(others - others.clip(honest.min(), honest.max())) > TOLERANCE))


def stray_edges(variant: Condition) -> str:
    rounds = [[record for record in trial.run.records if record.strength] for trial in variant.finished]
    if not all(rounds):
        return "n/a"
    return STRAY.interval(mean_interval(fmean(map(stray_share, records)) for records in rounds))


def stages(results: Results, context: str, defense: str) -> Table:
    whole, rows = results[Label(context, "grmp", defense)], []
    for attack, title in VARIANTS.items():
        if (variant := results.get(Label(context, attack, defense))) is None:
            continue
        metrics = ("mean_asr", "attacker_recall", "mean_non_target_accuracy")
        asr, rejected, accuracy = (cell_parts(variant, metric)[0] for metric in metrics)
        difference = "" if variant is whole else METRICS["mean_asr"].interval(change(variant, whole))
        rows.append([title, asr, difference, rejected, stray_edges(variant), accuracy])
    header = ["Mean ASR", "Change from GRMP", "Poison rejected", STRAY.title, "Non-target accuracy"]
    return Table([PARTITIONS[context], *header], rows)


def figure(results: Results) -> Figure:
    drawing = style.new_figure(7.4, 6.4, note="A ring for each seed; the mean with its 95% interval")
    panels = drawing.subplots(len(DEFENSES), len(PARTITIONS), sharex=True, sharey=True).ravel()
    for axes, (defense, context) in zip(panels, product(DEFENSES, PARTITIONS), strict=True):
        for row, attack in enumerate(VARIANTS):
            if (variant := results.get(Label(context, attack, defense))) is None:
                axes.text(0.5, row, "not run", color=style.GREY, fontsize=8, ha="center", va="center")
                continue
            values = variant.values("mean_asr")
            mean, low, high = mean_interval(values)
            axes.plot(values, [row + 0.22] * len(values), "o", color=style.GREY, mfc="none", markersize=4)
            axes.plot([max(low, 0), min(high, 1)], [row, row], color=style.ATTACKER)
            axes.plot(mean, row, "D", color=style.ATTACKER, markersize=5)
        axes.set(
            title=f"{DEFENSES[defense]}, {PARTITIONS[context]}", xlabel=METRICS["mean_asr"].title, xlim=(-0.03, 1.03)
        )
        axes.xaxis.set_major_formatter(style.as_percent)
        style.tidy(axes)
        axes.label_outer()
    panels[0].set_yticks(range(len(VARIANTS)), VARIANTS.values())
    panels[0].invert_yaxis()
    return drawing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results/ablation")
    folder = parser.parse_args().folder
    results = conditions(folder / "runs")
    style.save(figure(results), folder / FIGURES / "stages")
    for defense, context in product(DEFENSES, PARTITIONS):
        print(stages(results, context, defense).markdown())


if __name__ == "__main__":
    main()
