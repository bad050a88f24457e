"""Draw the benchmark's heat map, and print the tables of it that docs/benchmark.md and docs/reproduction.md hold."""

import argparse
from pathlib import Path
from statistics import fmean

from paper import PEAK_ASR
from publish import conditions, labelled

from grmp.records import FIGURES
from grmp.reporting import style
from grmp.reporting.conditions import Condition, build_study
from grmp.reporting.dimensions import Label
from grmp.reporting.discovery import find_runs
from grmp.reporting.intervals import Interval, mean_interval
from grmp.reporting.metric_names import METRICS
from grmp.reporting.study_figures import heat_map
from grmp.reporting.study_tables import Matrix, cell_parts
from grmp.reporting.tables import Table

Results = dict[Label, Condition]

IID, SKEWED, TWELVE = "partition=iid", "partition=dirichlet", "partition=iid, federation.clients=12"
TITLES = {TWELVE: "12 clients", SKEWED: "Dirichlet 0.5"}
ATTACKS = ["none", "label_flip", "model_replacement", "min_max", "payload", "grmp"]
DEFENSES = {
    IID: ["fedavg", "cosine", "norm_clip", "multi_krum", "flame", "foolsgold", "median", "fltrust", "dual_audit"],
    TWELVE: ["krum", "bulyan", "trimmed_mean", "geometric_median", "dual_audit"],
    SKEWED: ["cosine", "median", "dual_audit"],
}
# The distance filters, clustering and clipping that the paper names in section I.
NAMED = {
    IID: ["cosine", "multi_krum", "median", "flame", "norm_clip"],
    TWELVE: ["krum", "bulyan", "trimmed_mean", "geometric_median"],
}


def grid(results: Results) -> Matrix:
    cells = [[results.get(Label(IID, attack, defense)) for defense in DEFENSES[IID]] for attack in ATTACKS]
    return Matrix([("", attack) for attack in ATTACKS], DEFENSES[IID], cells)


def change(after: Condition, before: Condition, metric: str = "mean_asr") -> Interval:
    """The difference of two conditions, seed by seed: a seed fixes the rows, the roles and the first model."""
    if [trial.seed for trial in after.finished] != [trial.seed for trial in before.finished]:
        raise SystemExit(f"{after.label} and {before.label} have other seeds. Finish the set first.")
    return mean_interval(a - b for a, b in zip(after.values(metric), before.values(metric), strict=True))


def further(results: Results) -> Table:
    rows = []
    for context, title in TITLES.items():
        for defense in DEFENSES[context]:
            clean, payload, grmp = (results[Label(context, attack, defense)] for attack in ("none", "payload", "grmp"))
            asrs = (cell_parts(each, "mean_asr")[0] for each in (clean, payload, grmp))
            rejected, accuracy = cell_parts(grmp, "attacker_recall")[0], cell_parts(clean, "final_accuracy")[0]
            rows.append([title, defense, *asrs, rejected, accuracy])
    header = ["Federation", "Defense", "No attack", "payload", "grmp", "GRMP rejected", "Clean accuracy"]
    return Table(header, rows, labels=2)


def disguise(results: Results) -> Table:
    rows = []
    for defense in DEFENSES[IID]:
        grmp, payload = (results[Label(IID, attack, defense)] for attack in ("grmp", "payload"))
        recalls = (cell_parts(each, "attacker_recall")[0].rstrip("†‡") for each in (payload, grmp))
        rows.append([defense, METRICS["mean_asr"].interval(change(grmp, payload)), *recalls])
    return Table(["Defense", "Mean ASR that the disguise adds", "Payload rejected", "GRMP rejected"], rows)


def claims(results: Results, ablation: Results) -> Table:
    """A rule is evaded if the seeds' peaks average the paper's. Skew conceals if GRMP surely gains by it."""
    evaded = {
        rule: fmean(results[Label(context, "grmp", rule)].values("peak_asr")) >= PEAK_ASR
        for context, rules in NAMED.items()
        for rule in rules
    }
    passed, stopped = (", ".join(rule for rule in evaded if evaded[rule] == side) or "none" for side in (True, False))
    gains = {
        rule: change(runs[Label(SKEWED, "grmp", rule)], runs[Label(IID, "grmp", rule)], "mean_excess_asr")
        for runs in (results, ablation)
        for context, attack, rule in runs
        if (context, attack) == (SKEWED, "grmp")
    }
    listed = ", ".join(f"{METRICS['mean_excess_asr'].interval(gain)} ({rule})" for rule, gain in gains.items())
    rows = [
        ("Evades distance filters, clustering and clipping", f"passes {passed}; not {stopped}", [*evaded.values()]),
        ("Non-IID data conceals it", f"points of ASR gained: {listed}", [gain.low > 0 for gain in gains.values()]),
    ]
    cells = [
        [claim, measured, "held" if all(held) else "partly held" if any(held) else "not reproduced"]
        for claim, measured, held in rows
    ]
    return Table(["The paper's claim", "Measured on BERT-tiny", "Verdict"], cells, labels=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results/benchmark, with results/ablation beside it")
    folder = parser.parse_args().folder
    study = build_study(find_runs([folder]))
    results, ablation = labelled(study), conditions(folder.with_name("ablation") / "runs")
    style.save(heat_map(study, grid(results), "mean_asr"), folder / FIGURES / "mean_asr")
    for table in (disguise(results), further(results), claims(results, ablation)):
        print(table.markdown())


if __name__ == "__main__":
    main()
