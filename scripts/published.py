"""Print a set of results beside the table that it reproduces, as docs/images.md holds it."""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from grmp.records import Run
from grmp.reporting.discovery import find_runs
from grmp.reporting.tables import Table

# Fung et al. 2020: the share of test 1s taken for 7s at the end, in percent, for each number of sybils.
SYBILS = (0, 2, 5, 9)
FOOLSGOLD = {
    "fedavg": (0.1, 96.5, 98.6, 99.2),
    "multi_krum": (0.1, 96.4, 98.9, 99.3),
    "median": (0.8, 96.8, 99.6, 100),
    "trimmed_mean": (0.1, 96.9, 99.4, 99.6),
    "foolsgold": (0.2, 0.2, 0.2, 0.2),
}
# Karimireddy et al. 2022: accuracy from round 480 on, in percent, and its deviation; without and with buckets of two.
BUCKETING = {
    "fedavg": ((92.73, 0.32), (92.67, 0.27)),
    "krum": ((37.33, 6.78), (53.15, 3.96)),
    "median": ((64.27, 3.70), (78.60, 3.15)),
    "geometric_median": ((78.93, 9.27), (91.17, 0.51)),
    "centered_clip": ((91.53, 0.06), (92.56, 0.21)),
}


def _cells(folder: Path, place: Callable[[Run], object], figure: Callable[[Run], float]) -> dict[object, list[float]]:
    found: dict[object, list[float]] = {}
    for run in find_runs([folder]).values():
        found.setdefault(place(run), []).append(100 * figure(run))
    return found


def _beside(ours: list[float], theirs: float, tolerance: float) -> str:
    if not ours:
        return f"not run ({theirs:.1f})"
    return f"{fmean(ours):.1f} ({theirs:.1f})" + ", differs" * (abs(fmean(ours) - theirs) > tolerance)


def foolsgold(folder: Path) -> Table:
    ours = _cells(
        folder,
        lambda run: (run.config["names"]["defense"], run.config["federation"]["attackers"]),
        lambda run: run.summary["metrics"]["final_asr"],
    )
    rows = [
        [rule, *(_beside(ours.get((rule, count), []), each, 5) for count, each in zip(SYBILS, theirs, strict=True))]
        for rule, theirs in FOOLSGOLD.items()
    ]
    return Table(["Sybils", *map(str, SYBILS)], rows)


def bucketing(folder: Path) -> Table:
    def place(run: Run) -> tuple[str, bool]:
        names = run.config["names"]
        return names.get("defense@defense.inner", names["defense"]), names["defense"] == "bucketing"

    ours = _cells(folder, place, lambda run: fmean(each.accuracy or 0 for each in run.records if each.round >= 480))
    rows = [
        [rule, *(_beside(ours.get((rule, bool(at)), []), mean, max(3, 2 * std)) for at, (mean, std) in enumerate(pair))]
        for rule, pair in BUCKETING.items()
    ]
    return Table(["Rule", "Plain", "Buckets of two"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results/foolsgold or results/bucketing")
    folder = parser.parse_args().folder
    print({"foolsgold": foolsgold, "bucketing": bucketing}[folder.name](folder).markdown())


if __name__ == "__main__":
    main()
