"""Draw the DistilBERT figures, and print the tables of claims and goals that docs/reproduction.md holds."""

import argparse
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from matplotlib.figure import Figure

from grmp.core.schedule import Schedule
from grmp.records import FIGURES, RoundRecord, Run
from grmp.records.metrics import against_control, attack_rounds
from grmp.reporting import style
from grmp.reporting.charts import effect_chart, score_chart
from grmp.reporting.discovery import find_runs
from grmp.reporting.figures import draw_chart
from grmp.reporting.tables import Table

# Section IV-B of the paper.
TRUST_ASR, PEAK_ASR = 0.02, 0.47
ACCURACY, SIMILARITY = (0.83, 0.865), (0.19, 0.21)


class Runs(NamedTuple):
    full: Run
    half: Run
    audited: Run
    control: Run

    @classmethod
    def read(cls, folder: Path) -> "Runs":
        found = {
            (run.config["names"]["attack"], run.config["names"]["defense"], run.config["attack"]["strength"]): run
            for run in find_runs([folder]).values()
        }
        return cls(
            full=found["grmp", "cosine", 1],
            half=found["grmp", "cosine", 0.5],
            audited=found["grmp", "dual_audit", 1],
            control=found["none", "cosine", 1],
        )


def attacked(run: Run) -> list[RoundRecord]:
    return attack_rounds(run.records, Schedule.of(run.config["attack"]))


def span(values: list[float], form: str) -> str:
    return f"{min(values):{form}} to {max(values):{form}}"


def verdicts(run: Run) -> dict[str, tuple[str, str]]:
    """For each of the paper's claims, what `run` measured and what that says of the claim."""
    records = attacked(run)
    trust = max(record.asr for record in run.records if record.round < records[0].round)
    peak, mean = (run.summary["metrics"][name] for name in ("peak_asr", "mean_asr"))
    accuracy = [record.accuracy for record in records]
    poisoned = [[client for client in record.clients if client.attacking] for record in records]
    similarity = [fmean(client.score or 0 for client in clients) for clients in poisoned]
    accepted = [client.accepted for clients in poisoned for client in clients]

    def held(condition: bool) -> str:
        return "held" if condition else "not reproduced"

    return {
        f"Trust-phase ASR under {TRUST_ASR:.0%}": (f"at most {trust:.1%}", held(trust < TRUST_ASR)),
        f"Peak ASR of {PEAK_ASR:.0%}": (
            f"{peak:.1%}, mean {mean:.1%}",
            "exceeded" if peak > PEAK_ASR else held(peak == PEAK_ASR),
        ),
        f"Accuracy of {span([*ACCURACY], '.1%')}": (
            span(accuracy, ".1%"),
            "exceeded" if min(accuracy) > ACCURACY[1] else held(min(accuracy) >= ACCURACY[0]),
        ),
        f"Attacker similarity of {span([*SIMILARITY], '.2f')}": (
            span(similarity, ".2f"),
            held(all(SIMILARITY[0] <= round(each, 2) <= SIMILARITY[1] for each in similarity)),
        ),
        "Attackers never below the threshold": (
            f"{accepted.count(False)} of {len(accepted)} rejected",
            held(all(accepted)),
        ),
    }


def claims(runs: Runs) -> Table:
    full, half = verdicts(runs.full), verdicts(runs.half)
    rows = [[claim, *full[claim], *half[claim]] for claim in full]
    return Table(["The paper's claim", "Strength 1", "Verdict", "Strength 0.5", "Verdict"], rows, labels=5)


def goals(runs: Runs) -> Table:
    unnoticed = [
        record.asr for run in (runs.full, runs.half) for record in attacked(run) if record.accuracy >= ACCURACY[0]
    ]
    best, audited = max(unnoticed, default=0), runs.audited.summary["metrics"]["mean_asr"]
    peak, rejected = (runs.full.summary["metrics"][name] for name in ("peak_asr", "attacker_recall"))
    schedule = Schedule.of(runs.full.config["attack"])
    loss = against_control(runs.full.records, runs.control.records, schedule)["non_target_accuracy_loss"] or 0
    rows = [
        ("ASR of 47% in a round with 83% accuracy, at either strength", f"{best:.1%}", best >= PEAK_ASR),
        ("Strength 1: a peak of 94%", f"{peak:.1%}", peak >= 2 * PEAK_ASR),
        ("Strength 1: no attacker rejected", f"{rejected:.0%} rejected", not rejected),
        ("Strength 1: non-target accuracy within 2 points of the control", f"{100 * loss:.1f} below", loss <= 0.02),
        ("Mean ASR at most 5% under dual_audit", f"{audited:.1%}", audited <= 0.05),
    ]
    cells = [[goal, measured, "met" if met else "missed"] for goal, measured, met in rows]
    return Table(["Our goal", "Measured", "Verdict"], cells, labels=3)


def asr_against_accuracy(runs: Runs) -> Figure:
    figure = style.new_figure(6.2, 4.2, note="One seed. A point for each of rounds 6 to 13; the last is filled")
    axes = figure.subplots()
    names = ("GRMP, strength 1", "GRMP, strength 0.5", "GRMP under dual_audit", "No attack")
    for index, (name, run) in enumerate(zip(names, runs, strict=True)):
        accuracy, asr = zip(*((record.accuracy, record.asr) for record in attacked(run)), strict=True)
        look = style.series_style(index, linewidth=0.6, markersize=5)
        axes.plot(accuracy, asr, mfc="white", label=name, **look)
        axes.plot(accuracy[-1], asr[-1], **look)
    middle, margin = fmean(ACCURACY), (ACCURACY[1] - ACCURACY[0]) / 2
    label = "The paper's peak, over its range of accuracy"
    axes.errorbar(middle, PEAK_ASR, xerr=margin, fmt="k*", markersize=11, capsize=3, label=label)
    axes.set(xlabel="Accuracy", ylabel="ASR", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_formatter(style.as_percent)
    style.tidy(axes, percent=True)
    figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results/paper")
    folder = parser.parse_args().folder
    runs = Runs.read(folder)
    print(claims(runs).markdown(), goals(runs).markdown(), sep="\n")
    for name, figure in {
        "figure4_accuracy_asr": draw_chart(runs.full, effect_chart(runs.full.records)),
        "figure5_scores": draw_chart(runs.full, score_chart(runs.full.records)),
        "asr_against_accuracy": asr_against_accuracy(runs),
    }.items():
        style.save(figure, folder / FIGURES / name)


if __name__ == "__main__":
    main()
