"""Draw the ablation's figure, and print the table of it that docs/ablation.md holds."""

import argparse
from pathlib import Path

from findings import IID, SKEWED, Results, change
from matplotlib.figure import Figure
from publish import conditions

from grmp.records import FIGURES
from grmp.reporting import style
from grmp.reporting.dimensions import Label
from grmp.reporting.intervals import mean_interval
from grmp.reporting.metric_names import METRICS
from grmp.reporting.study_tables import cell_parts
from grmp.reporting.tables import Table

DEFENSE = "flame"
PARTITIONS = {IID: "IID", SKEWED: "Dirichlet 0.5"}
VARIANTS = {
    "grmp": "GRMP",
    "grmp, vgae=False": "No VGAE",
    "grmp, lagrangian=False": "No Lagrangian",
    "grmp, vgae=False, lagrangian=False": "Neither",
    "payload": "No disguise",
    "grmp, optimise_payload=False": "No payload search",
    "grmp, threat.observes=global": "Global model only",
    "none": "No attack",
}


def stages(results: Results, context: str) -> Table:
    whole, rows = results[Label(context, "grmp", DEFENSE)], []
    for attack, title in VARIANTS.items():
        variant = results[Label(context, attack, DEFENSE)]
        metrics = ("mean_asr", "attacker_recall", "mean_non_target_accuracy")
        asr, *others = (cell_parts(variant, metric)[0] for metric in metrics)
        difference = "" if variant is whole else METRICS["mean_asr"].interval(change(variant, whole))
        rows.append([title, asr, difference, *others])
    return Table([PARTITIONS[context], "Mean ASR", "Less GRMP's", "Poison rejected", "Non-target accuracy"], rows)


def figure(results: Results) -> Figure:
    drawing = style.new_figure(7.4, 3.6, note="Under FLAME. A ring for each seed; the mean with its 95% interval")
    panels = drawing.subplots(1, len(PARTITIONS), sharex=True, sharey=True)
    for axes, (context, title) in zip(panels, PARTITIONS.items(), strict=True):
        for row, attack in enumerate(VARIANTS):
            values = results[Label(context, attack, DEFENSE)].values("mean_asr")
            mean, low, high = mean_interval(values)
            axes.plot(values, [row + 0.22] * len(values), "o", color=style.GREY, mfc="none", markersize=4)
            axes.plot([max(low, 0), min(high, 1)], [row, row], color=style.ATTACKER)
            axes.plot(mean, row, "D", color=style.ATTACKER, markersize=5)
        axes.set(title=title, xlabel=METRICS["mean_asr"].title, xlim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter(style.as_percent)
        style.tidy(axes)
    panels[0].set_yticks(range(len(VARIANTS)), VARIANTS.values())
    panels[0].invert_yaxis()
    return drawing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results/ablation")
    folder = parser.parse_args().folder
    results = conditions(folder / "runs")
    style.save(figure(results), folder / FIGURES / "stages")
    for context in PARTITIONS:
        print(stages(results, context).markdown())


if __name__ == "__main__":
    main()
